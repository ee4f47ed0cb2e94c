// SARIMA's forecasts, one step ahead, beside those of statsmodels 0.15.0 (SARIMAX, with trend='c' only when d = D =
// 0). There are 20 orders, 16 of them with AR or MA terms, on two synthetic series of 240 points. reference/ holds
// the orders, series and values, and the script that made them. The largest difference is for (1,0,1)(1,0,1)12.
//
// The figures for real demand in docs/internals/benchmarks.md come from the same 16 orders, on 240-point windows at
// 30% and 70% of each of six traces: NASA-HTTP, ClarkNet-HTTP, New York taxi rides, Twitter mentions and two Azure
// Functions. These orders differ by more than 1%, in so many of the 12 windows:
// - (1,0,1)(1,0,1)12 in 6, by up to 9.8%
// - (2,0,1) in 2, by up to 30%
// - (1,0,1)(0,1,1)12 in 2, by up to 7.2%
// - (1,0,0)(0,1,0)12 in 2, by up to 3.8%
// - (2,1,2) in 2, by up to 2.3%
// - (0,1,1)(0,1,1)12 in 2, by up to 1.3%
// - (0,2,2) in 1, by 1.8%
// - (1,0,0) in 1, by 1.4%
// - (1,1,1)(1,1,1)12 in 1, by 1.1%
//
// Ten of those windows are on the taxi trace, whose values are in the tens of thousands. When statsmodels is given
// that trace in thousands, one of the ten remains.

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
