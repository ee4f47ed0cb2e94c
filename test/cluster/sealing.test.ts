import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { changeAccounts } from '../../cli/auth/accounts.ts';
import { digestOf } from '../../cli/auth/hashes.ts';
import { EtcdClient } from '../../fleet/ha/etcd/client.ts';
import { electionValue } from '../../fleet/ha/etcd/election-state.ts';
import { EtcdKeyCodec, inBatches } from '../../fleet/ha/replica/key-codec.ts';
import { ACCESS, CATALOGUE, MARKER } from '../../fleet/ha/replica/layout.ts';
import { Keyring, keyPath, SealingKey, writeKey } from '../../fleet/ha/replica/sealing-key.ts';
import { leaveEtcd, moveToEtcd } from '../../fleet/ha/replica/transfer.ts';
import { Store } from '../../fleet/state/store/store.ts';
import { Client } from '../../lib/client/client.ts';
import { localAgent } from '../support/bench.ts';
import { BIN, edgetide } from '../support/command.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { startEtcd } from './harness/etcd.ts';
import { orchestratorsOn } from './harness/orchestrators.ts';
import { catalogueOf, clientFor, fillCatalogue, inStep, joinFleet } from './harness/replicas.ts';

// The second holds one fleet alone, so that its leader may compact it.
const [etcd, own] = await Promise.all([startEtcd(), startEtcd()]);
after(() => Promise.all([etcd.stop(), own.stop()]));

const SECRET = 'correct horse battery staple';
const token = 'a-token-of-the-owner';
const tokens = [{ name: 'ci', readOnly: false, hash: digestOf(token), created: 0 }];
const base64 = (text) => Buffer.from(text).toString('base64');

/** Every value under the prefix, in each revision that etcd still has. */
async function historyOf(client) {
  let since = 0;
  const { revision } = await client.transact({ operations: [{ put: 'store/end', value: '.' }] });
  const values = (await client.range('')).entries.map(({ value }) => value);
  while (!(await client.hasRevision(since + 1))) since++;
  for await (const watched of client.watch('', since, AbortSignal.timeout(60_000))) {
    values.push(...watched.changes.map(({ value }) => value));
    if (watched.revision >= revision) return values.join('\n');
  }
  assert.fail('The history did not end.');
}

/** Writes a fleet in layout 1, which has no seal. */
async function putClearFleet(client, more = []) {
  const codec = new EtcdKeyCodec();
  const edits = codec.editsFor([
    { kind: 'secrets', key: 'password', value: { base64: base64(SECRET), version: 'v', changedAt: 1 } },
    ...more,
  ]);
  for (const batch of inBatches(edits)) await client.transact({ operations: codec.operationsFor(batch) });
  await client.transact({ operations: [{ put: MARKER, value: '{"layout":1,"fleet":"f"}' }] });
}

async function copyKey(from, to) {
  const { stdout } = await edgetide(['etcd', 'key', 'show', '--data-dir', from]);
  return execFileSync(process.execPath, [BIN, 'etcd', 'key', 'set', '--data-dir', to], { input: stdout }).toString();
}

/** Whether the token that a member publishes in etcd opens its API. */
async function opensApi(client, name) {
  const { url, token } = JSON.parse((await client.get(`election/members/${name}`)).value);
  return new Client(url, token).status().then(
    () => true,
    (error) => (error.kind === 'unauthorized' ? false : Promise.reject(error)),
  );
}

const statusOf = async ({ url }, given = '') => {
  const env = { ...process.env, EDGETIDE_TOKEN: given };
  return (await edgetide(['status', '--url', url], { env })).stdout;
};

