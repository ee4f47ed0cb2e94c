import { EdgetideError } from '../model/errors.ts';

/** The model of Valsamas et al., whose load repeats every ten intervals. */
export const DEFAULT_ORDER = '0,1,0';
export const DEFAULT_SEASONAL = '0,1,0,10';

/** `m` is the number of intervals in a season. */
export type SarimaOrder = Record<'p' | 'd' | 'q' | 'P' | 'D' | 'Q' | 'm', number>;

/** A week of 30 s intervals. */
const MAX_SEASON = 20_160;
const MAX_TERM = { p: 12, d: 2, q: 12, P: 2, D: 2, Q: 2, m: MAX_SEASON };

/** `arima` copies the series onto a 64 KiB stack, which 8,192 doubles would fill. */
const MAX_FIT_SAMPLES = 7000;
/** With AR terms, a fit's memory grows with the fourth power of the longest lag. */
const MAX_LAG_WITH_AR = 64;
/** Enough for a week of hours and two non-seasonal terms. */
const MAX_LAG_WITHOUT_AR = 170;

/** Reads `p,d,q` and `P,D,Q,m`. An empty `seasonal` means no season. */
export function parseSarimaOrder(order: string, seasonal: string): SarimaOrder {
  const [p = 0, d = 0, q = 0] = parseTerms(order, 'order', 'p,d,q', '0,1,0');
  const [P = 0, D = 0, Q = 0, m = 0] =
    seasonal.trim() === '' ? [] : parseTerms(seasonal, 'seasonal order', 'P,D,Q,m', '0,1,0,10');
  return checkOrder({ p, d, q, P, D, Q, m });
}

function parseTerms(text: string, name: string, shape: string, example: string): number[] {
  const terms = text
    .trim()
    .replace(/^\((.*)\)$/, '$1')
    .split(',');
  const count = shape.split(',').length;
  if (terms.length === count && terms.every((term) => /^\s*\d+\s*$/.test(term))) return terms.map(Number);
  const problem = `The ${name} ${JSON.stringify(text)} is not ${count} whole numbers.`;
  throw new EdgetideError('invalid', problem, `Write it as ${shape}, such as ${example}.`);
}

/** Refuses what cannot be computed, and gives the canonical order: m is 0 when no seasonal term uses it. */
export function checkOrder(given: SarimaOrder): SarimaOrder {
  for (const [term, max] of Object.entries(MAX_TERM)) {
    const value = given[term as keyof SarimaOrder];
    if (Number.isInteger(value) && value >= 0 && value <= max) continue;
    const remedy = `Use a whole number from 0 to ${max}.`;
    throw new EdgetideError('invalid', `SARIMA cannot take ${term} = ${value}.`, remedy);
  }
  const { p, d, q, P, D, Q, m } = given;
  if (P + D + Q > 0 && m < 2) {
    const remedy = `Use a season of 2 to ${MAX_SEASON} intervals, or set P, D and Q to 0.`;
    throw new EdgetideError('invalid', `SARIMA cannot take seasonal terms with m = ${m}.`, remedy);
  }
  const order = { p, d, q, P, D, Q, m: P + D + Q > 0 ? m : 0 };
  const reason = needsFit(order) && unfittableReason(order);
  if (!reason) return order;
  const remedy = 'Use a shorter season, or an order with p = q = P = Q = 0, which needs no fit.';
  throw new EdgetideError('invalid', `${labelOf(order)} cannot be fitted: ${reason}.`, remedy);
}

function unfittableReason(order: SarimaOrder): string | false {
  const [maxLag, kind] = order.p + order.P > 0 ? [MAX_LAG_WITH_AR, 'with'] : [MAX_LAG_WITHOUT_AR, 'without'];
  const [lag, samples] = [longestLag(order), samplesNeeded(order)];
  if (lag > maxLag)
    return `its longest lag (p + P*m or q + Q*m) is ${lag}, and the limit ${kind} AR terms is ${maxLag}`;
  return samples > MAX_FIT_SAMPLES && `it needs ${samples} samples, and the limit for a fit is ${MAX_FIT_SAMPLES}`;
}

export function labelOf({ p, d, q, P, D, Q, m }: SarimaOrder): string {
  return `SARIMA(${p},${d},${q})${m > 0 ? `(${P},${D},${Q})${m}` : ''}`;
}

export function needsFit({ p, q, P, Q }: SarimaOrder): boolean {
  return p + q + P + Q > 0;
}

export function longestLag({ p, q, P, Q, m }: SarimaOrder): number {
  return Math.max(p + P * m, q + Q * m);
}

export function samplesNeeded(order: SarimaOrder): number {
  const { p, d, q, P, D, Q, m } = order;
  const lostToDifferences = d + D * m;
  if (!needsFit(order)) return Math.max(lostToDifferences, 1);
  // `arima` refuses fewer than ten samples or two seasons; each coefficient needs one beyond the AR lags.
  return lostToDifferences + Math.max(10, 2 * m, p + P * m + (p + q + P + Q) + 1);
}
