import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { changeAccounts } from '../../cli/auth/accounts.ts';
import { digestOf } from '../../cli/auth/hashes.ts';
import { EtcdClient } from '../../fleet/ha/etcd/client.ts';
import { parseFailoverSettings } from '../../fleet/ha/settings.ts';
import { Client } from '../../lib/client/client.ts';
import { edgetide } from '../support/command.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { startEtcd } from './harness/etcd.ts';
import { makeAuthority } from './harness/etcd-certificates.ts';
import { orchestratorsOn } from './harness/orchestrators.ts';

const PASSWORD = 'what etcd asks for';
const issue = await makeAuthority();
const [named, nameless] = [await issue({ commonName: 'etcd' }), await issue({ organizationName: 'Edgetide' })];
const foreign = await (await makeAuthority())({ organizationName: 'Elsewhere' });
const etcd = await startEtcd({ tls: named, flags: ['--bcrypt-cost=4'] });
after(() => etcd.stop());
for (const command of [
  ['user', 'add', 'root:root'],
  ['user', 'grant-role', 'root', 'root'],
  ['user', 'add', `edgetide:${PASSWORD}`],
  ['role', 'add', 'edgetide'],
  ['role', 'grant-permission', 'edgetide', '--prefix', 'readwrite', '/fleet-0/'],
  ['user', 'grant-role', 'edgetide', 'edgetide'],
  ['auth', 'enable'],
]) {
  await etcd.ctl(...command);
}

const GOOD = {
  endpoints: etcd.endpoints,
  prefix: '/fleet-0/',
  name: 'a',
  ...{ caFile: nameless.ca, certFile: nameless.cert, keyFile: nameless.key, user: 'edgetide', password: PASSWORD },
};
const NO_TLS = { caFile: undefined, certFile: undefined, keyFile: undefined };

for (const [what, change, said] of [
  ['another authority', { caFile: foreign.ca }, /TLS with etcd.*--etcd-ca/],
  ['no client certificate', { certFile: undefined, keyFile: undefined }, /TLS with etcd.*--etcd-cert/],
  ['a stranger’s certificate', { certFile: foreign.cert, keyFile: foreign.key }, /TLS with etcd.*--etcd-cert/],
  ['a certificate with a common name', { certFile: named.cert, keyFile: named.key }, /has no common name/],
  ['http', { ...NO_TLS, endpoints: etcd.endpoints[0].replace('https', 'http') }, /http or https/],
  ['no user', { user: undefined, password: undefined }, /--etcd-user/],
  ['a wrong password', { password: 'another' }, /authentication failed.*--etcd-user/],
  ['a prefix outside its role', { prefix: '/other/' }, /permission denied.*role may read and write the prefix/],
]) {
  test(`a client with ${what} is told what to correct`, async (t) => {
    const client = new EtcdClient(parseFailoverSettings({ ...GOOD, ...change }).etcd);
    t.after(() => client.close());
    await assert.rejects(client.get('key'), { message: said });
  });
}

test('behind TLS and logins, the orchestrators reach each other, share tokens, and outlast etcd’s restart', async (t) => {
  const flags = ['--etcd-ca', nameless.ca, '--etcd-cert', nameless.cert, '--etcd-key', nameless.key, '--tls'];
  const env = { EDGETIDE_ETCD_PASSWORD: PASSWORD };
  const { start } = orchestratorsOn(t, [...etcd.flags, ...flags, '--etcd-user', 'edgetide'], env);
  const startWithToken = async (name) => {
    const dataDir = scratchDir();
    const tokens = [{ name, readOnly: false, hash: digestOf(`token-of-${name}`), created: 0 }];
    await changeAccounts(dataDir, () => ({ users: [], tokens }));
    const running = await start(name, { dataDir });
    const certificate = readFileSync(join(dataDir, 'certificate.pem'), 'utf8');
    const as = (token) => new Client(running.url, token, { certificate });
    const letsIn = async (token) =>
      !(
        await as(token)
          .status()
          .catch((error) => error)
      ).remedy;
    return { dataDir, as, letsIn };
  };
  const a = await startWithToken('a');
  await until('the tokens are in etcd', () =>
    etcd.ctl('--user=root:root', 'get', '/fleet-0/access').then((text) => text.includes('sealed1:')),
  );
  const b = await startWithToken('b');
  await until('b has the fleet’s token', () => b.letsIn('token-of-a'));
  assert.deepEqual([await a.letsIn('token-of-b'), await b.letsIn('token-of-b')], [false, false]);
  assert.match(readFileSync(join(b.dataDir, 'access.json.before-etcd'), 'utf8'), /"name": "b"/);
  assert.equal((await b.as('token-of-a').apply(guestService())).revision, 1);

  // Each file changes while etcd is down, and its restart voids the tokens that it gave out.
  await etcd.members[0].kill();
  const [created] = await Promise.all([
    edgetide(['token', 'create', 'ci', '--data-dir', b.dataDir]),
    edgetide(['token', 'revoke', 'a', '--data-dir', a.dataDir]),
  ]);
  const token = created.stdout.trim();
  await etcd.members[0].start();
  await until('each has the other’s change', async () => (await a.letsIn(token)) && !(await b.letsIn('token-of-a')));
  const changed = guestService({ env: { AFTER: 'restart' } });
  const applied = () =>
    b
      .as(token)
      .apply(changed)
      .catch(() => undefined);
  assert.equal((await until('a change is taken', applied, 60_000, 250)).revision, 2);
});
