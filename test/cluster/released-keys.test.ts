import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { EtcdElection } from '../../fleet/ha/etcd/election.ts';
import { CATALOGUE } from '../../fleet/ha/replica/layout.ts';
import { Replica } from '../../fleet/ha/replica/replica.ts';
import { AgentClient } from '../../fleet/hosts/agent-client.ts';
import { Store } from '../../fleet/state/store/store.ts';
import { CLOCK, oldStore, RELEASED_KEYS } from '../fleet/old-formats/fixtures.ts';
import { openFleet } from '../support/fleet.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { startEtcd } from './harness/etcd.ts';
import { catalogueOf, clientFor, keyringIn } from './harness/replicas.ts';

const etcd = await startEtcd();
after(() => etcd.stop());

const demandIn = ({ history }) =>
  [...history.everySample()].map(({ site, time, demand }) => [site, time, demand]).sort();

test('an empty machine leads the fleet that 09ff41f put in etcd, has all of it, and changes none of its keys', async (t) => {
  const client = clientFor(t, etcd);
  await client.transact({ operations: RELEASED_KEYS.map(({ key, value }) => ({ put: key, value })) });
  const election = new EtcdElection(client, {
    self: () => ({ name: 'new', url: 'http://new.test', token: 'peer' }),
    leaseSeconds: 600,
    highestEpoch: 0,
    admit: () => replica.admit(),
    prepare: (term) => replica.lead(term),
  });
  // The fixture's host is gone, and its port may be another program's.
  const refuse = () => assert.fail('The host is gone.');
  const connect = (access, sender) =>
    new AgentClient(access, undefined, sender, { call: refuse, events: refuse, close() {} });
  const { state, close } = openFleet(scratchDir(), { clock: CLOCK, election, connect });
  const replica = new Replica(state, client, keyringIn(), false);
  const original = new Store(oldStore(10).dataDir);
  t.after(() => original.close());
  t.after(close);
  await election.start();
  await until('it leads', () => state.leadership.leads);
  await until('it has the history', () => demandIn(state.store).length === demandIn(original).length);
  await replica.close();
  await election.close();

  // A leader makes the fleet's SSH key if there is none.
  const isOld = (name) => !name.includes('ssh_keys');
  assert.deepEqual(
    catalogueOf(state.store).filter(({ kind }) => isOld(kind)),
    catalogueOf(original),
  );
  assert.deepEqual(demandIn(state.store), demandIn(original));
  assert.deepEqual([state.catalogue.sites.names, state.instances.ofService('web').length], [['default', 'north'], 2]);
  // An orchestrator times an instance's stage from when it first hears of it.
  const comparable = (keys) =>
    keys
      .filter(({ key }) => key.startsWith(CATALOGUE) && isOld(key))
      .map(({ key, value }) => [key, key.includes('/instances/') ? JSON.parse(value).reported : value]);
  assert.deepEqual(comparable((await client.range(CATALOGUE)).entries), comparable(RELEASED_KEYS));
});
