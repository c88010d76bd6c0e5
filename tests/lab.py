"""Real JupyterLab on loopback, driven through headless Chromium."""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import time

import nbformat
from playwright.sync_api import expect, sync_playwright

SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
}


@contextlib.contextmanager
def chromium():
    """The system's Chromium, or else Playwright's own."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        expect.set_options(timeout=20_000)
        yield browser
        browser.close()


class Lab:
    """A server in `folder`, with settings of its own, and one page on it."""

    def __init__(self, folder, browser, **page_options):
        self.folder, self._token = folder, secrets.token_hex()
        for name, values in SETTINGS.items():
            path = folder / f".jupyter/lab/user-settings/{name}.jupyterlab-settings"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(values))
        homes = dict.fromkeys(("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"), f"{folder}/.jupyter")
        options = [
            "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser",
            "--LabApp.extension_manager=readonly", "--ServerApp.jpserver_extensions=jupyter_lsp=False",
        ]  # fmt: skip
        with (folder / "lab.log").open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "jupyterlab", *options],
                cwd=folder, env={**os.environ, **homes, "JUPYTER_TOKEN": self._token}, stdout=log, stderr=log,
            )  # fmt: skip
        self.page = browser.new_page(**{"viewport": {"width": 1200, "height": 1400}, **page_options})
        self.script_errors, self.requests = [], []
        self.page.on(
            "pageerror", lambda error: "blob:" in (error.stack or "") and self.script_errors.append(error.stack)
        )
        self.page.on("request", lambda request: self.requests.append(request.url))

    def start(self):
        while not (found := [each for each in self.folder.glob(".jupyter/jpserver-*.json") if each.stat().st_size]):
            assert self._process.poll() is None, (self.folder / "lab.log").read_text()
            time.sleep(0.1)
        self.url = json.loads(found[0].read_text())["url"]
        self.page.goto(f"{self.url}lab?token={self._token}")
        self.page.wait_for_selector(".jp-Launcher", timeout=90_000)
        self.page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")

    def stop(self):
        self.page.close()
        self._process.terminate()
        self._process.wait(30)

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, given]) => { await jupyterapp.commands.execute(name, given) }", [name, arguments]
        )

    def create(self, name, *sources):
        """Open a new notebook of these cells."""
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, self.folder / name)
        self.open(name)

    def open(self, name):
        self.name = name
        self.command("docmanager:open", path=name)
        self.page.wait_for_function("jupyterapp.shell.currentWidget.sessionContext?.session?.kernel?.status === 'idle'")

    def close(self):
        """Close the notebook unsaved, and end its kernel."""
        self.page.evaluate("""async () => {
            const notebook = jupyterapp.shell.currentWidget;
            await notebook.sessionContext.shutdown();
            notebook.dispose();
        }""")

    def run(self, *cells, wait=True):
        """Run cells by their places, and return the last."""
        for at in cells:
            self.page.evaluate(
                """async ([at, wait]) => {
                    jupyterapp.shell.currentWidget.content.activeCellIndex = at;
                    const ran = jupyterapp.commands.execute("notebook:run-cell");
                    if (wait) await ran;
                }""",
                [at, wait],
            )
        return self.cell(cells[-1])

    def cell(self, at):
        return self.page.locator(".jp-Notebook:visible .jp-CodeCell").nth(at).locator(".jp-OutputArea")

    def save(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        return nbformat.read(self.folder / self.name, as_version=4)
