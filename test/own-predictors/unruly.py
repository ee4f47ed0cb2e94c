"""A predictor that forecasts the sum of its values, and misbehaves in the way that the series is named for."""
import json
import os
import subprocess
import sys
import time

totals = {}
for line in sys.stdin:
    request = json.loads(line)
    series = request["series"]
    if request["reset"]:
        totals[series] = 0
    totals[series] += sum(value or 0 for value in request["values"])
    answer = {"protocol": 1, "id": request["id"], "forecast": [totals[series]] * request["steps"]}
    if "LOG" in os.environ:
        with open(os.environ["LOG"], "a") as log:
            log.write(line)
    way = sys.argv[1] if len(sys.argv) > 1 else series
    if way == "garbage":
        print("epoch 1 of 10")
    elif way == "silence":
        print("thinking", file=sys.stderr)
        time.sleep(600)
    elif way == "brood":
        subprocess.Popen(["sleep", "600"], env={**os.environ, "CHILD_OF": os.environ["LOG"]})
        time.sleep(600)
    elif way == "exit":
        print("x" * 100_000, file=sys.stderr)
        raise ValueError("\x1b[31mno model\x1b[0m")
    elif way == "endless":
        sys.stdout.write("9" * 5_000_000)
    elif way == "twice":
        print(json.dumps(answer))
    elif way == "environment":
        answer["note"] = " ".join(name for name in os.environ if name.startswith("EDGETIDE_")) or "clean"
    answer.update({
        "version": {"protocol": 2},
        "id": {"id": 0},
        "nan": {"forecast": [float("nan")]},
        "null": {"forecast": [None]},
        "short": {"forecast": []},
        "negative": {"forecast": [-4]},
        "error": {"error": "too little data"},
    }.get(way, {}))
    print(json.dumps(answer))
