import type { Setback } from '../../state/index.ts';

const SECOND = 1000;
const HOUR = 3600 * SECOND;
const DAY = 24 * HOUR;
// Let's Encrypt allows a name five failed validations an hour, and waits of 2, 4, 8, 16 and 32 minutes keep to that.
const FIRST_WAIT = 120 * SECOND;
const LONGEST_WAIT = 6 * HOUR;
const LONGEST_RETRY_AFTER = 7 * DAY;
const LONGEST_NOTICE = 30 * DAY;

/** All times are Unix milliseconds, since they are stored. */
export interface Term {
  notBefore: number;
  notAfter: number;
}

function lifeOf({ notBefore, notAfter }: Term): number {
  return notAfter - notBefore;
}

/** `held` is the certificate in hand, if it is for the names and authority that are wanted. */
export function dueAt(
  held: (Term & { obtainedAt: number }) | undefined,
  setback: Setback | undefined,
  now: number,
): number {
  // After the clock was set back there is no telling how long ago it was, and one more try does no harm.
  if (setback) return now < setback.at ? now : setback.at + setback.wait;
  if (!held) return now;
  const twoThirds = Math.round(held.notAfter - lifeOf(held) / 3);
  // To a clock that is far ahead each new certificate is due at once, which must not become a stream of orders.
  const cameDue = twoThirds <= held.obtainedAt && held.obtainedAt <= now;
  return cameDue ? held.obtainedAt + Math.max(SECOND, Math.round(lifeOf(held) / 10)) : twoThirds;
}

/** A short-lived certificate gets shorter waits, so that several tries fit in the last third of its life. */
export function afterFailure(
  last: Setback | undefined,
  served: Term | undefined,
  retryAfter: number,
  now: number,
): Setback {
  const count = (last?.count ?? 0) + 1;
  const life = served ? lifeOf(served) : Infinity;
  const doubled = Math.min(FIRST_WAIT, life / 100) * 2 ** Math.min(count - 1, 32);
  // Once it has expired there is no such hurry, and an outage of days must not be met with a try every few seconds.
  const longest = served && now < served.notAfter ? Math.min(LONGEST_WAIT, life / 12) : LONGEST_WAIT;
  const wait = Math.max(SECOND, Math.min(doubled, longest), Math.min(retryAfter, LONGEST_RETRY_AFTER));
  return { count, at: now, wait: Math.ceil(wait) };
}

/** For a certificate that only its owner can renew. */
export function expiresSoon(term: Term, now: number): boolean {
  return term.notAfter - now < Math.min(LONGEST_NOTICE, lifeOf(term) / 3);
}

/** A Retry-After header is seconds or a date. Gives milliseconds, and 0 for anything else. */
export function retryAfterOf(header: string | undefined, now: number): number {
  const wait = /^\d+$/.test(header ?? '') ? Number(header) * SECOND : Date.parse(header ?? '') - now;
  return Math.max(0, wait || 0);
}
