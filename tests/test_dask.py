import os
import signal
import threading
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import sk_magics as sk


def test_a_cluster_loses_no_row_and_no_reply_when_a_worker_is_killed(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "workers-key")
    rows = pd.DataFrame({"input": [f"row {n}" for n in range(400)], "other": 0}, index=range(1000, 1400))
    ask = sk.Kernel("m", api_key="drivers-key").function("{{$input}}", name="ask")
    lazy = ask.map(dd.from_pandas(rows, npartitions=8), concurrency=4)
    assert server.requests == []
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(**options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster,
        Client(cluster) as client,
    ):
        victim, killed = next(iter(client.run(os.getpid).values())), threading.Event()
        server.say(
            *[server.default] * 230,
            lambda request: os.kill(victim, signal.SIGKILL) or killed.set() or server.default(request),
        )
        result = lazy.compute()
    assert killed.is_set()
    assert (list(result), list(result.index)) == ([f"echo: {each}" for each in rows.input], list(rows.index))
    assert len(server.requests) <= 404
    assert {each["authorization"] for each in server.headers} == {"Bearer workers-key"}
    assert list(Path("cache/journals").iterdir()) == []


def test_what_cannot_work_on_a_cluster_is_refused_at_once(kernel):
    rows, ask = dd.from_pandas(pd.DataFrame({"text": ["a"]}), npartitions=1), kernel.function("{{$input}}")
    with pytest.raises(sk.ArgumentError, match="no column has that name"):
        ask.map(rows)
    assert ask.map(rows.text).compute().tolist() == ["echo: a"]
    kernel.configure(token_limit=10)
    with pytest.raises(sk.LimitError, match="across Dask workers"):
        ask.map(rows.text)
