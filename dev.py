"""The project's commands. Each sets up what it needs in .venv, so it runs on a fresh clone with only Python.

python3 dev.py test                format, lint, layers, types, tests and tutorials, against the built package
python3 dev.py quickstart          the first tutorial, live on the embedded model
python3 dev.py record NOTEBOOK...  run tutorials on the embedded model, and save their outputs and recordings
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SCRIPTS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
QUICKSTART = Path("notebooks", "01_quickstart.ipynb")


def run(program: str, *arguments: str, **variables: str) -> None:
    environment = {**os.environ, "PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}", **variables}
    if status := subprocess.call([SCRIPTS / program, *arguments], cwd=ROOT, env=environment):
        sys.exit(status)


def install(*requirements: str) -> None:
    print("Installing into .venv. The first time takes a few minutes.", flush=True)
    if not shutil.which("pip", path=SCRIPTS):
        venv.create(SCRIPTS.parent, with_pip=True)
    run("python", "-m", "pip", "install", "--quiet", *requirements)


def test(*pytest_arguments: str) -> None:
    install(".[dev]")
    if not shutil.which("chromium"):
        run("playwright", "install", "chromium")
    run("ruff", "format", "--check", ".")
    run("ruff", "check", ".")
    run("lint-imports")
    run("mypy")
    run("pytest", "--nbval", *pytest_arguments, SK_RECORD="replay")


def quickstart() -> None:
    install(".[local]", "jupyterlab")
    print("Running the notebook. The first time, the model (3.4 GB) is downloaded and converted.", flush=True)
    run("python", __file__, "execute", str(QUICKSTART), SK_RECORD="off", SK_MODEL="local")
    print(f"\nTo open it in JupyterLab: {SCRIPTS.relative_to(ROOT) / 'jupyter'} lab {QUICKSTART}")


def record(*paths: str) -> None:
    install(".[dev]")
    for path in paths:
        run("python", __file__, "execute", path, path, SK_RECORD="record", SK_MODEL="local")


def execute(path: str, save_as: str = "") -> None:
    """Run a notebook in a real kernel, and print each cell with its output."""
    import nbformat
    from nbclient import NotebookClient

    def show(cell: nbformat.NotebookNode, **_: object) -> None:
        print("\n" + "\n".join(f">>> {line}" for line in cell.source.splitlines()))
        for output in cell.outputs:
            if text := output.get("text") or output.get("data", {}).get("text/plain"):
                print(text.rstrip(), flush=True)

    notebook, folder = nbformat.read(path, as_version=4), {"metadata": {"path": str(Path(path).parent)}}
    NotebookClient(
        notebook, on_cell_executed=show, resources=folder, record_timing=False, store_widget_state=False
    ).execute()
    if save_as:
        nbformat.write(notebook, save_as)


if __name__ == "__main__":
    commands = {"test": test, "quickstart": quickstart, "record": record, "execute": execute}
    if sys.argv[1:2] == [] or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*sys.argv[2:])
