"""Run the same workloads for sk_magics and its peers, and print the figures, the ratios and the targets.

    python benchmarks/peers.py
    python benchmarks/peers.py --workloads call loop --clients sk_magics dspy

Each client gets an environment of its own, made with uv. Each figure is a median over fresh processes.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import mock_server
from workloads import LATENCY, RATE_LIMIT, ROWS, WORKLOADS

HERE = Path(__file__).resolve().parent
OURS, KERNEL, MAGICS = "sk_magics", "semantic_kernel", "jupyter_ai_magics"
PACKAGES = {
    OURS: ["--reinstall-package", OURS, str(HERE.parent)],
    KERNEL: ["semantic-kernel==1.45.*"],
    "agent_framework": ["agent-framework-core==1.26.*", "agent-framework-openai==1.18.*"],
    "langchain": ["langchain==1.7.*", "langchain-openai==1.8.*"],
    "dspy": ["dspy==3.5.*"],
    MAGICS: ["jupyter-ai-magics==2.31.*"],
}
QUIET = {  # no telemetry, and no downloads at start-up
    "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
    "AZURE_TELEMETRY_DISABLED": "true",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    "OTEL_SDK_DISABLED": "true",
}
LABELS = {
    "size": "Install without IPython, MB",
    "load": "%load_ext, s",
    "import": "Import, s",
    "first reply": "Import and first reply, s",
    "call": "CPU a call, ms",
    "map64": "Map at 64, rows/s",
    "map256": "Map at 256, rows/s",
    "row256": "CPU a row at 256, ms",
    "loop": "200-turn loop, s",
    "chunk": "CPU a chunk, µs",
    "hit": "Cache hit, ms",
    "limited": "Map under a rate limit, s",
    "lost": "Rows lost under it",
}
TARGETS = [  # the figure, the peer to beat (None for the best), and by how many times
    ("size", KERNEL, 5),
    ("load", MAGICS, 20),
    ("call", KERNEL, 1),
    ("map256", None, 1.25),
    ("map256", KERNEL, 2.5),
    ("loop", None, 4),
    ("chunk", None, 3),
    ("hit", "dspy", 2),
    ("limited", None, 2),
]
BEST_LIMITED = (ROWS / (1 - RATE_LIMIT.failures) - RATE_LIMIT.size) / RATE_LIMIT.rate + LATENCY
MAX_SECONDS = 180


def environment(folder, packages):
    """Make or update an environment with IPython and the packages, and return its Python."""
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, "ipython", *packages], check=True)
    return folder / ("Scripts" if os.name == "nt" else "bin") / "python"


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.suffix != ".pyc" and path.is_file()) / 1e6


def measure(python, client, workload, origin):
    """Run a workload in an empty home, where none of the user's keys, settings or caches can reach it."""
    with tempfile.TemporaryDirectory() as home:
        kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        variables = {**kept, **QUIET, **dict.fromkeys(("HOME", "USERPROFILE", "SK_CACHE_DIR"), home)}
        command = [python, HERE / "workloads.py", client, workload, origin]
        done = subprocess.run(command, cwd=home, env=variables, capture_output=True, text=True, timeout=MAX_SECONDS)
    if done.returncode:
        sys.exit(f"The workload {workload} failed for {client}:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def collect(options):
    """Each figure's median, by client."""
    pythons = {client: environment(options.folder / client, PACKAGES[client]) for client in options.clients}
    samples = defaultdict(lambda: defaultdict(list))
    if "size" in options.workloads:
        environment(bare := options.folder / "ipython", [])
        for client in pythons:
            samples["size"][client].append(megabytes(options.folder / client) - megabytes(bare))
    with mock_server.serving() as origin:
        for workload in (each for each in WORKLOADS if each in options.workloads):
            print(f"{workload}…", file=sys.stderr)
            able = [each for each in pythons if (each in (OURS, MAGICS) if workload == "load" else each != MAGICS)]
            for client in able * (1 if workload == "limited" else options.repeats):  # in turns, to share any drift
                for figure, value in measure(pythons[client], client, workload, origin).items():
                    samples[figure][client].append(value)
    return {figure: {name: statistics.median(each) for name, each in row.items()} for figure, row in samples.items()}


def lead(figures, figure, peer=None):
    """How many times better we are than a peer, or than the best. Under the rate limit, one that loses rows is out."""
    row = figures.get(figure, {})
    peers = [name for name in row if name != OURS and peer in (None, name)]
    peers = [name for name in peers if figure != "limited" or not figures["lost"][name]]
    if OURS not in row or not peers or figure == "lost":
        return None
    return min(row[OURS] / row[name] if figure.startswith("map") else row[name] / row[OURS] for name in peers)


def shown(value):
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def report(figures, clients):
    print(f"{'':28}", *(f"{name:>18}" for name in (*clients, "lead over the best")))
    for figure in (each for each in LABELS if each in figures):
        cells = (*map(figures[figure].get, clients), lead(figures, figure))
        print(f"{LABELS[figure]:28}", *(f"{shown(cell):>18}" for cell in cells))
    print()
    for figure, peer, wanted in TARGETS:
        if ratio := lead(figures, figure, peer):
            verdict = "holds " if ratio >= wanted else "MISSED"
            print(f"{verdict} {LABELS[figure]}: {shown(ratio)} times as good as {peer or 'the best'}, target {wanted}")
    if seconds := figures.get("limited", {}).get(OURS):
        verdict = "holds " if seconds <= 1.25 * BEST_LIMITED and not figures["lost"][OURS] else "MISSED"
        print(f"{verdict} {LABELS['limited']}: {seconds / BEST_LIMITED:.2f} times the best possible, target 1.25")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--workloads", nargs="+", choices=["size", *WORKLOADS], default=["size", *WORKLOADS])
    parser.add_argument("--clients", nargs="+", choices=PACKAGES, default=list(PACKAGES))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=HERE / ".venv", help="where the environments are kept")
    options = parser.parse_args()
    options.folder = options.folder.resolve()
    report(collect(options), options.clients)


if __name__ == "__main__":
    main()
