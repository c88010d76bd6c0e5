"""How often a plan gives the right result.

    python benchmarks/planning.py [FOLDER ...] [--method json] [--model local]

A folder holds `functions.py`, which is registered whole, and `asks.json`. An ask has its `inputs`, and either the
`expected` result or `no_plan`. With no folder, those in `planning_cases` are run.
"""

import argparse
import datetime
import importlib.util
import json
import math
import statistics
import time
from pathlib import Path

import sk_magics as sk

CASES = Path(__file__).parent / "planning_cases"


def module_at(path):
    spec = importlib.util.spec_from_file_location("functions", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def as_input(value):
    match value:
        case {"frame": columns}:
            import pandas

            return pandas.DataFrame(columns)
        case {"date": text}:
            return datetime.date.fromisoformat(text)
    return value


def same(value, expected):
    if isinstance(value, int | float) and isinstance(expected, int | float):
        return math.isclose(value, expected)
    return (value.isoformat() if isinstance(value, datetime.date) else value) == expected


def attempt(kernel, case, method):
    """Whether the ask came out right, and what was planned."""
    inputs = {name: as_input(value) for name, value in case["inputs"].items()}
    try:
        plan = kernel.plan(case["ask"], method=method, inputs=inputs)
    except sk.PlanError as error:
        return case.get("no_plan", False), f"no plan: {error}"
    calls = "; ".join(f"{step.id} = {step.call}" for step in plan.steps)
    try:
        return "expected" in case and same(plan.run().value, case["expected"]), calls
    except sk.PlanError as error:
        return False, f"{calls}: {error}"


def measure(folder, options):
    kernel = sk.Kernel(model=options.model, base_url=options.base_url)
    kernel.record(options.record)
    kernel.add(module_at(folder / "functions.py"))
    right, seconds = 0, []
    for case in json.loads((folder / "asks.json").read_text(encoding="utf-8-sig")):
        started = time.perf_counter()
        is_right, planned = attempt(kernel, case, options.method)
        seconds.append(time.perf_counter() - started)
        right += is_right
        if not is_right:
            print(f"  {case['ask']}\n    {planned[:300]}", flush=True)
    print(f"{folder.name}: {right} of {len(seconds)} right, median {statistics.median(seconds):.1f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, default=sorted(CASES.iterdir()))
    parser.add_argument("--method", choices=["guided", "json"])
    parser.add_argument("--model", default="local")
    parser.add_argument("--base-url")
    parser.add_argument("--record", type=Path, help="a recording, so that only new requests reach the model")
    options = parser.parse_args()
    for folder in options.folders:
        measure(folder, options)


if __name__ == "__main__":
    main()
