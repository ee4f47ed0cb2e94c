"""Writes the synthetic series and statsmodels' one-step forecasts beside this file.

    pip install statsmodels && python make_reference.py && npm run format
"""

import json
import warnings
from pathlib import Path

import numpy as np
import statsmodels
from statsmodels.tsa.statespace.sarimax import SARIMAX

SEASON = 12
LENGTH = 240
NONE = (0, 0, 0)
# Fixed before any comparison was run. Do not drop an order because it disagrees.
ORDERS = [
    ((0, 0, 0), NONE), ((0, 1, 0), NONE), ((0, 1, 0), (0, 1, 0)), ((0, 0, 0), (0, 1, 0)),
    ((1, 0, 0), NONE), ((0, 0, 1), NONE), ((2, 0, 1), NONE), ((1, 1, 0), NONE),
    ((0, 1, 1), NONE), ((1, 1, 1), NONE), ((2, 1, 2), NONE), ((0, 2, 2), NONE),
    ((0, 1, 1), (0, 1, 1)), ((1, 0, 0), (0, 1, 0)), ((1, 0, 0), (1, 0, 0)), ((1, 1, 0), (1, 1, 0)),
    ((1, 0, 1), (0, 1, 1)), ((1, 1, 1), (1, 1, 1)), ((2, 0, 0), (2, 1, 0)), ((1, 0, 1), (1, 0, 1)),
]


def make_series():
    random = np.random.RandomState(7)
    wave = np.sin(2 * np.pi * np.arange(LENGTH) / SEASON)
    noise = np.zeros(LENGTH)
    for t in range(1, LENGTH):
        noise[t] = 0.6 * noise[t - 1] + random.normal(0, 15)
    level = 60 + np.cumsum(random.normal(0, 1.5, LENGTH))
    return {
        "smooth": np.round(300 + 80 * wave + noise),
        "noisy": random.poisson(np.maximum(5, level * (1 + 0.4 * wave))),
    }


def forecast(values, order, seasonal):
    trend = "c" if order[1] == 0 and seasonal[1] == 0 else "n"
    model = SARIMAX(np.asarray(values, float), order=order, seasonal_order=seasonal, trend=trend)
    return float(model.fit(disp=False, maxiter=500).forecast(1)[0])


def main():
    warnings.simplefilter("ignore")
    folder = Path(__file__).parent
    series = make_series()
    for name, values in series.items():
        (folder / f"{name}.csv").write_text("requests\n" + "".join(f"{int(v)}\n" for v in values))
    cases = []
    for order, seasonal in ORDERS:
        seasonal = (*seasonal, 0 if seasonal == NONE else SEASON)
        cases.append({
            "order": ",".join(map(str, order)),
            "seasonal": ",".join(map(str, seasonal)),
            "forecasts": {name: round(forecast(values, order, seasonal), 4) for name, values in series.items()},
        })
    reference = {"statsmodels": statsmodels.__version__, "cases": cases}
    (folder / "statsmodels.json").write_text(json.dumps(reference, indent=2) + "\n")


if __name__ == "__main__":
    main()
