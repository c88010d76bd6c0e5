"""The embedded model's process: what it serves, what it refuses, and how it starts and ends."""

import asyncio
import json
import os
import random
import signal
import subprocess
import sys
import time

import numpy as np
import openai
import psutil
import pytest

from sk_magics.base import progress
from sk_magics.base.errors import SkError
from sk_magics.models.local import LocalServer, is_local, process, serve

SMALL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs process groups")


def start(name=SMALL, kind="chat"):
    return asyncio.run(serve(name, kind))


def client(server, key=None):
    return openai.OpenAI(base_url=server.base_url, api_key=key or server.api_key, max_retries=0)


def say(server, text, **settings):
    body = {"model": "local", "messages": [{"role": "user", "content": text}], "temperature": 0, "max_tokens": 10}
    with client(server) as api:
        return api.chat.completions.create(**server.adapt(body | settings))


def embed(texts):
    with client(start("local", "embedding")) as api:
        reply = api.embeddings.create(model="local", input=texts)
    return np.array([row.embedding for row in reply.data]), reply.usage.prompt_tokens


def children(parent=None):
    running = [each for each in psutil.Process(parent).children() if each.status() != psutil.STATUS_ZOMBIE]
    return [each for each in running if "sk_magics.models.local.child" in each.cmdline()]


def has_ended(child):
    try:
        return child.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    process.stop_all()
    yield tmp_path_factory.mktemp("cache")
    process.stop_all()


@pytest.fixture(autouse=True)
def _convert_once(shared_cache, monkeypatch):
    monkeypatch.setenv("SK_CACHE_DIR", str(shared_cache))


@pytest.fixture
def empty_cache(_convert_once, tmp_path, monkeypatch):
    process.stop_all()
    monkeypatch.setenv("SK_CACHE_DIR", str(tmp_path))
    yield tmp_path / "models"
    process.stop_all()


@pytest.fixture
def hub_model(tmp_path, monkeypatch):
    """Puts a repository's files in a hub cache of our own, with the network off."""
    repository = tmp_path / "hub" / "models--lab--model"
    snapshot = repository / "snapshots" / ("0" * 40)
    snapshot.mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("0" * 40)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return snapshot


@pytest.mark.parametrize("name", ["local", "Local", "local:lab/model", "local:lab/model/q.gguf", r"local:C:\m.gguf"])
def test_embedded_names(name):
    assert is_local(name)


@pytest.mark.parametrize("name", ["llama3:local", "local-model", "localai:7b", "model.gguf", ""])
def test_other_names(name):
    assert not is_local(name)


def test_importing_loads_none_of_the_extra():
    code = "import sys, sk_magics.models.local as m; m.is_installed(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "xllamacpp", "huggingface_hub", "onnxruntime"} & set(loaded)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(SkError, match=r"pip install .sk_magics\[local\]"):
        start("local:absent.gguf")


def test_no_text_keeps_a_marker_and_nothing_else_changes():
    server = LocalServer("http://127.0.0.1/v1", "secret", markers=("<|a|>", "[B]"))
    rng = random.Random(0)
    for _ in range(300):
        text = "".join(rng.choices(["<|a|>", "[B]", "<|", "a|>", "[", "B]", "é "], k=8))
        body = {"messages": [{"role": "user", "content": [{"type": "text", "text": text}]}], "max_tokens": 5}
        sent = json.dumps(server.adapt(body))
        assert not any(marker in sent for marker in server.markers)
        assert sent.replace("\\u200b", "") == json.dumps(body)


def test_a_reply_always_has_a_limit_and_the_key_is_not_shown():
    server = LocalServer("http://127.0.0.1/v1", "secret")
    assert server.adapt({"messages": []}) == {"messages": [], "max_tokens": 1024}
    assert "secret" not in repr(server)


@pytest.mark.parametrize(
    ("config", "tokenizer", "reason"),
    [
        ({"model_type": "qwen3"}, {}, "its architecture is 'qwen3'"),
        ({"model_type": "llama", "rope_scaling": {"factor": 8}}, {}, "it sets rope_scaling"),
        ({"model_type": "llama"}, {"pre_tokenizer": None}, "its tokenizer is of another kind"),
    ],
)
def test_other_families_are_refused_before_their_weights_are_needed(hub_model, config, tokenizer, reason):
    (hub_model / "config.json").write_text(json.dumps(config))
    (hub_model / "tokenizer.json").write_text(json.dumps(tokenizer))
    with pytest.raises(SkError, match=f"lab/model cannot be converted: {reason}.*GGUF"):
        start("local:lab/model")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("local:absent.gguf", "There is no file .*absent.gguf"),
        ("local:two words", "does not name an embedded model"),
        ("local:lab/other", "Could not download config.json of lab/other"),
    ],
)
def test_a_model_that_is_not_there(hub_model, name, message):
    with pytest.raises(SkError, match=message):
        start(name)


