import { shuffle } from 'simple-statistics';

export interface Slot<Case> {
  case: Case;
  /** From 1; 0 is a warm-up. */
  repetition: number;
}

/** The same numbers for one seed on any machine: a Weyl sequence, scrambled as in MurmurHash3's last step. */
function randomFrom(seed: number): () => number {
  let state = seed;
  return () => {
    state = (state + 0x9e37_79b9) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x85eb_ca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2_ae35);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  };
}

/** Every case once in each repetition, in a new order each time, so that drift in the fleet favours none. */
export function interleave<Case>(
  cases: readonly Case[],
  { warmUp, repetitions }: { warmUp: number; repetitions: number },
  seed: number,
): Slot<Case>[] {
  const random = randomFrom(seed);
  return Array.from({ length: warmUp + repetitions }, (_, round) =>
    shuffle([...cases], random).map((each) => ({ case: each, repetition: Math.max(round - warmUp + 1, 0) })),
  ).flat();
}

/** In milliseconds. A case is expected to take as long as it last did, or else as long as the others do on average. */
export function timeLeft<Case>(slots: readonly Slot<Case>[], took: ReadonlyMap<Case, number>, guess: number): number {
  const usual = took.size > 0 ? [...took.values()].reduce((sum, ms) => sum + ms) / took.size : guess;
  return slots.reduce((sum, slot) => sum + (took.get(slot.case) ?? usual), 0);
}
