import type { Ration } from '../../../lib/model/load.ts';
import { createHpa, DEFAULT_TARGET, SYNC_SECONDS } from '../hpa.ts';
import { createKnative, KNATIVE_TARGET, TICK_SECONDS } from '../knative.ts';
import { type Played, playRequests, type RequestScaler, type Requests, type SimulatedHost } from './simulation.ts';

type Host = Pick<SimulatedHost, 'concurrency' | 'max'>;

/** The peers are told an instance's concurrency, and what exceeds it waits in one queue for all instances. */
const sharedQueue = ({ concurrency }: Host): Ration => ({ limit: concurrency, patienceMs: Infinity });

/** Scales on the mean of the requests in flight, queued ones included. `target` is a share of the concurrency. */
export function hpaScaler(host: Host, target = DEFAULT_TARGET, min = 1): RequestScaler {
  const hpa = createHpa({ target, capacity: host.concurrency, interval: SYNC_SECONDS, min, max: host.max });
  const ration = sharedQueue(host);
  return {
    first: min,
    everyMs: SYNC_SECONDS * 1000,
    next: ({ outstanding, ready }, current, now) => ({ count: hpa(outstanding, current, now / 1000, ready), ration }),
  };
}

/** Scales on the same metric as `hpaScaler`, which is Knative's own default. */
export function knativeScaler(host: Host, target = KNATIVE_TARGET): RequestScaler {
  const knative = createKnative({ target, capacity: host.concurrency, interval: TICK_SECONDS });
  const ration = sharedQueue(host);
  return {
    first: 1,
    everyMs: TICK_SECONDS * 1000,
    next: ({ outstanding, ready }, _, now) => ({ count: knative(outstanding, ready, now / 1000), ration }),
  };
}

export function fixedScaler(host: Host, count: number): RequestScaler {
  const ration = sharedQueue(host);
  return { first: count, everyMs: SYNC_SECONDS * 1000, next: () => ({ count, ration }) };
}

/** Plays one of these scalers. A ration holds only from a scaler's first look, so that look precedes the requests. */
export function playPeer({ times, work }: Requests, host: SimulatedHost, scaler: RequestScaler): Played {
  const lead = scaler.everyMs;
  const later = { ...host, scoredFrom: host.scoredFrom + lead, until: host.until + lead };
  const played = playRequests({ times: times.map((time) => time + lead), work }, later, scaler);
  return { ...played, counts: played.counts.map(([time, count]) => [Math.max(time - lead, 0), count]) };
}