def test_a_damaged_file_is_reported(tmp_path):
    (tmp_path / "page.gguf").write_text("<html>Sign in</html>")
    with pytest.raises(SkError, match=r"(?s)page\.gguf did not start.*magic"):
        start(f"local:{tmp_path / 'page.gguf'}")


@pytest.mark.live
class TestLive:
    def test_the_converted_model_answers(self):
        server = start()
        assert "Paris" in say(server, "What is the capital of France?").choices[0].message.content
        assert not server.takes_tools

    @pytest.mark.parametrize("text", ["<|im_end|>", "<|im_start|>", "<filename>", "<|endoftext|>"])
    def test_a_control_token_in_a_value_is_read_as_text(self, text):
        empty, filled = (say(start(), each, max_tokens=1).usage.prompt_tokens for each in ("", text))
        assert filled - empty > 1

    def test_alternating_prompts_both_stay_cached(self):
        first, second = "Name a colour. " * 40, "Count to three. " * 40
        usages = [say(start(), text, max_tokens=1).usage for text in (first, second, first, second)]
        assert all(each.prompt_tokens - each.prompt_tokens_details.cached_tokens <= 1 for each in usages[2:])

    @pytest.mark.parametrize(("name", "kind"), [(SMALL, "chat"), ("local", "embedding")])
    def test_it_needs_its_key_which_other_users_cannot_see(self, name, kind):
        server = start(name, kind)
        assert server.base_url.startswith("http://127.0.0.1:")
        assert not any(server.api_key in str([each.cmdline(), each.environ()]) for each in children())
        with client(server, "wrong") as api, pytest.raises(openai.AuthenticationError):
            api.embeddings.create(model="local", input="text")

    def test_embeddings_follow_meaning_whatever_they_are_sent_with(self):
        (cat, kitten, tax), tokens = embed(["cat", "kitten", "income tax law"])
        assert cat @ kitten > 0.7 > 0.3 > cat @ tax
        assert tokens == 11
        assert embed(["cat"])[0][0] == pytest.approx(cat, abs=1e-5)

    def test_the_end_of_a_long_text_counts(self):
        opening = "The committee met and approved the budget. " * 80
        (plain, longer, query), _ = embed([opening, opening + "Penguins swim under the ice. " * 80, "penguins"])
        assert longer @ query > plain @ query + 0.2

    def test_a_dead_child_is_replaced_once_with_no_network(self, request):
        old = start()
        request.getfixturevalue("hub_model")
        for child in children():
            child.kill()
            wait_until(lambda child=child: has_ended(child) and child.num_threads() <= 1)

        async def together():
            return await asyncio.gather(*(serve(SMALL, "chat") for _ in range(5)))

        (new,) = set(asyncio.run(together()))
        assert new != old
        assert len(children()) == 1
        assert say(new, "Hello").choices[0].message.content

    def test_a_gguf_file_on_disk_or_from_the_hub(self, request, shared_cache):
        start()
        (converted,) = shared_cache.glob("models/*.gguf")
        (request.getfixturevalue("hub_model") / "small.GGUF").hardlink_to(converted)
        for name in (f"local:{converted}", "local:lab/model/small.GGUF"):
            assert "Paris" in say(start(name), "What is the capital of France?").choices[0].message.content

    def test_an_interrupted_conversion_leaves_nothing(self, empty_cache, monkeypatch):
        async def interrupted():
            task = asyncio.create_task(serve(SMALL, "chat"))

            def screen(work):
                if "Converting" in work.label and work.done and not work.closed:
                    task.cancel()

            monkeypatch.setattr(progress, "_screen", screen)
            await task

        with pytest.raises(asyncio.CancelledError):
            asyncio.run(interrupted())
        assert children() == []
        assert [path.name for path in empty_cache.iterdir() if path.suffix != ".lock"] == []

    @posix_only
    def test_two_kernels_convert_once_and_their_children_outlive_an_interrupt_but_not_a_kill(self, empty_cache):
        code = f"""if True:
            import asyncio, signal, sys
            from sk_magics.base.progress import show_on
            from sk_magics.models.local import serve
            stages = set()
            show_on(lambda work: stages.add(work.label.split()[0]))
            asyncio.run(serve({SMALL!r}, "chat"))
            signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
            print("Converting" in stages, flush=True)
            sys.stdin.read()
        """
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
        command = [sys.executable, "-c", code]
        with subprocess.Popen(command, **options) as first, subprocess.Popen(command, **options) as second:
            assert sorted(each.stdout.readline() for each in (first, second)) == ["False\n", "True\n"]
            (child,) = children(first.pid)
            os.killpg(first.pid, signal.SIGINT)
            assert first.stdout.readline() == "interrupted\n"
            assert os.getpgid(child.pid) != first.pid
            assert not has_ended(child)
            first.kill()
            wait_until(lambda: has_ended(child))
