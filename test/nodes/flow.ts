import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import helper from 'node-red-node-test-helper';
import { fleets } from '../../fleet/registry.ts';
import { SYSTEM_CLOCK } from '../../lib/support/clock.ts';
import { VirtualClock } from '../simulation/virtual-clock.ts';
import { openFleet, partsOf } from '../support/fleet.ts';
import { scratchDir } from '../support/scratch.ts';

const require = createRequire(import.meta.url);
export const NAMES = Object.keys(require('../../package.json')['node-red'].nodes).map((type) =>
  type.replace('edgetide-', ''),
);
const modules = [
  // The helper leaves the runtime's hooks out of the API that it gives to nodes.
  (RED) => Object.assign(RED, { hooks: require('@node-red/util').hooks }),
  require('@node-red/nodes/core/common/05-junction.js'),
  ...(await Promise.all(NAMES.map(async (name) => (await import(`../../nodes/${name}/${name}.ts`)).default))),
  require('@node-red/nodes/core/function/10-function.js'),
  require('@node-red/nodes/core/common/90-comment.js'),
];
helper.init(require.resolve('node-red'));
// Each test registers the nodes anew, which a real Node-RED does once.
const events = require('node-red').events.setMaxListeners(0);

/**
 * A shipped flow whose nodes go by their roles (balancer, predictor, optimizer, operator), with `changes` by role.
 * What the operator and the predictor send also reaches `applied` and `forecasts`; errors reach `errors`.
 */
export function shipped(name, changes = {}) {
  const text = readFileSync(new URL(`../../flows/${name}.json`, import.meta.url), 'utf8');
  const nodes = JSON.parse(text.replaceAll(`edgetide-${name}-`, ''));
  const place = { z: nodes[0].id, x: 1, y: 1 };
  const base = {
    fleet: { interval: 86_400 },
    balancer: { port: 0 },
    predictor: { wires: [['optimizer', 'forecasts']] },
    operator: { wires: [['applied']] },
  };
  return [
    ...nodes.map((node) => ({ ...node, ...base[node.id], ...changes[node.id] })),
    { id: 'catch', type: 'catch', ...place, wires: [['errors']] },
    ...['applied', 'forecasts', 'errors', 'figures', 'events'].map((id) => ({ id, type: 'helper', ...place })),
    ...(changes.extra ?? []).map((node) => ({ ...place, ...node })),
  ];
}

/** Runs a flow in Node-RED's own runtime, with a fleet that has no hosts. */
export async function runFlow(t, flow, { dataDir = scratchDir(), ...outside } = {}) {
  const heard = { applied: [], forecasts: [], errors: [], figures: [], events: [] };
  const placed = (nodes) => nodes.map((node) => (node.type === 'edgetide-fleet' ? { ...node, dataDir } : node));
  const listen = () => {
    for (const [id, messages] of Object.entries(heard))
      helper.getNode(id).on('input', (message) => messages.push(message));
  };
  const start = async (nodes) => {
    if (outside.clock) fleets().take(dataDir, 'test', () => openFleet(dataDir, outside).facade);
    await helper.load(modules, placed(nodes));
    listen();
  };
  const stop = async () => {
    await helper.unload();
    await fleets().closeAll();
  };
  t.after(stop);
  await start(flow);
  return {
    ...heard,
    fleet: () => partsOf(fleets().all()[0]),
    send: (id, message) => helper.getNode(id).receive(message),
    status: (id) =>
      helper
        .getNode(id)
        .status.getCalls()
        .findLast((call) => call.thisValue.id === id)?.args[0] ?? {},
    async redeploy(nodes = flow) {
      // The helper's own wait gives up after 300 ms, which a busy machine can take.
      const started = once(events, 'flows:started');
      await Promise.all([helper._redNodes.setFlows(placed(nodes), {}, 'full'), started]);
      listen();
    },
    async restart(nodes = flow) {
      await stop();
      await start(nodes);
    },
  };
}

/** Starting a name server's thread is most of what a test costs, so one that looks nothing up leaves it out. */
export const NO_DNS = { balancer: { d: true } };

/** Like `runFlow`, but the fleet's time passes only in `pass` and `passUntil`. Lookups still go over real sockets. */
export async function runVirtualFlow(t, flow) {
  const clock = Object.assign(new VirtualClock(), { soon: SYSTEM_CLOCK.soon });
  const run = await runFlow(t, flow, { clock });
  // Node-RED moves a message one wire in each turn of the event loop, so time passes in steps that each take a turn.
  async function pass(seconds) {
    for (let step = 0; step < seconds * 20; step++) await clock.run(50);
  }
  async function passUntil(what, check) {
    for (let second = 0; second < 300; second++, await pass(1)) {
      const result = await check();
      if (result) return result;
    }
    throw new Error(`Gave up waiting until ${what}`);
  }
  return { ...run, pass, passUntil };
}
