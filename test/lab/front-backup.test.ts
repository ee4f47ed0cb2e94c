import assert from 'node:assert/strict';
import { Resolver } from 'node:dns/promises';
import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { connect } from 'node:tls';
import { Client } from '../../lib/client/client.ts';
import { localAgent } from '../support/bench.ts';
import { pairFor } from '../support/certificates.ts';
import { edgetide, launch } from '../support/command.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { loopbackMachine } from './harness/loopback.ts';
import { startPebble } from './harness/pebble.ts';
import { requirePrograms } from './harness/requirements.ts';

test('a backup brings back certificates, keys and static records, which a new host then serves', async (t) => {
  requirePrograms('haproxy');
  const [dataDir, restored, archive] = [scratchDir(), join(scratchDir(), 'new'), join(scratchDir(), 'fleet.tar.gz')];
  const [dnsPort, acmePort] = [sparePort(), sparePort(), sparePort()];
  const pebble = await startPebble(loopbackMachine(scratchDir()), { dns: `127.0.0.1:${dnsPort}`, port: acmePort });
  t.after(() => pebble.stop());
  const flags = ['--port', sparePort(), '--dns-port', dnsPort, '--log-level', 'debug', ...pebble.flags];
  const first = await launch(t, ['start', '--data-dir', dataDir, ...flags]);
  const { editorUrl } = first.started;
  const client = new Client(editorUrl);

  const [own, next] = [await pairFor(['blog.edge.test']), await pairFor(['blog.edge.test'])];
  await client.setSecret('crt', Buffer.from(own.chain));
  await client.setSecret('key', Buffer.from(own.key));
  const tls = { certificate: { secret: 'crt' }, key: { secret: 'key' } };
  await client.apply(guestService({ name: 'blog', port: 443, tls }));
  await client.apply(guestService({ name: 'shop', port: 443, tls: 'auto', hostnames: ['edge.test'] }));
  await client.addRecord({ name: '@', type: 'MX', value: '10 mail.example.org.' });
  await client.addRecord({ name: '@', type: 'TXT', value: 'v=spf1 mx -all' });
  // Half replaced, so the pair that serves is in no secret.
  await client.setSecret('key', Buffer.from(next.key));
  const serving = async () => (await client.certificates()).certificates.map((each) => each.serving);
  const before = await until('both have one', async () => (await serving()).every(Boolean) && serving());

  assert.equal((await edgetide(['backup', archive, '--data-dir', dataDir])).code, 0);
  await first.stop('SIGKILL');
  rmSync(dataDir, { recursive: true });
  assert.equal((await edgetide(['restore', archive, '--data-dir', restored])).code, 0);
  const second = await launch(t, ['start', '--data-dir', restored, ...flags]);
  assert.deepEqual(await serving(), before);
  const resolver = new Resolver();
  resolver.setServers([`127.0.0.1:${dnsPort}`]);
  assert.equal((await resolver.resolveMx('edge.test'))[0].exchange, 'mail.example.org');
  assert.deepEqual(await resolver.resolveTxt('edge.test'), [['v=spf1 mx -all']]);

  const host = `127.251.${process.pid % 250}.1`;
  const agent = await localAgent({ advertise: host });
  t.after(() => agent.close({ removeInstances: true }));
  await client.addHost({ url: agent.url, token: agent.token });
  const ca = [own.chain, readFileSync(pebble.rootFile, 'utf8')];
  async function serialAt(servername: string): Promise<string | undefined> {
    const socket = connect({ host, port: 443, servername, ca });
    await once(socket, 'secureConnect');
    const serial = socket.getPeerX509Certificate()?.serialNumber;
    socket.destroy();
    return serial;
  }
  const shown = (name: string) => until(`${name} is served`, () => serialAt(name).catch(() => undefined));
  assert.deepEqual(
    [await shown('blog.edge.test'), await shown('edge.test')],
    before.map(({ serial }) => serial),
  );
  const renewed = await client.renewCertificate('shop');
  await until('the host has the next', async () => (await serialAt('edge.test')) === renewed.serving.serial);

  const paths = ['status', 'certificates', 'secrets', 'hosts', 'services/blog', 'services/shop'];
  const answers = await Promise.all(paths.map(async (path) => (await fetch(`${editorUrl}api/v1/${path}`)).text()));
  const logs = [first, second].map(({ errors, lines }) => errors() + JSON.stringify(lines));
  assert.doesNotMatch([...answers, ...logs].join(), /PRIVATE KEY|LS0tLS1CRUdJTi/);
});
