"""Writes holt-winters.json: statsmodels' one-step forecasts, from the start that the example package takes."""
import json

import statsmodels
from statsmodels.tsa.holtwinters import ExponentialSmoothing

SETTINGS = {"season": 4, "alpha": 0.5, "beta": 0.2, "gamma": 0.3}
DEMAND = [30, 52, 81, 40, 36, 61, 85, 49, 41, 63, 99, 50, 52, 70, 104, 61, 55, 82, 110, 69]

first, rest = DEMAND[: SETTINGS["season"]], DEMAND[SETTINGS["season"] :]
fit = ExponentialSmoothing(
    rest, trend="add", seasonal="add", seasonal_periods=SETTINGS["season"], initialization_method="known",
    initial_level=first[0], initial_trend=0, initial_seasonal=[value - first[0] for value in first],
).fit(SETTINGS["alpha"], SETTINGS["beta"], SETTINGS["gamma"], optimized=False)
forecasts = [round(float(value), 6) for value in [*fit.fittedvalues, *fit.forecast(1)]]
with open("holt-winters.json", "w") as file:
    json.dump({"statsmodels": statsmodels.__version__, "settings": SETTINGS, "demand": DEMAND, "forecasts": forecasts}, file)
