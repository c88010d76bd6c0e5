"""Serves a GGUF file with llama.cpp."""

import json
import urllib.request
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import xllamacpp  # type: ignore[import-untyped]

from sk_magics.models.local.cores import usable_cores
from sk_magics.models.local.names import Kind

_CONTEXT_TOKENS = 8192
_EMBEDDING_TOKENS = 2048
_PROMPT_CACHE_MIB = 1024
_LOG_ERRORS_ONLY = 1
_END_OF_DOCUMENT = "<|endoftext|>"  # ends a turn in many models whose templates never mention it


def listen(path: Path, kind: Kind, api_key: str) -> tuple[object, dict[str, Any]]:
    """Start the server on a free loopback port."""
    server = xllamacpp.Server(_settings(path, kind, api_key))
    facts: dict[str, Any] = {"base_url": f"{server.listening_address}/v1"}
    if kind == "chat":
        call = partial(_call, server.listening_address, api_key)
        properties = call("props")
        facts["takes_tools"] = properties["chat_template_caps"]["supports_tools"]
        facts["markers"] = _markers(call, properties)
    return server, facts


def _settings(path: Path, kind: Kind, api_key: str) -> Any:
    settings = xllamacpp.CommonParams()
    settings.model.path = str(path)
    settings.model_alias = {path.stem}  # otherwise replies name the file's whole path
    settings.hostnames = ["127.0.0.1"]
    settings.api_keys = [api_key]
    settings.ui = settings.endpoint_slots = settings.warmup = False
    settings.verbosity = _LOG_ERRORS_ONLY
    settings.cpuparams.n_threads = settings.cpuparams_batch.n_threads = usable_cores()
    if kind == "embedding":
        settings.embedding = True
        settings.n_ctx = settings.n_batch = settings.n_ubatch = _EMBEDDING_TOKENS  # a text must fit in one batch
    else:
        settings.n_ctx = _CONTEXT_TOKENS
        settings.n_batch = settings.n_ubatch = 64  # a dropped request is noticed only between batches
        if all(device["name"] == "CPU" for device in xllamacpp.get_device_info()):
            settings.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED  # slower there
        settings.cache_ram_mib = _PROMPT_CACHE_MIB
        settings.prefill_assistant = False  # as on OpenAI, a final assistant message is answered, not continued
        settings.sampling.temp = 0.2
    return settings


def _markers(call: Callable[..., Any], properties: dict[str, Any]) -> list[str]:
    """The control tokens that the chat template spells out, or puts together as it runs."""

    def tokenize(text: str, *, special: bool) -> set[str]:
        tokens = call("tokenize", content=text, parse_special=special, with_pieces=True)["tokens"]
        return {token["piece"] for token in tokens if isinstance(token["piece"], str)}

    turns = [{"role": role, "content": "text"} for role in ("system", "user", "assistant", "user")]
    sample = call("apply-template", messages=turns)["prompt"]
    text = " ".join(
        [sample, _END_OF_DOCUMENT, *(properties[key] for key in ("chat_template", "bos_token", "eos_token"))]
    )
    candidates = tokenize(text, special=True) - tokenize(text, special=False)
    return sorted(each for each in candidates if tokenize(each, special=True) != tokenize(each, special=False))


def _call(address: str, api_key: str, route: str, **body: Any) -> Any:
    data = json.dumps(body).encode() if body else None
    request = urllib.request.Request(f"{address}/{route}", data, {"Authorization": f"Bearer {api_key}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response)
