import assert from 'node:assert/strict';
import { join } from 'node:path';
import { AgentClient } from '../../fleet/hosts/agent-client.ts';
import { NameServer } from '../simulation/name-server.ts';
import { Process } from '../simulation/network.ts';
import { Random } from '../simulation/random.ts';
import { World } from '../simulation/world.ts';
import { instancesIn } from '../support/bench.ts';
import { openFleet } from '../support/fleet.ts';
import { byHand, DNS } from '../support/pair.ts';
import { guestService } from '../support/samples.ts';

export const BUILD = { runtime: 'docker', image: 'registry.test/web:1' };
export const containerService = (changes = {}) => guestService({ builds: { main: BUILD }, ...changes });
/** No client takes this URL, so a standby opens no socket to its leader. */
export const simulatedPeer = (name) => ({ name, url: `simulated:${name}`, token: 'peer' });

const ignore = () => undefined;
const resolved = {
  reference: `registry.test/web@sha256:${'0'.repeat(64)}`,
  kind: 'container',
  platforms: [{ architecture: 'amd64', size: 2 ** 20 }],
};

/** As `startPair`, with the simulation's hosts and on its time, which passes only in `until` and `settled`. */
export async function startVirtualPair(t, service, hostCount = 1) {
  const world = new World(new Random(1), { room: Array(hostCount).fill(10), hasEtcd: false, hasSites: false });
  // The invariants judge the world's own orchestrators, which are not started.
  world.invariants = new Proxy({}, { get: () => ignore });
  const { clock, hosts, random } = world;
  const until = async (what, check) => {
    await clock.run(120_000, check);
    return check() || assert.fail(`Gave up waiting until ${what}`);
  };
  const finish = async (work) => {
    let isDone = false;
    work.catch(ignore).then(() => (isDone = true));
    await until('it is done', () => isDone);
    return work;
  };
  const settled = (fleet, count) =>
    until(`just ${count} are ready`, () => {
      const ready = instancesIn(fleet, 'ready');
      return ready.length === count && fleet.instances.ofService('web').length === count && ready;
    });

  function orchestrator(name) {
    // `calls` has the name of each request that it has made of an agent.
    const self = { election: byHand(name), events: [], calls: [], fleet: undefined };
    const connect = (access, sender) => {
      const host = hosts.find((each) => each.access.url === access.url);
      const transport = host.transportFrom(new Process(name, clock), { onStream: ignore, onCommand: ignore });
      const call = (...sent) => self.calls.push(sent[0]) && transport.call(...sent);
      return new AgentClient(access, undefined, sender, { ...transport, call });
    };
    const [listen, inspectImage] = [async () => new NameServer(ignore), async () => ({ resolved })];
    const outside = { clock, ids: random, election: self.election, connect, listen, inspectImage };
    const open = () => {
      self.fleet = openFleet(join(world.folder, name), outside);
      self.fleet.subscribe((event) => self.events.push(event));
    };
    return Object.assign(self, { open, close: () => finish(self.fleet.close()) });
  }

  const [one, two] = ['one', 'two'].map(orchestrator);
  t.after(async () => {
    for (const each of [one, two]) await each.close();
    world.close();
  });
  for (const host of hosts) await finish(host.start());
  for (const each of [two, one]) {
    // Each is filled while it leads, since nothing copies the catalogue here.
    each.election.epoch = each === one ? 1 : 0;
    each.open();
    await each.fleet.apply(service);
    for (const { access } of hosts) await each.fleet.catalogue.putHost({ ...access, leaving: false });
    await each.close();
    if (each === two) each.election.set({ leader: simulatedPeer('one') });
    each.events.length = 0;
    each.open();
    await each.fleet.nameServers.claim('test', DNS);
  }
  await until('the hosts are up', () => one.fleet.hosts.settled && two.fleet.hosts.settled);
  return { one, two, agents: hosts.map(({ agent }) => agent), clock, until, finish, settled };
}
