export function sum(numbers: Iterable<number>): number {
  let total = 0;
  for (const number of numbers) total += number;
  return total;
}

/** Whole shares of `total`, by largest remainder. While there is enough, each weight above zero gets one first. */
export function apportion(total: number, weights: readonly number[]): number[] {
  const claims = weights.filter((weight) => weight > 0).length;
  if (claims === 0) return weights.map(() => 0);
  const firsts = weights.map((weight) => (weight > 0 && total >= claims ? 1 : 0));
  const beyond = weights.map((weight, at) => Math.max(weight - (firsts[at] ?? 0), 0));
  const rest = sum(beyond) > 0 && total <= sum(weights) ? beyond : weights;
  const [left, whole] = [total - sum(firsts), sum(rest)];
  const exact = rest.map((weight, at) => (firsts[at] ?? 0) + (left * weight) / whole);
  const spare = total - sum(exact.map(Math.floor));
  const raised = [...exact.entries()].sort(([, a], [, b]) => (b % 1) - (a % 1)).slice(0, spare);
  return exact.map((share, at) => Math.floor(share) + (raised.some(([place]) => place === at) ? 1 : 0));
}
