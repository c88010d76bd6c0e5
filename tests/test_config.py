import subprocess
import sys
from pathlib import Path

import pytest
from scripted_server import Raw, error

import sk_magics as sk


def settings(kernel):
    return {each.name: (each.value, each.source) for each in kernel.status()}


def ask(kernel):
    return kernel.function("Hi")()


def test_with_nothing_configured_the_model_is_the_embedded_one():
    assert settings(sk.Kernel())["model"] == ("local", "default, since no endpoint is configured")


def test_without_the_extra_the_error_lists_the_ways_to_a_model():
    code = "import sys; sys.modules['xllamacpp'] = None; import sk_magics as sk; sk.Kernel().function('Hi')()"
    stderr = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False).stderr
    assert all(way in stderr for way in ("OPENAI_API_KEY", "--base-url", 'pip install "sk_magics[local]"'))


def test_a_key_set_later_is_picked_up_and_never_shown(monkeypatch):
    kernel = sk.Kernel()
    kernel.status()
    monkeypatch.setenv("OPENAI_API_KEY", "marker-key")
    assert settings(kernel)["model"] == ("gpt-6-luna", "default")
    assert settings(kernel)["key"] == ("set", "OPENAI_API_KEY in the environment")
    assert "marker" not in repr(kernel.status()) + repr(kernel.gateway.config.resolve().endpoint)


def test_arguments_beat_the_environment_which_beats_the_files(monkeypatch):
    Path(".env").write_bytes(b"\xef\xbb\xbfsk_model = plain\r\n\r\n")
    kernel = sk.Kernel()
    assert settings(kernel)["model"] == ("plain", "SK_MODEL in .env")
    Path(".secret.env").write_text("export SK_MODEL='secret'")
    assert settings(kernel)["model"] == ("secret", "SK_MODEL in .secret.env")
    monkeypatch.setenv("SK_MODEL", "shell")
    assert settings(kernel)["model"] == ("shell", "SK_MODEL in the environment")
    kernel.configure(model="given")
    assert settings(kernel)["model"] == ("given", "argument")


@pytest.mark.parametrize(
    ("environment", "files", "arguments", "sent"),
    [
        ({"OPENAI_API_KEY": "env-key"}, {}, {"base_url": "URL"}, "none"),
        ({"OPENAI_API_KEY": "env-key", "OPENAI_BASE_URL": "URL"}, {}, {}, "env-key"),
        ({"OPENAI_API_KEY": "env-key", "OPENAI_BASE_URL": "URL"}, {}, {"base_url": "URL"}, "env-key"),
        ({"OPENAI_API_KEY": "env-key"}, {".env": "OPENAI_BASE_URL=URL"}, {}, "none"),
        ({"OPENAI_API_KEY": "env-key"}, {".env": "OPENAI_BASE_URL=URL"}, {"base_url": "URL"}, "none"),
        (
            {"OPENAI_API_KEY": "env-key"},
            {".env": "OPENAI_BASE_URL=URL\nOPENAI_API_KEY=${OPENAI_API_KEY}"},
            {},
            "${OPENAI_API_KEY}",
        ),
        (
            {"OPENAI_API_KEY": "env-key"},
            {".env": "OPENAI_BASE_URL=URL", ".secret.env": "OPENAI_API_KEY=file-key"},
            {},
            "file-key",
        ),
        ({}, {".env": "OPENAI_BASE_URL=URL", "../.secret.env": "OPENAI_API_KEY=other-folder"}, {}, "none"),
        ({}, {"../.env": "OPENAI_BASE_URL=URL\nOPENAI_API_KEY=file-key"}, {}, "file-key"),
        (
            {"OPENAI_BASE_URL": "URL"},
            {".env": "OPENAI_BASE_URL=http://127.0.0.1:9/v1\nOPENAI_API_KEY=its-own"},
            {},
            "none",
        ),
        ({}, {".env": "OPENAI_BASE_URL=URL"}, {"api_key": "given-key"}, "given-key"),
        ({"MY_KEY": "named-key"}, {}, {"base_url": "URL", "api_key_env": "MY_KEY"}, "named-key"),
        (
            {
                "AZURE_OPENAI_ENDPOINT": "http://127.0.0.1:9",
                "AZURE_OPENAI_API_KEY": "azure-key",
                "OPENAI_API_KEY": "env-key",
            },
            {},
            {"base_url": "URL"},
            "none",
        ),
    ],
)
def test_a_key_goes_only_to_the_endpoint_it_was_given_for(server, monkeypatch, environment, files, arguments, sent):
    Path("project").mkdir()
    monkeypatch.chdir("project")
    for name, value in environment.items():
        monkeypatch.setenv(name, server.url if value == "URL" else value)
    for name, content in files.items():
        Path(name).write_text(content.replace("=URL", f"={server.url}"))
    ask(sk.Kernel("m", **{name: server.url if value == "URL" else value for name, value in arguments.items()}))
    assert server.headers[0]["authorization"] == f"Bearer {sent}"


