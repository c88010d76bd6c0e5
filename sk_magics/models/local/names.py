"""What the name of an embedded model refers to."""

from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["chat", "embedding"]

_DEFAULTS: dict[Kind, str] = {"chat": "HuggingFaceTB/SmolLM2-1.7B-Instruct", "embedding": "Xenova/all-MiniLM-L6-v2"}


def is_local(name: str) -> bool:
    """Whether a model name is "local" or starts with "local:"."""
    return name.partition(":")[0].strip().casefold() == "local"


def source_of(name: str, kind: Kind) -> str:
    """The hub repository, hub file or path that a name stands for."""
    return name.partition(":")[2].strip() or _DEFAULTS[kind]


def is_gguf(source: str) -> bool:
    """Whether a source names one file that llama.cpp loads as it is."""
    return source.casefold().endswith(".gguf")
