import { localAgent } from './bench.ts';
import { openFleet } from './fleet.ts';
import { scratchDir } from './scratch.ts';
import { until } from './until.ts';

/** An election whose outcome the test sets. Assigning `epoch` tells nobody, as when a lease runs out in a freeze. */
export function byHand(name) {
  const listeners = new Set();
  const self = { name, url: `http://${name}.test:1880` };
  return {
    epoch: undefined,
    leader: undefined,
    problem: undefined,
    get status() {
      const leads = this.epoch !== undefined;
      const leader = leads ? self : this.leader && { name: this.leader.name, url: this.leader.url };
      const role = leads ? 'leader' : leader ? 'standby' : 'stalled';
      return { role, self, leader, epoch: this.epoch, orchestrators: [self], problem: this.problem };
    },
    subscribe(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
    set({ epoch, leader, problem }) {
      Object.assign(this, { epoch, leader, problem });
      for (const listener of listeners) listener();
    },
  };
}

export const DNS = { zone: 'edge.test', address: '127.0.0.1', port: 0, ttl: 1 };
export const idsOn = ({ instances }) => instances.reports().map(({ id }) => id);
export const peerNamed = (name) => ({ name, url: 'http://127.0.0.1:1', token: 'peer' });

/** Two fleets over the same real agents, with the same catalogue. `one` leads in epoch 1, and `two` stands by. */
export async function startPair(t, service, hosts = ['a']) {
  const agents = await Promise.all(hosts.map((name) => localAgent({ name })));
  const pair = { agents };
  t.after(async () => {
    for (const name of ['one', 'two']) await pair[name]?.fleet.close();
    await Promise.all(agents.map(({ close }) => close({ removeInstances: true })));
  });
  for (const name of ['two', 'one']) {
    const election = byHand(name);
    // Each is filled while it leads, since nothing copies the catalogue here.
    election.epoch = name === 'one' ? 1 : 0;
    const fleet = openFleet(scratchDir(), { election });
    const events = [];
    pair[name] = { election, fleet, events };
    await fleet.apply(service);
    for (const { url, token, info } of agents) {
      await fleet.store.catalogue.putHost({ name: info.name, url, token, leaving: false });
    }
    await fleet.close();
    if (name === 'two') election.set({ leader: peerNamed('one') });
    pair[name].fleet = openFleet(fleet.dataDir, { election });
    pair[name].fleet.subscribe((event) => events.push(event));
    await pair[name].fleet.nameServers.claim('test', DNS);
  }
  await until('the hosts are up', () => pair.one.fleet.hosts.settled && pair.two.fleet.hosts.settled);
  return pair;
}
