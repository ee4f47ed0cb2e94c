import { definePredictor } from '@edgetide/node-red-edgetide/predictor';

export default (RED) =>
  definePredictor(RED, {
    type: 'holt-winters',
    help: 'Additive Holt-Winters: a level, a trend and a season. The higher a weight, the sooner it follows a change.',
    settings: {
      season: { label: 'Season', value: 10, min: 2, max: 20_160, whole: true, unit: 'intervals' },
      alpha: { label: 'Alpha', value: 0.3, min: 0, max: 1, unit: 'weight for the level' },
      beta: { label: 'Beta', value: 0.05, min: 0, max: 1, unit: 'weight for the trend' },
      gamma: { label: 'Gamma', value: 0.3, min: 0, max: 1, unit: 'weight for the season' },
    },
    season: ({ season }) => season,
    history: ({ season }) => Math.min(20 * season, 100_000),
    // The first value is the level. Once a season has been seen, `offsets` begins with the next interval's.
    start: () => ({ level: 0, trend: 0, offsets: [] }),
    observe({ level, trend, offsets }, value, { season, alpha, beta, gamma }) {
      if (offsets.length === 0) return { level: value, trend, offsets: [0] };
      if (offsets.length < season) return { level, trend, offsets: [...offsets, value - level] };
      const error = value - (level + trend + offsets[0]);
      offsets.push(offsets.shift() + gamma * error);
      return { level: level + trend + alpha * error, trend: trend + alpha * beta * error, offsets };
    },
    forecast({ level, trend, offsets }, steps, { season }) {
      const training = offsets.length < season;
      const ahead = (_, step) => level + (step + 1) * trend + (offsets.at(training ? -1 : step % season) ?? 0);
      return { forecast: Array.from({ length: steps }, ahead), training };
    },
  });
