import { type Following, follow, type LoadPolicy } from '../../../lib/optimizer/load/follow.ts';
import { LoadMeter, type Terms } from '../../../lib/optimizer/load/meter.ts';
import type { RequestScaler } from './simulation.ts';

/**
 * Scales as a fleet does for a service with no `capacity`, with the same code and as often as agents report.
 * `forecastAt` gives the forecast in force, in arrivals a second.
 */
export function learningScaler(
  terms: Terms & { max: number },
  policy: LoadPolicy,
  forecastAt: (now: number) => number | undefined = () => undefined,
): RequestScaler & { meter: LoadMeter } {
  const meter = new LoadMeter(0);
  const limits = { min: 1, max: terms.max };
  let state: Following | undefined;
  return {
    meter,
    first: 1,
    everyMs: 1000,
    queueMs: 100,
    next(seen, current, now) {
      meter.report('host', seen);
      const load = meter.read(seen.ready, terms, now);
      const followed = follow(state, { load, terms, forecast: forecastAt(now), limits, current, now }, policy);
      state = followed.state;
      return { count: followed.count, ration: meter.ration(terms) };
    },
  };
}
