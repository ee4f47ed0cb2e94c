import assert from 'node:assert/strict';
import { test } from 'node:test';
import { nameServersFor } from '../../dns-lb/table.ts';
import { MOST_NAME_SERVERS } from '../../lib/model/name-servers.ts';
import { serve, tableOf } from './client.ts';
import { FLAG, RCODE, TYPE } from './wire.ts';

const listed = (hostname, address, zone = 'edge.test') => ({ zone, hostname, address });
const glueOf = ({ additionals }) => additionals.map(({ name, address }) => `${name} ${address}`);

test('the NS records list every server of the zone, with glue for those inside it', async (t) => {
  const nameServers = [
    listed('ns.edge.test', '192.0.2.1'),
    listed('ns.edge.test', '192.0.2.2'),
    listed('two.ns.edge.test', '2001:db8::2'),
    listed('outside.example', '192.0.2.3'),
    listed('ns.other.test', '192.0.2.4', 'other.test'),
  ];
  const { server, ask } = await serve(t, { ...tableOf({}), nameServers });
  const reply = await ask('edge.test', TYPE.NS);
  assert.deepEqual(
    reply.answers.map(({ ns }) => ns),
    ['ns.edge.test', 'outside.example', 'two.ns.edge.test'],
  );
  assert.deepEqual(glueOf(reply), ['ns.edge.test 192.0.2.1', 'ns.edge.test 192.0.2.2', 'two.ns.edge.test 2001:db8::2']);
  assert.deepEqual((await ask('two.ns.edge.test', TYPE.AAAA)).addresses, ['2001:db8::2']);

  server.setTable(tableOf({}));
  assert.deepEqual(glueOf(await ask('edge.test', TYPE.NS)), ['ns.edge.test 127.0.0.1']);
  assert.equal((await ask('two.ns.edge.test', TYPE.AAAA)).rcode, RCODE.NXDOMAIN);
});

test('glue that does not fit is left out, and the reply is not truncated for it', async (t) => {
  const nameServers = Array.from({ length: MOST_NAME_SERVERS }, (_, at) => listed(`n${at}.edge.test`, `192.0.2.${at}`));
  const { ask } = await serve(t, { ...tableOf({}), nameServers });
  const { answers, additionals, flags } = await ask('edge.test', TYPE.NS);
  assert.deepEqual([answers.length, additionals, flags & FLAG.TC], [MOST_NAME_SERVERS, [], 0]);
});

test('a server on loopback is listed only beside another on loopback, and one without a name never', () => {
  const others = [listed('a.edge.test', '127.0.0.2'), listed(undefined, '0.0.0.0')];
  assert.equal(nameServersFor([listed('ns.edge.test', '127.0.0.1')], others).length, 2);
  assert.equal(nameServersFor([listed('ns.edge.test', '192.0.2.1')], others).length, 1);
});
