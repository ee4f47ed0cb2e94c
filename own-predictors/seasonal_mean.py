"""Forecasts the mean of the same interval in the last three seasons. Usage: seasonal_mean.py [SEASON]"""
import json
import sys
from collections import deque

SEASON = int(sys.argv[1]) if len(sys.argv) > 1 else 10
histories = {}

for line in sys.stdin:
    request = json.loads(line)
    for ended in request["forget"]:
        histories.pop(ended, None)
    if request["reset"]:
        histories[request["series"]] = deque(maxlen=3 * SEASON)
    histories[request["series"]].extend(request["values"])
    past = list(histories[request["series"]])
    last = next((value for value in reversed(past) if value is not None), 0)  # None is a gap
    alike = [[v for v in past[step % SEASON - SEASON::-SEASON] if v is not None] for step in range(request["steps"])]
    forecast = [sum(values) / len(values) if values else last for values in alike]
    print(json.dumps({"protocol": 1, "id": request["id"], "forecast": forecast, "training": len(past) < SEASON}), flush=True)
