import os
import signal

import pytest
from hypothesis import settings
from IPython.core.interactiveshell import InteractiveShell
from kernel_session import Session
from scripted_server import ScriptedServer
from traitlets.config import Config

import sk_magics as sk

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts background jobs with interrupts ignored


@pytest.fixture(autouse=True)
def isolated(request, tmp_path, monkeypatch):
    """No test sees the developer's keys or .env files, and only those marked `live` can start a real model."""
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "AZURE_OPENAI_", "SK_"))]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    if not request.node.get_closest_marker("live"):
        monkeypatch.setenv("SK_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "cache" / "hub"))
    sk.get_kernel.cache_clear()


@pytest.fixture
def server():
    server = ScriptedServer()
    yield server
    server.close()
    assert server.complaints == []


@pytest.fixture
def kernel(server):
    """The kernel that the magics use, on the scripted server."""
    kernel = sk.get_kernel()
    kernel.configure(model="test-model", base_url=server.url)
    return kernel


class Notebook:
    """Runs cells in a real IPython shell. `variables` is its namespace."""

    def __init__(self, ipython):
        self.ipython, self.variables = ipython, ipython.user_ns

    def run(self, source, cell_id=None):
        """The cell's value. Its error is raised."""
        result = self.ipython.run_cell(source, store_history=True, cell_id=cell_id)
        result.raise_error()
        return result.result


@pytest.fixture
def shell(kernel):
    notebook = Notebook(InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}})))
    notebook.run("%load_ext sk_magics")
    yield notebook
    notebook.run("%unload_ext sk_magics")
    notebook.ipython.restore_sys_module_state()
    InteractiveShell.clear_instance()


@pytest.fixture
def session(server):
    """A real ipykernel on the scripted server, with `kernel` and a prompt function `ask`."""
    session = Session(server.url)
    yield session
    session.close()
