import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { readTrace } from '../../evaluation/backtest/trace.ts';
import { forecastAfter } from '../../lib/forecast/series.ts';
import { assertNear, sarima } from './helpers.ts';
import reference from './reference/statsmodels.json' with { type: 'json' };

for (const { order, seasonal, forecasts } of reference.cases) {
  const predictor = sarima(order, seasonal);
  test(`${predictor.label} is within 1% of statsmodels one step ahead`, async () => {
    for (const [name, expected] of Object.entries(forecasts)) {
      const { rows } = await readTrace(join(import.meta.dirname, 'reference', `${name}.csv`));
      const record = rows.map(({ demand }) => demand);
      const forecast = await forecastAfter(predictor, record, 1);
      assert.equal(forecast.note, undefined);
      assertNear(forecast.values[0], expected, 0.01);
    }
  });
}
