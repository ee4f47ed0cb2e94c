import assert from 'node:assert/strict';
import { test } from 'node:test';
import { pool, serve, tableOf } from './client.ts';
import { FLAG, query, RCODE, TYPE } from './wire.ts';

test('a service and each of its builds answer with their own addresses', async (t) => {
  const { ask } = await serve(t, tableOf({ web: ['192.0.2.1', '2001:db8::1'], 'blue.web': ['64:ff9b::192.0.2.2'] }));
  const reply = await ask('web.edge.test');
  assert.deepEqual([reply.addresses, reply.answers[0]?.ttl, reply.flags], [['192.0.2.1'], 5, FLAG.QR | FLAG.AA]);
  assert.deepEqual((await ask('web.edge.test', TYPE.AAAA)).addresses, ['2001:db8::1']);
  assert.deepEqual((await ask('blue.web.edge.test', TYPE.AAAA)).addresses, ['64:ff9b::c000:202']);
});

test('neither an empty service nor a missing name may be cached', async (t) => {
  const { ask } = await serve(t, tableOf({ web: [] }), { ttl: 300 });
  const cases = { web: RCODE.NOERROR, shop: RCODE.NXDOMAIN, 'red.web': RCODE.NXDOMAIN };
  for (const [name, expected] of Object.entries(cases)) {
    const { rcode, flags, answers, authorities } = await ask(`${name}.edge.test`);
    assert.deepEqual([rcode, flags, answers], [expected, FLAG.QR | FLAG.AA, []]);
    assert.deepEqual([authorities[0]?.type, authorities[0]?.ttl, authorities[0]?.minimum], [TYPE.SOA, 0, 0]);
  }
});

test('the zone has an SOA with the serial, and an NS with an address', async (t) => {
  const { ask, counts } = await serve(t, tableOf({}, 42));
  const [soa] = (await ask('edge.test', TYPE.SOA)).answers;
  assert.deepEqual([soa?.primary, soa?.serial], ['ns.edge.test', 42]);
  assert.equal((await ask('edge.test', TYPE.NS)).answers[0]?.ns, 'ns.edge.test');
  assert.deepEqual((await ask('ns.edge.test')).addresses, ['127.0.0.1']);
  assert.deepEqual(counts(), {});
});

test('no service, build, host name or CNAME takes a name server’s name', async (t) => {
  const table = {
    ...tableOf({ ns: pool(1), 'two.ns': pool(1), web: pool(1) }),
    aliases: [
      { name: 'ns', hostname: 'www.edge.test' },
      { name: 'web', hostname: 'three.ns.edge.test' },
    ],
    statics: [
      {
        name: 'four.ns.edge.test',
        records: [{ name: 'four.ns.edge.test', type: 'CNAME', value: 'web.edge.test', ttl: 9 }],
      },
    ],
    nameServers: ['ns', 'two.ns', 'three.ns', 'four.ns'].map((name, at) => {
      return { zone: 'edge.test', hostname: `${name}.edge.test`, address: `203.0.113.${at}` };
    }),
  };
  const { server, ask, counts } = await serve(t, table);
  for (const { hostname, address } of table.nameServers) assert.deepEqual((await ask(hostname)).addresses, [address]);
  assert.deepEqual(counts(), {});
  assert.deepEqual((await ask('www.edge.test')).addresses, pool(1));
  server.setTable({ ...table, nameServers: [] });
  assert.deepEqual((await ask('ns.edge.test')).addresses, ['127.0.0.1']);
  assert.deepEqual((await ask('two.ns.edge.test')).addresses, pool(1));
});

test('zone, TTL and server name change without rebinding', async (t) => {
  const { server, settings, ask } = await serve(t, tableOf({ web: pool(10) }));
  assert.equal((await ask('web.edge.test')).addresses.length, 8);
  server.configure({ ...settings, zone: 'other.test', ttl: 0, nameServer: 'dns.example.com' });
  assert.equal((await ask('web.edge.test')).rcode, RCODE.REFUSED);
  assert.equal((await ask('web.other.test')).addresses.length, 1);
  assert.equal((await ask('other.test', TYPE.NS)).answers[0]?.ns, 'dns.example.com');
  assert.equal((await ask('ns.other.test')).rcode, RCODE.NXDOMAIN);
});

test('other zones, other classes and transfers are refused', async (t) => {
  const { send, counts } = await serve(t, tableOf({ web: pool(1) }));
  for (const message of [
    query('example.com', TYPE.A, { flags: FLAG.RD }),
    query('hedge.test'),
    query('test'),
    query([], TYPE.NS),
    query('web.edge.test', TYPE.A, { class: 3 }),
    query('edge.test', TYPE.AXFR),
    query('edge.test', TYPE.IXFR),
  ]) {
    const { rcode, flags, answers, authorities } = await send(message);
    assert.deepEqual([rcode, flags & ~FLAG.RD, answers, authorities], [RCODE.REFUSED, FLAG.QR, [], []]);
  }
  assert.deepEqual(counts(), {});
});

test('ANY gets a single set of records and is not counted', async (t) => {
  const { ask, counts } = await serve(t, tableOf({ web: ['192.0.2.1', '2001:db8::1'], six: ['2001:db8::6'] }));
  assert.deepEqual((await ask('web.edge.test', TYPE.ANY)).addresses, ['192.0.2.1']);
  assert.deepEqual((await ask('six.edge.test', TYPE.ANY)).addresses, ['2001:db8::6']);
  assert.equal((await ask('edge.test', TYPE.ANY)).answers[0]?.type, TYPE.SOA);
  assert.deepEqual(counts(), {});
});

test('labels with dots or odd bytes pose as no other name, and are echoed byte for byte', async (t) => {
  const { send, counts } = await serve(t, tableOf({ web: pool(1), 'blue.web': pool(1) }));
  const cases: [string[], number][] = [
    [['blue.web', 'edge', 'test'], RCODE.NXDOMAIN],
    [['web.', 'edge', 'test'], RCODE.NXDOMAIN],
    [['.', 'edge', 'test'], RCODE.NXDOMAIN],
    [['web\0', 'edge', 'test'], RCODE.NXDOMAIN],
    [['\xc0\xff', 'edge', 'test'], RCODE.NXDOMAIN],
    [['web.edge', 'test'], RCODE.REFUSED],
    [['web.edge.test'], RCODE.REFUSED],
  ];
  for (const [labels, rcode] of cases) {
    const message = query(labels);
    const reply = await send(message);
    assert.equal(reply.rcode, rcode);
    assert.deepEqual(reply.bytes.subarray(12, message.length), message.subarray(12));
  }
  assert.deepEqual(counts(), {});
});

test('an address listed twice is answered once, and unusable records are left out', async (t) => {
  const table = tableOf({ web: ['192.0.2.1', '192.0.2.1', 'nonsense', '1234'] });
  table.records.push({ name: 'web', address: '192.0.2.2', weight: 0, site: 'default' });
  const { ask } = await serve(t, table);
  assert.deepEqual((await ask('web.edge.test')).addresses, ['192.0.2.1']);
});
