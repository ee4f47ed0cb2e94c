import type { Advice } from '../../lib/model/demand.ts';
import { type Figure, figureText } from '../../lib/model/profile.ts';

// The rest of an instance's CPU is for bursts within an interval, and keeps queues short.
const SHARE_TO_USE = 0.7;
// Below this share of its CPU, idling and probes are too much of what an instance uses.
const BUSY_FROM = 0.1;
const FEWEST_READINGS = 5;

/** Milliseconds of one core for each request, or each connection. */
export interface Cost extends Figure {
  per: 'request' | 'connection';
}

/** `limit` is the build's, in cores. Without one it is held to a single core, since many programs use no more. */
export function isBusy(cores: number, limit = 1): boolean {
  return cores >= BUSY_FROM * Math.min(limit, 1);
}

/** Rounds down to two digits, and gives a rate under 1/s by the minute. */
function rateText(perSecond: number): string {
  const [rate, unit] = perSecond >= 1 ? [perSecond, 's'] : [perSecond * 60, 'min'];
  const step = 10 ** (Math.floor(Math.log10(rate)) - 1);
  return `${Number((Math.floor(rate / step + 1e-9) * step).toPrecision(2))}/${unit}`;
}

/** Suggests a capacity from the highest of `costs`, of which there is one for each kind of host and way of counting. */
export function adviseOn(build: string, limit: number | undefined, costs: readonly Cost[]): Advice {
  const [cost] = costs
    .filter(({ samples, median }) => samples >= FEWEST_READINGS && median > 0)
    .sort((a, b) => b.median - a.median);
  if (!cost) {
    const busy = Number((100 * BUSY_FROM * Math.min(limit ?? 1, 1)).toPrecision(2));
    return { build, basis: `It needs more load: half a minute with an instance at ${busy}% CPU or more.` };
  }
  const measured = `A ${cost.per} takes ${figureText('cpu', cost.median)} of CPU (median of ${cost.samples} readings under load)`;
  const allowance = limit === undefined ? 'one core' : `its limit of ${limit} cpu`;
  return {
    build,
    capacity: rateText((SHARE_TO_USE * (limit ?? 1) * 1000) / cost.median),
    basis: `${measured}, so that fills ${SHARE_TO_USE * 100}% of ${allowance}.`,
  };
}
