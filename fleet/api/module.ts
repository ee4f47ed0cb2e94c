import { isDeepStrictEqual } from 'node:util';
import type { FleetEvent } from '../../lib/model/events.ts';
import { hasNewUnit } from '../state/index.ts';
import { Comparisons } from './comparisons.ts';
import type { Modules } from './lower-modules.ts';
import { Metrics } from './metrics/metrics.ts';
import { Problems } from './problems/problems.ts';

export interface Api {
  problems: Problems;
  metrics: Metrics;
  comparisons: Comparisons;
}

/** All that a route is given. */
export type AllModules = Modules & Api;

/** Opens the API. It must come last, so that nodes and logs hear of a change after every module has. */
export function openApi(modules: Modules): Api {
  const { events, leadership } = modules.state;
  events.on('host', (name, host) => events.announce({ type: 'host', host: name, state: host?.state ?? 'removed' }));
  events.on('instance', (instance, before, after) => {
    if (after?.state === before?.state && after?.phase === before?.phase) return;
    events.announce({ type: after ? 'instance' : 'gone', service: instance.service, instance });
  });
  events.on('service', (change) => {
    if (hasNewUnit(change)) events.announce({ type: 'service', service: change.name, change: 'unit' });
    events.announce({ type: 'service', service: change.name, change: change.entry ? 'applied' : 'deleted' });
  });

  const roleEvent = (): FleetEvent => {
    const { role, epoch, leader, problem } = leadership;
    return { type: 'leadership', role, epoch, leader: leader?.name, problem };
  };
  let announced = roleEvent();
  leadership.subscribe(() => {
    if (isDeepStrictEqual(announced, roleEvent())) return;
    announced = roleEvent();
    events.announce(announced);
  });
  const problems = new Problems(modules);
  return { problems, metrics: new Metrics({ ...modules, problems }), comparisons: new Comparisons() };
}
