import { EtcdClient } from '../../../fleet/ha/etcd/client.ts';
import { EtcdElection } from '../../../fleet/ha/etcd/election.ts';
import { openSnapshot, readRawSnapshot, sharedEntries } from '../../../fleet/ha/replica/key-codec.ts';
import { Replica } from '../../../fleet/ha/replica/replica.ts';
import { Keyring, SealingKey, writeKey } from '../../../fleet/ha/replica/sealing-key.ts';
import { openFleet } from '../../support/fleet.ts';
import { DNS } from '../../support/pair.ts';
import { scratchDir } from '../../support/scratch.ts';
import { until } from '../../support/until.ts';

export const KEY = new SealingKey();

/** Every fleet of these tests has the same key. */
export function keyringIn(dataDir = scratchDir()) {
  writeKey(dataDir, KEY);
  return new Keyring(dataDir);
}

export async function readSnapshot(client) {
  return openSnapshot(await readRawSnapshot(client), keyringIn());
}

/** Each test has a prefix of its own. */
export function clientFor(t, etcd) {
  const client = new EtcdClient({ endpoints: etcd.endpoints, prefix: `/${t.name}/` });
  t.after(() => client.close());
  return client;
}

/** A fleet on etcd, without Node-RED. Its clock is so slow that only the test makes samples. */
export async function joinFleet(t, etcd, name, options = {}) {
  const { dataDir = scratchDir(), leaseSeconds = 600, interval = 3600, compacts = true } = options;
  const { keyring = keyringIn(dataDir), access = {} } = options;
  const client = new EtcdClient({ endpoints: etcd.endpoints, prefix: `/${t.name}/`, ...access });
  const election = new EtcdElection(client, {
    self: () => ({ name, url: `http://${name}.test`, token: 'peer' }),
    leaseSeconds,
    highestEpoch: 0,
    admit: () => replica.admit(),
    prepare: (term) => replica.lead(term),
  });
  const fleet = openFleet(dataDir, { election });
  fleet.interval = interval;
  const replica = new Replica(fleet.state, client, keyring, compacts);
  const faults = [];
  // The leader has no API here, which a standby's name server says after a while.
  fleet.subscribe(({ type, message }) => type === 'fault' && !/cannot follow/.test(message) && faults.push(message));
  let stopped: Promise<void> | undefined;
  const stop = () => {
    stopped ??= (async () => {
      await replica.close();
      await election.close();
      await fleet.close();
      client.close();
    })();
    return stopped;
  };
  t.after(stop);
  await fleet.nameServers.claim('test', DNS);
  await election.start();
  const becomes = (role) => until(`${name} is ${role}`, () => fleet.leadership.role === role);
  return { fleet, replica, client, keyring, election, faults, stop, becomes, dataDir };
}

/** What every orchestrator of a fleet must agree on, as it is after a trip through JSON. */
export function catalogueOf(store) {
  const entries = sharedEntries(store).filter(({ kind }) => !['instances', 'profiles', 'host_notes'].includes(kind));
  return JSON.parse(JSON.stringify(entries));
}

export function inStep(leader, standby) {
  const text = ({ fleet }) => JSON.stringify(catalogueOf(fleet.store));
  return until('the standby has caught up', () => text(leader) === text(standby));
}

/** Gives a leading fleet all that its owner can ask for, but a host. */
export async function fillCatalogue(fleet, service) {
  const { catalogue } = fleet.store;
  await fleet.sites.set('north', { networks: ['192.0.2.0/24'] });
  await fleet.secrets.set('password', Buffer.from('hunter2 ✓'), 1);
  await catalogue.registries.put('registry.test:5000', { username: 'me', password: 'hunter2' });
  await catalogue.acmeAccounts.put('https://acme.test/directory', { key: 'an account’s key' });
  const failure = { at: Date.now(), wait: 86_400_000, count: 1, wish: 'w', problem: 'It was refused.' };
  await catalogue.certificates.put('shop', { failure });
  await fleet.zone.records.import(Array.from({ length: 1000 }, (_, i) => `r${i} IN TXT "record ${i}"`).join('\n'));
  await fleet.apply({ ...service, capacity: 7 });
  await fleet.apply(service);
  // Of a service that is gone, whose data stays on its host.
  await catalogue.volumes.put('removed', { writers: [{ host: 'a' }], volumes: [{ source: 'data', host: 'a' }] });
  await fleet.scaling.hold(service.name, { kind: 'pinned', count: 2 });
}
