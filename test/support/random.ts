/** Numbers between 0 and 1, the same for one seed every time. */
export function seeded(seed: number): () => number {
  let state = seed;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

export function poisson(mean: number, random: () => number): number {
  let count = 0;
  const gap = (): number => -Math.log(random());
  for (let time = gap(); time < mean; time += gap()) count += 1;
  return count;
}
