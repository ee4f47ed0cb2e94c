import { backOffMs } from '../../../lib/support/back-off.ts';
import type { OrderFailures } from '../../state/index.ts';

const SECOND = 1000;
const HOUR = 3600 * SECOND;
const DAY = 24 * HOUR;
// Let's Encrypt allows a name five failed validations an hour, and waits of 2, 4, 8, 16 and 32 minutes keep to that.
const FIRST_WAIT = 120 * SECOND;
const LONGEST_WAIT = 6 * HOUR;
const LONGEST_RETRY_AFTER = 7 * DAY;
const LONGEST_NOTICE = 30 * DAY;

/** All times are Unix milliseconds, since they are stored. */
export interface Validity {
  notBefore: number;
  notAfter: number;
}

function lifeOf({ notBefore, notAfter }: Validity): number {
  return notAfter - notBefore;
}

/** Returns when to order. `current` is the stored certificate, if it is for the names and authority that are wanted. */
export function dueAt(
  current: (Validity & { obtainedAt: number }) | undefined,
  failures: OrderFailures | undefined,
  now: number,
): number {
  // After the clock was set back the age of the failure is unknown, and one more try does no harm.
  if (failures) return now < failures.at ? now : failures.at + failures.wait;
  if (!current) return now;
  const twoThirds = Math.round(current.notAfter - lifeOf(current) / 3);
  // To a clock that is far ahead each new certificate is due at once, which must not become a stream of orders.
  const wasDueOnArrival = twoThirds <= current.obtainedAt && current.obtainedAt <= now;
  return wasDueOnArrival ? current.obtainedAt + Math.max(SECOND, Math.round(lifeOf(current) / 10)) : twoThirds;
}

/** A short-lived certificate gets shorter waits, so that several tries fit in the last third of its life. */
export function afterFailure(
  last: OrderFailures | undefined,
  served: Validity | undefined,
  retryAfter: number,
  now: number,
): OrderFailures {
  const count = (last?.count ?? 0) + 1;
  const life = served ? lifeOf(served) : Infinity;

  // After expiry the short waits end, or an outage of days would get a try every few seconds.
  const longest = served && now < served.notAfter ? Math.min(LONGEST_WAIT, life / 12) : LONGEST_WAIT;
  const doubled = backOffMs(count, Math.max(1, Math.min(FIRST_WAIT, life / 100)), longest);
  const wait = Math.max(SECOND, doubled, Math.min(retryAfter, LONGEST_RETRY_AFTER));
  return { count, at: now, wait: Math.ceil(wait) };
}

/** Whether to warn of a supplied certificate, which only its owner can renew. */
export function expiresSoon(validity: Validity, now: number): boolean {
  return validity.notAfter - now < Math.min(LONGEST_NOTICE, lifeOf(validity) / 3);
}

/** Parses a Retry-After header, in seconds or as a date, into milliseconds. Anything else gives 0. */
export function retryAfterOf(header: string | undefined, now: number): number {
  const wait = /^\d+$/.test(header ?? '') ? Number(header) * SECOND : Date.parse(header ?? '') - now;
  return Math.max(0, wait || 0);
}
