const MAX_COEFFICIENT = 1 - 1e-9;
/** Each round keeps two thirds of the range, so this many leave about 1e-8. */
const SEARCH_ROUNDS = 48;

/**
 * Forecasts a first-order autoregression fitted by exact likelihood.
 * `arima` is off by a few percent for this one model, and a single coefficient is easy to search for.
 */
export function forecastAr1(series: number[], hasMean: boolean, steps: number): number[] {
  let low = -MAX_COEFFICIENT;
  let high = MAX_COEFFICIENT;
  for (let round = 0; round < SEARCH_ROUNDS; round++) {
    const third = (high - low) / 3;
    if (evaluate(series, hasMean, low + third).cost < evaluate(series, hasMean, high - third).cost) high -= third;
    else low += third;
  }
  const coefficient = (low + high) / 2;
  const { mean } = evaluate(series, hasMean, coefficient);
  const lastOffset = (series.at(-1) ?? mean) - mean;
  return Array.from({ length: steps }, (_, step) => mean + coefficient ** (step + 1) * lastOffset);
}

/** The best mean for a coefficient, and -2 log likelihood there, up to a constant. */
function evaluate(series: number[], hasMean: boolean, coefficient: number): { mean: number; cost: number } {
  const first = series[0] ?? 0;
  // The first sample has no predecessor, so it varies more than the rest and counts for less.
  const firstWeight = 1 - coefficient ** 2;
  const pull = 1 - coefficient;
  const rest = series.slice(1).map((value, index) => value - coefficient * (series[index] as number));
  const total = rest.reduce((sum, value) => sum + value, 0);
  const mean = hasMean ? (firstWeight * first + pull * total) / (firstWeight + rest.length * pull ** 2) : 0;
  const squares = rest.reduce((sum, value) => sum + (value - pull * mean) ** 2, firstWeight * (first - mean) ** 2);
  return { mean, cost: series.length * Math.log(squares) - Math.log(firstWeight) };
}
