import type { Room } from '../lib/optimizer/host-room.ts';

/** How one release of a service has been failing on one host. Times are monotonic milliseconds. */
export interface BackOff {
  failedStarts: number;
  earlyDeaths: number;
  until: number;
}

export const NO_BACK_OFF: BackOff = { failedStarts: 0, earlyDeaths: 0, until: 0 };

const FIRST_WAIT_MS = 1000;
const LONGEST_WAIT_MS = 60_000;
const EARLY_DEATH_MS = 10_000;
// A lost instance is replaced at once. Only a run of short lives is a crash loop.
const EARLY_DEATHS_FORGIVEN = 5;

function waitAfter(failures: number): number {
  return failures < 1 ? 0 : Math.min(FIRST_WAIT_MS * 2 ** (failures - 1), LONGEST_WAIT_MS);
}

/** `lived` is how long the instance had been ready, or undefined if it never was. */
export function afterFailure(state: BackOff, lived: number | undefined, now: number): BackOff {
  // Ten instances that were started together and fail together are one failure.
  if (now < state.until) return state;
  if (lived === undefined) {
    const failedStarts = state.failedStarts + 1;
    return { ...state, failedStarts, until: now + waitAfter(failedStarts) };
  }
  const earlyDeaths = lived < EARLY_DEATH_MS ? state.earlyDeaths + 1 : 0;
  return { ...state, earlyDeaths, until: now + waitAfter(earlyDeaths - EARLY_DEATHS_FORGIVEN) };
}

export function afterSuccess(state: BackOff): BackOff {
  return state.failedStarts > 0 ? { ...state, failedStarts: 0, until: 0 } : state;
}

/** After a failed start a host waits, and then tries a single instance before it takes more. */
export function roomAfterFailures(state: BackOff, starting: number, now: number): Room {
  if (now < state.until) return { room: 0, limit: 'is waiting after a failure' };
  return { room: state.failedStarts > 0 ? 1 - starting : Infinity, limit: 'is trying again after a failure' };
}
