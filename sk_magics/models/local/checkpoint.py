"""Reads a safetensors model from the hub, after checking that it is of the one family we can convert."""

import json
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from sk_magics.base.errors import SkError
from sk_magics.models.local import hub

_DTYPES: dict[str, Any] = {"BF16": ml_dtypes.bfloat16, "F16": np.float16, "F32": np.float32}
# Any other value of these needs tensors or metadata that the converter does not write.
_PLAIN_LLAMA = {
    "hidden_act": "silu",
    "attention_bias": False,
    "mlp_bias": False,
    "rope_scaling": None,
    "rope_interleaved": False,
    "quantization_config": None,
}
_SMOLLM_PRETOKENIZERS = [
    {"type": "Digits", "individual_digits": True},
    {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True},
]


class Checkpoint:
    """A model built like SmolLM2. Making one downloads its small files only."""

    def __init__(self, repo: str) -> None:
        self.repo = repo
        self.config = self._json("config.json")
        if (architecture := self.config.get("model_type")) != "llama":
            raise self.refusal(f"its architecture is {architecture!r}")
        self.rope = self.config.get("rope_parameters") or self.config
        for setting, plain in _PLAIN_LLAMA.items():
            if self.config.get(setting, plain) != plain:
                raise self.refusal(f"it sets {setting}")
        if self.rope.get("rope_type", "default") != "default":
            raise self.refusal("it sets rope_type")

        self.tokenizer = self._json("tokenizer.json")
        pretokenizers = (self.tokenizer.get("pre_tokenizer") or {}).get("pretokenizers")
        if pretokenizers != _SMOLLM_PRETOKENIZERS or self.tokenizer.get("normalizer"):
            raise self.refusal("its tokenizer is of another kind")
        self.tokenizer_config = self._json("tokenizer_config.json")
        self.chat_template = self._chat_template()

    def refusal(self, reason: str) -> SkError:
        """The error for a model that we cannot convert."""
        return SkError(
            f"{self.repo} cannot be converted: {reason}. Only chat models built like SmolLM2 are converted from "
            'safetensors. Name a GGUF file of it instead: "local:OWNER/REPO/FILE.gguf" or "local:PATH.gguf".'
        )

    def tensors(self) -> dict[str, NDArray[Any]]:
        """Download the weights, and map them into memory by name."""
        if single := hub.find(self.repo, "model.safetensors"):
            return _map_tensors(single)
        shards = sorted(set(self._json("model.safetensors.index.json")["weight_map"].values()))
        return {name: each for shard in shards for name, each in _map_tensors(hub.fetch(self.repo, shard)).items()}

    def _chat_template(self) -> str:
        if isinstance(template := self.tokenizer_config.get("chat_template"), str):
            return template
        if path := hub.find(self.repo, "chat_template.jinja"):
            return path.read_text(encoding="utf-8")
        raise self.refusal("it has no chat template")

    def _json(self, filename: str) -> dict[str, Any]:
        if path := hub.find(self.repo, filename):
            return dict(json.loads(path.read_bytes()))
        raise self.refusal(f"it has no {filename}")


def _map_tensors(path: Path) -> dict[str, NDArray[Any]]:
    # The file is the length of a JSON header, that header, and then the tensors' bytes.
    raw = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    header = json.loads(raw[8:start].tobytes())
    return {
        name: raw[start:][slice(*entry["data_offsets"])].view(_DTYPES[entry["dtype"]]).reshape(entry["shape"])
        for name, entry in header.items()
        if name != "__metadata__"
    }
