import { join } from 'node:path';
import { serviceStatus } from '../../fleet/api/status.ts';
import { AgentClient } from '../../fleet/hosts/agent-client.ts';
import { decisionFor } from '../../lib/optimizer/override.ts';
import { pause } from '../../lib/support/clock.ts';
import { Host } from '../simulation/host.ts';
import { Network, Process } from '../simulation/network.ts';
import { Random } from '../simulation/random.ts';
import { Trace } from '../simulation/trace.ts';
import { VirtualClock } from '../simulation/virtual-clock.ts';
import { openFleet } from './fleet.ts';
import { guestService } from './samples.ts';
import { scratchDir } from './scratch.ts';
import { VirtualNameServer } from './virtual-name-server.ts';

const DNS = { zone: 'edge.test', address: '127.0.0.1', port: 0 };
const LONGEST_WAIT_MS = 120_000;
const LONGEST_TEST_MS = 3_600_000;
const IGNORED = new Proxy({}, { get: () => () => undefined });
const IMAGE = {
  reference: `web@sha256:${'0'.repeat(64)}`,
  kind: 'container',
  platforms: [{ architecture: 'amd64', size: 1 }],
};

export const CONTAINER = { runtime: 'docker', image: 'web' };
export const CRASHING_CONTAINER = { ...CONTAINER, env: { FLAW: 'exits at once' } };
export const containerService = (changes = {}) => guestService({ builds: { main: CONTAINER }, ...changes });

/** Real fleets and real agents, on the simulation's machines. Virtual time passes whenever the test waits. */
export function virtualLab(t) {
  const clock = new VirtualClock();
  const [random, trace] = [new Random(1), new Trace(clock)];
  const network = new Network(clock, random, trace);
  const world = { folder: scratchDir(), clock, random, trace, network, invariants: IGNORED };
  const [hosts, orchestrators] = [[], []];
  let isOver = false;
  const passing = clock.run(LONGEST_TEST_MS, () => isOver);
  t.after(async () => {
    isOver = true;
    await passing;
    for (const { fleet } of orchestrators) await fleet?.close();
    for (const host of hosts) host.killAgent();
  });

  const lab = {
    network,
    wait: (seconds) => pause(1000 * seconds, undefined, clock),
    async until(what, check) {
      for (const deadline = clock.monotonic() + LONGEST_WAIT_MS; clock.monotonic() < deadline; await lab.wait(0.05)) {
        const result = await check();
        if (result) return result;
      }
      throw new Error(`Gave up waiting until ${what}`);
    },
    /** Set its `rewrite` to change each event on its way from the agent. Its `calls` names the requests that it got. */
    async host(name, { subnet = `10.0.${hosts.length}.0/24`, room = 250 } = {}) {
      const host = new Host(world, name, subnet, room);
      hosts.push(host);
      await host.start();
      return Object.assign(host, {
        calls: [],
        rewrite: (event) => event,
        ids: () => [...host.runtime.containers.keys()],
      });
    },
    /** Opens a fleet on a machine of its own, and adds the hosts. */
    async orchestrator({ hosts: own = [], dataDir = join(scratchDir(), 'data'), ttl = 1 } = {}) {
      const machine = `orchestrator-${orchestrators.length}`;
      let process;
      let dns;
      const connect = (access, sender) => {
        const host = hosts.find((each) => each.access.url === access.url);
        const transport = host.transportFrom(process, IGNORED);
        return new AgentClient(access, undefined, sender, {
          ...transport,
          call(name, request) {
            host.calls.push(name);
            return transport.call(name, request);
          },
          async *events(caller, signal) {
            for await (const event of transport.events(caller, signal)) yield host.rewrite(event);
          },
        });
      };
      const self = {
        dataDir,
        fleet: undefined,
        async start() {
          process = new Process(machine, clock);
          dns = new VirtualNameServer({ ...DNS, ttl }, process.clock);
          network.poweredOff.delete(machine);
          const outside = { clock: process.clock, ids: random, connect, listen: async () => dns };
          self.fleet = openFleet(dataDir, { ...outside, inspectImage: async () => ({ resolved: IMAGE }) });
          await self.fleet.nameServers.claim('test', { ...DNS, ttl });
        },
        async stop() {
          await self.fleet.close();
          self.fleet = undefined;
        },
        async restart() {
          await self.stop();
          await self.start();
        },
        /** Its connections stay open at the agents' end, and carry nothing. */
        async cutPower() {
          network.poweredOff.add(machine);
          await self.stop();
        },
        /** Returns the function that mends the links. */
        cutOff() {
          network.poweredOff.add(machine);
          self.fleet.links.claimAll();
          return () => network.poweredOff.delete(machine);
        },
        clientOf: (host, sender) => connect(host.access, sender),
        add: (host, how) => self.fleet.links.add(host.access, how),
        apply: (changes) => self.fleet.apply(containerService(changes)),
        scale: (count, service = 'web') => self.fleet.scale(service, count, 'A test asks.'),
        /** As a flow does, so a hold overrides it and does not refuse it. */
        propose: (count, topic = 'web') =>
          self.fleet.setTarget(decisionFor(count, 'A test asks.', self.fleet.scaling.input(topic), clock.now())),
        status: (service = 'web') => serviceStatus(self.fleet.modules, service),
        lookUp: (service = 'web') => dns.addressesOf(service).sort(),
        /** One client's lookup, which is counted, and may be held. `lookUp` only reads the table. */
        resolve: (name = 'web.edge.test', client = '127.0.0.1') => dns.resolve(name, client),
        until: lab.until,
        ready: (service = 'web') => self.fleet.instances.ofService(service).filter(({ state }) => state === 'ready'),
        allUp: () => lab.until('the hosts are up', () => self.fleet.hosts.all().every(({ state }) => state === 'up')),
        /** Waits until the service has exactly `count` instances, all ready. */
        settled: (count, service = 'web') =>
          lab.until(`${service} has just ${count} ready`, () => {
            const ready = self.ready(service);
            return ready.length === count && self.fleet.instances.ofService(service).length === count && ready;
          }),
      };
      orchestrators.push(self);
      await self.start();
      for (const host of own) await self.add(host);
      await lab.until('every host has been heard from', () => self.fleet.hosts.settled);
      return self;
    },
  };
  return lab;
}

/** One orchestrator in a virtual lab, with a host of each name. */
export async function virtualBench(t, names = ['a'], { ttl, room } = {}) {
  const lab = virtualLab(t);
  const hosts = {};
  for (const name of names) hosts[name] = await lab.host(name, { room });
  return { lab, ...hosts, bench: await lab.orchestrator({ hosts: Object.values(hosts), ttl }) };
}

/** One orchestrator, and in each site one host of the site's name, with room for so many instances. */
export async function virtualSites(t, rooms, settingsOf = (_site) => ({})) {
  const { lab, bench } = await virtualBench(t, [], { ttl: 0 });
  const hosts = {};
  for (const [site, room] of Object.entries(rooms)) {
    await bench.fleet.sites.set(site, settingsOf(site));
    hosts[site] = await lab.host(site, { room });
    await bench.fleet.links.add({ ...hosts[site].access, site });
  }
  await bench.allUp();
  return { lab, ...hosts, bench };
}
