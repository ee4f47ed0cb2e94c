import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import type { QueryHandler } from '../../dns-lb/query-handler.ts';
import { DNS_DEFAULTS } from '../../dns-lb/settings.ts';
import type { DnsPatch, StaticName } from '../../dns-lb/table.ts';
import { AmendedTable } from '../../dns-lb/table.ts';
import type { RecordType } from '../../lib/model/record.ts';
import { asleep, decode, pool, type Reply, tableOf } from './client.ts';
import { observed } from './handler.ts';
import { FLAG, query, RCODE, TYPE } from './wire.ts';

const aliases = ['edge.test', 'a.b.edge.test'].map((hostname) => ({ name: 'web', hostname }));

function at(relative: string, type: RecordType, ...values: string[]): StaticName {
  const name = `${relative}.edge.test`;
  return { name, records: values.map((value) => ({ name, type, ttl: 60, value })) };
}

function ask(handler: QueryHandler, name: string, type = TYPE.A, flags = 0): Reply {
  return decode(handler.respond(query(name, type, { flags }), 'udp', '127.0.0.1', 0) as Buffer);
}

test('host names share their service’s rotation and count, and their parents exist', () => {
  const { handler, counts } = observed({ ...tableOf({ web: pool(3) }), aliases }, { ttl: 0 });
  const turns = ['edge.test', 'A.b.edge.test', 'web.edge.test'].flatMap((name) => ask(handler, name).addresses);
  assert.deepEqual(turns.sort(), pool(3));
  assert.deepEqual(ask(handler, 'edge.test', TYPE.AAAA).answers, []);
  assert.equal(ask(handler, 'b.edge.test').rcode, RCODE.NOERROR);
  assert.equal(ask(handler, 'edge.test', TYPE.SOA).answers[0]?.primary, 'ns.edge.test');
  assert.equal(ask(handler, 'a.b.edge.test', TYPE.SOA).answers.length, 0);
  assert.deepEqual(counts(), { web: 3 });
});

test('one resolver’s lookups of two host names wake the service, and each is answered under its own name', async () => {
  const { handler, amend, held } = observed({ ...asleep('web'), aliases });
  const waiting = aliases.map(({ hostname }) => handler.respond(query(hostname), 'udp', '127.0.0.1', 0));
  assert.deepEqual(held, ['web', 'web']);
  amend({ ...tableOf({ web: pool(1) }), aliases });
  const owners = (await Promise.all(waiting)).map((bytes) => decode(bytes as Buffer).answers[0]?.name);
  assert.deepEqual(owners, ['edge.test', 'a.b.edge.test']);
});

test('a CNAME is followed to its end, be that a service, nothing or itself', () => {
  const links = { www: 'web', lost: 'none', ping: 'pong', pong: 'ping' };
  const statics = Object.entries(links).map(([name, target]) => at(name, 'CNAME', `${target}.edge.test`));
  const { handler, counts } = observed({ ...tableOf({ web: pool(1) }), statics });
  assert.deepEqual(ask(handler, 'www.edge.test', TYPE.A, FLAG.RD).addresses, pool(1));
  assert.deepEqual(ask(handler, 'www.edge.test').addresses, [], 'a resolver asks again');
  assert.deepEqual(counts(), { web: 1 });
  const lost = ask(handler, 'lost.edge.test');
  assert.deepEqual([lost.rcode, lost.answers.length, lost.authorities.length], [RCODE.NXDOMAIN, 1, 1]);
  assert.equal(ask(handler, 'ping.edge.test').answers.length, 2);
  assert.equal(ask(handler, 'ping.edge.test', TYPE.ANY).answers.length, 1);
});

test('a wildcard covers only names that do not exist, up to the nearest that does', () => {
  const statics = [at('*', 'A', '192.0.2.9'), at('x.y', 'TXT', 'text')];
  const { handler } = observed({ ...tableOf({}), statics });
  const found = (name: string): string[] | number => {
    const { rcode, addresses } = ask(handler, `${name}.edge.test`);
    return rcode || addresses;
  };
  const expected = [['192.0.2.9'], ['192.0.2.9'], ['192.0.2.9'], [], [], RCODE.NXDOMAIN, RCODE.NXDOMAIN];
  assert.deepEqual(['a', 'a.b', '*', 'y', 'x.y', 'z.y', 'a.*'].map(found), expected);
});

test('a site that is added later has the static records, and its own addresses for a host name', () => {
  const { handler, amend } = observed({ ...tableOf({}), statics: [at('mail', 'A', '192.0.2.25')] });
  const sites = [
    { name: 'default', networks: [], fallback: [] },
    { name: 'north', networks: ['127.0.0.0/8'], fallback: [] },
  ];
  const records = sites.map(({ name }, index) => ({ name: 'web', site: name, weight: 1, address: `192.0.2.${index}` }));
  amend({ serial: 2, names: ['web'], records, sites, aliases });
  assert.deepEqual(ask(handler, 'mail.edge.test').addresses, ['192.0.2.25']);
  assert.deepEqual(ask(handler, 'edge.test').addresses, ['192.0.2.1']);
});

test('after any patches and changes of zone, both paths answer as a server that was given their sum', async () => {
  const hostnames = { web: ['edge.test', 'a.b.edge.test', 'api.edge.test'], api: ['b.edge.test', 'web.b.edge.test'] };
  const ofService = (name: 'web' | 'api'): fc.Arbitrary<DnsPatch> =>
    fc.tuple(fc.subarray(hostnames[name]), fc.subarray(pool(1)), fc.boolean()).map(([some, addresses, isGone]) => {
      if (isGone) return { ...tableOf({}), removed: [name] };
      return { ...tableOf({ [name]: addresses }), removed: [], aliases: some.map((hostname) => ({ name, hostname })) };
    });
  const ofStatic = fc
    .tuple(fc.constantFrom('b', 'a.b', 'ns', 'web', '*.b'), fc.subarray(['192.0.2.7']))
    .map(([name, values]): DnsPatch => ({ ...tableOf({}), removed: [], statics: [at(name, 'A', ...values)] }));
  const step = fc.oneof(ofService('web'), ofService('api'), ofStatic, fc.constantFrom('edge.test', 'b.edge.test'));
  const names = [...Object.values(hostnames).flat(), 'web.edge.test', 'ns.edge.test', 'ns.b.edge.test'];
  const property = fc.asyncProperty(fc.array(step, { maxLength: 10 }), async (steps) => {
    const [patched, sum] = [observed(tableOf({})), new AmendedTable()];
    sum.amend({ ...tableOf({}), removed: [] });
    let zone = 'edge.test';
    for (const next of steps) {
      if (typeof next === 'string') {
        zone = next;
        patched.handler.configure({ ...DNS_DEFAULTS, zone });
      } else for (const follower of [patched, sum]) follower.amend(next);
      const fresh = observed(JSON.parse(JSON.stringify(sum.whole())), { zone }).handler;
      for (const message of names.flatMap((name) => [query(name), query(name, TYPE.AAAA)])) {
        const expected = fresh.respondInFull(message, 'udp', '127.0.0.1', 0);
        assert.deepEqual(patched.handler.respond(message, 'udp', '127.0.0.1', 0), expected);
      }
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});
