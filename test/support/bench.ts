import { Resolver } from 'node:dns/promises';
import { startAgent } from '../../agent/agent.ts';

import { detectProcesses } from '../../agent/drivers/process/index.ts';

import { serviceStatus } from '../../fleet/api/status.ts';
import { decisionFor } from '../../lib/optimizer/override.ts';
import { openFleet } from './fleet.ts';
import { scratchDir } from './scratch.ts';
import { until } from './until.ts';

/** A real agent, in this process, that runs real processes. */
export function localAgent(changes = {}) {
  const options = { name: 'a', dataDir: scratchDir(), address: '127.0.0.1', port: 0, maxInstances: 250 };
  return startAgent({ ...options, drivers: [detectProcesses()], ...changes });
}

export async function lookUp(port, name = 'web.edge.test') {
  const resolver = new Resolver({ tries: 1 });
  resolver.setServers([`127.0.0.1:${port}`]);
  return resolver.resolve4(name).then(
    (addresses) => addresses.sort(),
    (error) => (error.code === 'ENODATA' ? [] : Promise.reject(error)),
  );
}

export function instancesIn(fleet, state, service = 'web') {
  return fleet.instances.ofService(service).filter((instance) => instance.state === state);
}

/** Waits until the service has exactly `count` instances, all ready. */
export function settled(fleet, count, service = 'web') {
  return until(`${service} has just ${count} ready`, () => {
    const ready = instancesIn(fleet, 'ready', service);
    return ready.length === count && fleet.instances.ofService(service).length === count && ready;
  });
}

/** A fleet with a name server and agents, without Node-RED. A TTL above 0 makes answers list every address. */
export async function startBench(t, { hosts = ['a'], ttl = 1, agent = {}, clock = undefined } = {}) {
  const dns = { zone: 'edge.test', address: '127.0.0.1', port: 0, ttl };
  const bench = {
    fleet: openFleet(scratchDir(), { clock }),
    agents: new Map(),
    lookUp: (name) => lookUp(bench.fleet.nameServers.status()[0].port, name),
    status: (service = 'web') => serviceStatus(bench.fleet.modules, service),
    scale(count, service = 'web', core = undefined) {
      return bench.fleet.setTarget({
        ...decisionFor(count, 'A test asks.', bench.fleet.scaling.input(service), Date.now()),
        core,
      });
    },
    async restartFleet() {
      await bench.fleet.close();
      bench.fleet = openFleet(bench.fleet.dataDir, { clock });
      await bench.fleet.nameServers.claim('test', dns);
    },
    async startAgent(name, changes = {}) {
      const options = { name, dataDir: scratchDir(), ...agent, ...changes };
      const started = await localAgent(options);
      bench.agents.set(name, { ...started, options: { ...options, port: Number(new URL(started.url).port) } });
      return started;
    },
    /** Leaves its instances running, and returns the function that starts it again. */
    async stopAgent(name) {
      const { close, options } = bench.agents.get(name);
      bench.agents.delete(name);
      await close();
      return () => bench.startAgent(name, options);
    },
  };
  t.after(async () => {
    await bench.fleet.close();
    await Promise.all([...bench.agents.values()].map(({ close }) => close({ removeInstances: true })));
  });
  await bench.fleet.nameServers.claim('test', dns);
  for (const name of hosts) {
    const { url, token } = await bench.startAgent(name);
    await bench.fleet.links.add({ url, token });
  }
  await until('the hosts are up', () => bench.fleet.hosts.settled);
  return bench;
}
