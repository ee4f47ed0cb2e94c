import { EdgetideError } from '../../../lib/model/errors.ts';

/** Of one play. Each leaves a record of some 300 bytes in memory. */
export const MOST_ARRIVALS = 500_000;

/** Evenly spaced, the first at 0 and the last before `spreadMs`. */
export function batchArrivals(clients: number, spreadMs: number): number[] {
  if (!Number.isInteger(clients) || clients < 0 || !isAmount(spreadMs)) {
    const problem = `A batch cannot have ${clients} clients over ${spreadMs} ms.`;
    throw new EdgetideError('invalid', problem, 'Give a whole number of clients and a time, both 0 or more.');
  }
  checkArrivalCount(clients);
  return Array.from({ length: clients }, (_, i) => (i * spreadMs) / clients);
}

/** One every `1 / perSecond` seconds, the first at 0 and the last before the end. */
export function rateArrivals(perSecond: number, seconds: number): number[] {
  if (!isAmount(perSecond) || !isAmount(seconds)) {
    const problem = `A load cannot have ${perSecond} clients a second for ${seconds} s.`;
    throw new EdgetideError('invalid', problem, 'Give a rate and a time, both 0 or more.');
  }
  // Rounded first, since 1.1 * 100 is a little over 110.
  const length = Math.ceil(Number((perSecond * seconds).toPrecision(12)));
  checkArrivalCount(length);
  return Array.from({ length }, (_, i) => (i * 1000) / perSecond);
}

export function checkArrivalCount(count: number): void {
  if (count <= MOST_ARRIVALS) return;
  const problem = `The load has ${count} clients, and the limit is ${MOST_ARRIVALS} at a time.`;
  throw new EdgetideError('invalid', problem, 'Lower the rate, or shorten the load.');
}

function isAmount(value: number): boolean {
  return Number.isFinite(value) && value >= 0;
}