def test_openais_own_headers_stay_away_from_other_servers(kernel, server, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "marker-org")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Secret: marker\nAuthorization: Bearer marker")
    ask(kernel)
    assert "marker" not in str(server.headers)


def test_a_new_url_does_not_inherit_the_old_ones_key(server):
    kernel = sk.Kernel("m", "http://127.0.0.1:9/v1", "marker-key")
    kernel.configure(base_url=server.url)
    ask(kernel)
    assert "marker" not in str(server.headers)


def test_a_redirect_is_not_followed(kernel, server):
    server.say(Raw("", 307, {"Location": server.url + "/elsewhere"}))
    with pytest.raises(sk.ModelError, match="307"):
        ask(kernel)
    assert len(server.requests) == 1


def test_a_refused_key_is_named_by_its_source_only(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    Path(".secret.env").write_text("OPENAI_API_KEY=marker-key")
    server.say(error(401, "Incorrect key: marker-key"))
    kernel = sk.Kernel()
    with pytest.raises(sk.ModelError, match=r"came from: OPENAI_API_KEY in \.secret\.env") as raised:
        ask(kernel)
    assert "marker" not in str(raised.value) + str([span.error for span in kernel.traces[-1].spans])
    assert raised.value.__cause__ is None


def test_azure_v1_with_a_key(server, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url.removesuffix("v1"))
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    kernel = sk.Kernel()
    with pytest.raises(sk.ModelError, match="deployment's name"):
        ask(kernel)
    monkeypatch.setenv("AZURE_OPENAI_CHAT_DEPLOYMENT_NAME", "prod-1")
    kernel.function("Hi", max_tokens=9)()
    assert (server.paths, server.headers[0]["authorization"]) == (["/openai/v1/chat/completions"], "Bearer azure-key")
    assert (server.requests[0]["model"], server.requests[0]["max_completion_tokens"]) == ("prod-1", 9)


def test_versioned_azure_with_a_key_and_with_entra_tokens(server, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url.removesuffix("/v1"))
    monkeypatch.setenv("OPENAI_API_VERSION", "2025-01-01")
    ask(sk.Kernel("my/prod", api_key="azure-key"))
    entra = sk.Kernel("prod", api_key=iter(["token-1", "token-2"]).__next__)
    ask(entra)
    ask(entra)
    assert server.paths[0] == "/openai/deployments/my%2Fprod/chat/completions?api-version=2025-01-01"
    assert [(each.get("api-key"), each.get("authorization")) for each in server.headers] == [
        ("azure-key", None),
        (None, "Bearer token-1"),
        (None, "Bearer token-2"),
    ]


def test_embeddings_use_the_chat_endpoint_or_the_embedded_model(kernel, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "env-key")
    first, second, again = kernel.embed(["red", "blue", "red"])
    assert first == again != second
    assert (server.paths, server.requests[0]["input"]) == (["/v1/embeddings"], ["red", "blue"])
    assert settings(sk.Kernel(model="local"))["embedding model"][0] == "local"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"base_url": "localhost:11434"}, "not a URL"),
        ({"base_url": "http://me:marker@127.0.0.1/v1"}, "must hold no login"),
        ({"timeuot": 3}, "Did you mean 'timeout'"),
        ({"token_limit": 0}, "above 0"),
        ({"api": "legacy"}, "one of auto, chat, responses"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(sk.SkError, match=message):
        sk.Kernel(**options)
