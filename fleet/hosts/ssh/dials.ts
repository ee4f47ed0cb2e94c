/*
 * When an SSH server may be dialled. `ufw limit ssh` refuses an address's sixth connection in 30 s, and counts the
 * refused ones too, so whoever keeps dialling stays locked out. The owner's own `ssh` often comes from the same address.
 * Times are monotonic milliseconds.
 */

// The firewall's 30 s, and a margin for a packet's travel.
const WINDOW_MS = 31_000;
const MOST_DIALS = 5;
// This leaves two for the owner, which is what `host add` needs.
const MOST_UNASKED_DIALS = 3;
const FIRST_WAITS_MS = [0, 2000, 10_000];
/** At this pace a window holds two dials, too few to keep a lock-out going. */
export const STEADY_WAIT_MS = 16_000;
// Two orchestrators behind one address could keep a lock-out going between them, unless each is silent now and then.
const LONG_WAIT_MS = 35_000;
const FAILURES_PER_LONG_WAIT = 8;

export interface Dial {
  time: number;
  /** It is for `host add`, whose user has just logged in too, so it counts twice. */
  isAsked: boolean;
}

/** The dials that still count against the server's limit. */
export function recentDials(dials: readonly Dial[], now: number): Dial[] {
  return dials.filter(({ time }) => now - time < WINDOW_MS);
}

export function mayDial(dials: readonly Dial[], isAsked: boolean, now: number): boolean {
  const all = recentDials([...dials, { time: now, isAsked }], now);
  const unasked = all.filter((dial) => !dial.isAsked).length;
  return unasked <= MOST_UNASKED_DIALS && unasked + 2 * (all.length - unasked) <= MOST_DIALS;
}

/** How long to wait after so many failed logins in a row. */
export function waitAfterFailures(failures: number): number {
  if (failures > 0 && failures % FAILURES_PER_LONG_WAIT === 0) return LONG_WAIT_MS;
  return FIRST_WAITS_MS[failures] ?? STEADY_WAIT_MS;
}