describe('through the commands', () => {
  test('no credential of a new fleet is ever in etcd, and a standby needs the key, which a backup holds', async (t) => {
    const { start, argsFor, prefix } = orchestratorsOn(t, etcd.flags);
    const client = new EtcdClient({ endpoints: etcd.endpoints, prefix });
    const [agent, dataDir, standbyDir] = [await localAgent(), scratchDir(), scratchDir()];
    t.after(() => client.close());
    t.after(() => agent.close({ removeInstances: true }));
    await changeAccounts(dataDir, () => ({ users: [], tokens }));
    const one = await start('one', { dataDir, token, hasKey: false });
    await one.becomes('leader');
    await one.client.addHost({ url: agent.url, token: agent.token });
    await one.client.setSecret('password', Buffer.from(SECRET));
    await one.client.apply(guestService({ env: { DATABASE: 'postgres://me:in-the-env@db' } }));
    await until('the logins are in etcd', () => client.get(ACCESS));
    const history = await historyOf(client);
    for (const clear of [base64(SECRET), agent.token, 'PRIVATE KEY', 'in-the-env', tokens[0].hash]) {
      assert.ok(!history.includes(clear), `${clear} is in etcd`);
    }
    assert.equal(await opensApi(client, 'one'), false);

    const keyless = await edgetide(argsFor('two', standbyDir));
    assert.equal(keyless.code, 1);
    assert.match(keyless.stderr, /is sealed with the key \w+, and there is no .*sealing.key.*etcd key show.*key set/);
    await copyKey(dataDir, standbyDir);
    const two = await start('two', { dataDir: standbyDir, token });
    await until('it passes a change on', () => two.client.setSecret('later', Buffer.from('x')).catch(() => false));

    const [archive, restored] = [join(scratchDir(), 'fleet.tar.gz'), scratchDir()];
    await edgetide(['backup', archive, '--data-dir', standbyDir]);
    await Promise.all([one.stop(), two.stop(), edgetide(['restore', archive, '--data-dir', restored])]);
    const again = await start('again', { dataDir: restored, token, hasKey: false });
    await again.becomes('leader');
    assert.equal((await again.client.secrets()).secrets.length, 2);
  });

  test('a fleet with no seal works on, says what is missing, and is sealed once all have the key', async (t) => {
    const { start, prefix } = orchestratorsOn(t, own.flags);
    const client = new EtcdClient({ endpoints: own.endpoints, prefix });
    t.after(() => client.close());
    await putClearFleet(client);
    await client.transact({
      operations: [
        { put: ACCESS, value: JSON.stringify({ version: 1, users: [], tokens }) },
        { put: 'election/members/old', value: electionValue({ name: 'old', url: 'http://old.test', token: 'peer' }) },
      ],
    });
    const startWithLogin = async (name) => {
      const dataDir = scratchDir();
      await changeAccounts(dataDir, () => ({ users: [], tokens }));
      return start(name, { dataDir, token, hasKey: false });
    };
    const one = await startWithLogin('one');
    await one.becomes('leader');
    const two = await startWithLogin('two');
    const says = (words) => until(`${words}`, async () => words.test((await two.leadership()).warnings?.join()));
    await says(/not sealed yet.*old runs an older Edgetide.*two lacks the key: run `ssh one edgetide etcd key show/);
    assert.match(await statusOf(one, token), /not sealed yet/);
    await two.client.setSecret('meanwhile', Buffer.from('still clear'));
    assert.equal(JSON.parse((await client.get(`${CATALOGUE}secrets/meanwhile`)).value).base64, base64('still clear'));
    assert.equal(await opensApi(client, 'one'), true);

    await client.transact({ operations: [{ delete: 'election/members/old' }] });
    await copyKey(one.dataDir, two.dataDir);
    await says(/in the clear. old is away/);
    assert.equal(JSON.parse((await client.get(MARKER)).value).layout, 1);
    const { revision } = await client.range(MARKER);
    const oldDir = scratchDir();
    await copyKey(one.dataDir, oldDir);
    await start('old', { dataDir: oldDir, token });

    await until('the history is dropped', async () => !(await client.hasRevision(revision)));
    // An older version refuses any layout but 1.
    assert.equal(JSON.parse((await client.get(MARKER)).value).layout, 2);
    const history = await historyOf(client);
    for (const clear of [base64(SECRET), base64('still clear'), 'PRIVATE KEY', tokens[0].hash]) {
      assert.ok(!history.includes(clear), `${clear} is in etcd`);
    }
    assert.equal(await opensApi(client, 'one'), false);
    await until('it warns no more', async () => !(await two.leadership()).warnings);
    await two.client.setSecret('after', Buffer.from('x'));
    assert.equal((await two.client.secrets()).secrets.length, 3);
  });

  test('a standby with a wrong key says so, keeps its copy, and leads once it is given the right one', async (t) => {
    const { start } = orchestratorsOn(t, etcd.flags);
    const one = await start('one');
    await one.client.apply(guestService());
    const first = await start('two');
    await first.becomes('standby');
    await first.stop();
    const wrong = writeKey(first.dataDir, new SealingKey());
    const two = await start('two', { dataDir: first.dataDir });
    assert.match(await statusOf(two), /cannot stand by. one leads.*sealing.key is another key.*key set/s);
    await one.stop();
    await until('it sees that none leads', async () => !(await two.leadership()).leader);
    assert.deepEqual([(await two.leadership()).role, (await two.client.status()).services.length], ['stalled', 1]);
    const [, kept] = /is kept in (.*)\.\n/.exec(await copyKey(one.dataDir, two.dataDir));
    assert.equal(readFileSync(kept, 'utf8').trim(), wrong.text);
    await two.becomes('leader');
  });
});

test('`etcd key` refuses what is no key, and changes nothing', async () => {
  const dataDir = scratchDir();
  assert.match((await edgetide(['etcd', 'key', 'show', '--data-dir', dataDir])).stderr, /There is no .*sealing.key/);
  for (const [input, said] of [
    ['', /No key was given/],
    [new SealingKey().text.slice(0, -1), /not a sealing key/],
  ]) {
    const { status, stderr } = spawnSync(process.execPath, [BIN, 'etcd', 'key', 'set', '--data-dir', dataDir], {
      input,
    });
    assert.deepEqual([status, existsSync(keyPath(dataDir))], [1, false]);
    assert.match(String(stderr), said);
  }
});

test('every kind of entry is sealed, and one that is damaged keeps an orchestrator from leading', async (t) => {
  const one = await joinFleet(t, etcd, 'one');
  await one.becomes('leader');
  await fillCatalogue(one.fleet, guestService());
  assert.doesNotMatch(await historyOf(one.client), /hunter2|an account’s key|It was refused|PRIVATE KEY|gzip:/);
  await one.stop();
  const client = clientFor(t, etcd);
  const { value } = await client.get(`${CATALOGUE}secrets/password`);
  await client.transact({ operations: [{ put: `${CATALOGUE}secrets/moved`, value }] });
  const two = await joinFleet(t, etcd, 'two');
  await until('it says why', () => /secrets\/moved in etcd is damaged.*--replace/.test(two.fleet.leadership.problem));
  assert.deepEqual(catalogueOf(two.fleet.store), []);
});

test('sealing that is cut off anywhere is read whole by a standby, and finished by the next leader', async (t) => {
  const client = clientFor(t, etcd);
  const logins = Array.from({ length: 150 }, (_, i) => ({
    kind: 'registries',
    key: `r${i}.test`,
    value: { username: 'me', password: 'hunter2' },
  }));
  for (const cutAt of [2, 3, 4]) {
    await client.transact({ operations: [{ deletePrefix: '' }] });
    await putClearFleet(client, logins);
    const one = await joinFleet(t, etcd, 'one');
    await one.becomes('leader');
    const { transact } = one.client;
    let count = 0;
    one.client.transact = (...args) =>
      ++count === cutAt ? Promise.reject(new Error('cut off')) : transact.apply(one.client, args);
    await assert.rejects(one.replica.seal(), /cut off/);
    assert.match((await client.get(MARKER)).value, /"layout":2.*"sealing":true/);
    const two = await joinFleet(t, etcd, 'two');
    await inStep(one, two);
    await one.stop();
    await two.becomes('leader');
    await two.replica.seal();
    assert.equal(two.fleet.store.catalogue.registries.size, 150);
    const { entries } = await client.range(CATALOGUE);
    const clear = entries.filter(({ value }) => !value.startsWith('sealed1:'));
    assert.deepEqual([clear.length, /sealing/.test(clear[0].value)], [1, false]);
    await two.stop();
  }
});

test('leaving needs the key, and a fleet whose key is lost is moved over itself with a new one', async (t) => {
  const one = await joinFleet(t, etcd, 'one');
  await one.becomes('leader');
  await fillCatalogue(one.fleet, guestService());
  await one.stop();
  rmSync(keyPath(one.dataDir));
  const [client, store] = [clientFor(t, etcd), new Store(one.dataDir)];
  t.after(() => store.close());
  const [before, keys] = [catalogueOf(store), await client.keys(CATALOGUE)];
  await assert.rejects(leaveEtcd(store, client, new Keyring(one.dataDir)), /is sealed with the key/);
  assert.deepEqual([catalogueOf(store), await client.keys(CATALOGUE)], [before, keys]);
  await moveToEtcd(store, client, new Keyring(one.dataDir), { replace: true });
  const two = await joinFleet(t, etcd, 'two', { keyring: new Keyring(one.dataDir) });
  await two.becomes('leader');
  assert.deepEqual(catalogueOf(two.fleet.store), before);
});
