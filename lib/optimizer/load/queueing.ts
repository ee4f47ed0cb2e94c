// A slot works on one request at a time. Times here are in units of one request's work.

// In standard deviations of the answers that may come in the time.
const CAUTION = 0.4;

/** Returns the fewest slots with which the last of so many requests is likely to have begun within `time`. */
export function slotsForBacklog(requests: number, time: number): number {
  for (let slots = Math.ceil(requests / (1 + time)); ; slots++) {
    const answers = slots * time;
    if (requests - slots <= Math.max(answers - CAUTION * Math.sqrt(answers), 0)) return slots;
  }
}

/**
 * Returns the fewest slots with which at most `share` of random arrivals wait longer than `time`, by Erlang's C formula.
 * `load` is how many slots the arrivals keep busy.
 */
export function slotsForArrivals(load: number, time: number, share: number): number {
  if (load <= 0) return 0;
  // The recursion forgets its start within a few standard deviations, so a large load need not begin at one.
  const first = Math.max(Math.floor(load - 10 * Math.sqrt(load)), 0) + 1;
  for (let slots = first, blocked = 1; ; slots++) {
    blocked = (load * blocked) / (slots + load * blocked);
    const waiting = blocked / (1 - (load / slots) * (1 - blocked));
    if (slots > load && waiting * Math.exp((load - slots) * time) <= share) return slots;
  }
}
