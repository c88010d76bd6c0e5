"""How often a model makes the right call, on cases in the Berkeley Function Calling Leaderboard's format.

    python benchmarks/tool_calls.py FOLDER [--model local]

FOLDER holds NAME.jsonl files of questions. NAME-answers.jsonl gives the right calls; without one, the right thing
is to call nothing.
"""

import argparse
import json
import re
import statistics
import time
from pathlib import Path
from typing import Any

import sk_magics as sk
from sk_magics.base import bridge

JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array"}


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]


def json_schema(schema: Any) -> Any:
    """The leaderboard writes types with Python's names."""
    if not isinstance(schema, dict):
        return schema
    converted = {key: json_schema(value) for key, value in schema.items()}
    if isinstance(kind := converted.get("type"), str):
        converted["type"] = JSON_TYPES.get(kind, kind)
        if kind == "any":
            del converted["type"]
    return converted


def tool_name(name: str) -> str:
    return name.replace(".", "-")


def same(value: Any, wanted: Any) -> bool:
    """Text is compared ignoring case, blanks and punctuation. A dict lists the accepted values of each key."""
    if isinstance(wanted, dict):
        return (
            isinstance(value, dict)
            and value.keys() <= wanted.keys()
            and all(any(same(value.get(key, ""), each) for each in accepted) for key, accepted in wanted.items())
        )
    if isinstance(wanted, list):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(same, value, wanted))
    if isinstance(wanted, str) and isinstance(value, str):
        return re.sub(r"[\W_]", "", value).casefold() == re.sub(r"[\W_]", "", wanted).casefold()
    return bool(value == wanted)


def calls_made(kernel: sk.Kernel, case: dict[str, Any]) -> list[dict[str, Any]]:
    tools = [
        {"type": "function", "function": {**json_schema(function), "name": tool_name(function["name"])}}
        for function in case["function"]
    ]
    reply = bridge.block(kernel.gateway.complete({"messages": case["question"][0], "tools": tools}))
    return [{call["function"]["name"]: json.loads(call["function"]["arguments"])} for call in reply.calls]


def measure(kernel: sk.Kernel, path: Path, part: slice) -> None:
    answers = path.with_stem(f"{path.stem}-answers")
    truths = {row["id"]: row["ground_truth"] for row in read_lines(answers)} if answers.exists() else None
    right, seconds = 0, []
    for case in read_lines(path)[part]:
        truth = [] if truths is None else truths[case["id"]]
        wanted = [{tool_name(name): [arguments]} for call in truth for name, arguments in call.items()]
        started = time.perf_counter()
        try:
            made: object = calls_made(kernel, case)
        except sk.SkError as error:
            made = error
        seconds.append(time.perf_counter() - started)
        if same(made, wanted):
            right += 1
        else:
            print(f"  {case['id']}: made {made}, wanted {truth}", flush=True)
    if seconds:
        print(f"{path.stem}: {right} of {len(seconds)} right, median {statistics.median(seconds):.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="local")
    parser.add_argument("--base-url")
    parser.add_argument("--max-tokens", type=int, default=256)
    parser.add_argument("--start", type=int, help="the first case to run in each file, from 0")
    parser.add_argument("--stop", type=int, help="the case to stop before")
    options = parser.parse_args()
    paths = sorted(path for path in options.folder.glob("*.jsonl") if not path.stem.endswith("-answers"))
    if not paths:
        parser.error(f"{options.folder} holds no .jsonl files of questions")
    kernel = sk.Kernel(model=options.model, base_url=options.base_url, max_tokens=options.max_tokens)
    for path in paths:
        measure(kernel, path, slice(options.start, options.stop))


if __name__ == "__main__":
    main()
