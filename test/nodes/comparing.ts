import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { NO_DNS, runFlow, runVirtualFlow, shipped } from './flow.ts';

export const CYCLE = Array.from({ length: 60 }, (_, row) => 10 + 10 * (row % 10));

/** One row for each 30 s. A null demand leaves its row out. */
export function traceFile(demands = CYCLE) {
  const path = join(scratchDir(), 'demand.csv');
  const rows = demands.flatMap((demand, row) => (demand === null ? [] : `${1_700_000_010 + 30 * row},${demand}`));
  writeFileSync(path, ['timestamp,requests', ...rows].join('\n'));
  return path;
}

export const functionNode = (id, func, to = 'scoreboard') => ({
  id,
  name: id,
  type: 'function',
  func,
  outputs: 1,
  wires: [[to]],
});

/**
 * The shipped example, with the service `web`. `feeds` replaces the nodes that the replay is wired to.
 * With an `interval` its balancer runs too, on virtual time. By default an instance serves 10 in each row.
 */
export async function compare(t, { feeds, replay, scoreboard, extra = [], interval, capacity, ...changes } = {}) {
  const flow = shipped('compare-predictors', {
    ...(!interval && NO_DNS),
    ...changes,
    replay: { source: 'file', filename: traceFile(), ...replay },
    scoreboard: { wires: [['optimizer', 'forecasts'], ['figures']], ...scoreboard },
    extra,
  }).filter(({ type }) => !['debug', 'inject', 'switch'].includes(type));
  const replayNode = flow.find(({ id }) => id === 'replay');
  const predictors = replayNode.wires[0];
  replayNode.wires = [feeds ?? predictors, ['events']];
  const nodes = [{ id: 'fleet', type: 'edgetide-fleet', interval: interval ?? 86_400 }, ...flow];
  const run = await (interval ? runVirtualFlow : runFlow)(t, nodes);
  await run.fleet().facade.listening();
  await run
    .fleet()
    .apply(guestService({ capacity: capacity ?? (interval ? 10 : '20/min'), replicas: { min: 1, max: 50 } }));
  return {
    ...run,
    /** A full deploy, with `changes` to nodes by their IDs. Null deletes a node. */
    deploy: (changes) =>
      run.redeploy(nodes.flatMap((node) => (changes[node.id] === null ? [] : { ...node, ...changes[node.id] }))),
    rankings: run.figures,
    ends: run.events,
    problems: () => run.errors.map(({ error }) => error.message),
    /** Resolves with the message that says it has ended. */
    replay(message = {}) {
      const before = run.events.length;
      run.send('replay', message);
      return until('the replay ends', () => run.events[before], 60_000, 2);
    },
    /** Hands one interval to predictors as the balancer would, and lets their forecasts arrive. */
    async live(row, demand, to = predictors) {
      const sample = { topic: 'web', service: 'web', site: 'default', time: row * 30_000, interval: 30 };
      for (const id of to) run.send(id, { ...sample, payload: demand, demand });
      for (let turn = 0; turn < 10; turn++) await new Promise(setImmediate);
    },
  };
}
