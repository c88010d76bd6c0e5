"""Writes a checkpoint as a quantized GGUF file, a tensor at a time and without PyTorch."""

from contextlib import closing
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Quantization
from numpy.typing import NDArray

from sk_magics.models.local.checkpoint import Checkpoint
from sk_magics.models.local.report import report

_ROWS_AT_ONCE = 64  # few enough to stay in the processor's cache


def convert(checkpoint: Checkpoint, target: Path) -> None:
    """Download the checkpoint's weights and write them to `target`."""
    tensors = _in_llama_cpp_names(checkpoint)
    formats = {name: _quantization(tensor) for name, tensor in tensors.items()}
    report(stage=f"Converting {checkpoint.repo}", total=sum(tensor.size for tensor in tensors.values()))
    with closing(gguf.GGUFWriter(target, "llama")) as writer:
        _describe_network(writer, checkpoint)
        _describe_tokenizer(writer, checkpoint)
        for name, tensor in tensors.items():
            shape = gguf.quant_shape_to_byte_shape(tensor.shape, formats[name])
            writer.add_tensor_info(name, shape, np.dtype(np.uint8), int(np.prod(shape)), formats[name])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for name, tensor in tensors.items():
            if name.endswith(("attn_q.weight", "attn_k.weight")):
                tensor = _interleave_halves(tensor, _head_size(checkpoint.config))
            writer.write_tensor_data(_quantize(tensor, formats[name]))
            report(advance=tensor.size)


def _in_llama_cpp_names(checkpoint: Checkpoint) -> dict[str, NDArray[Any]]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, checkpoint.config["num_hidden_layers"])
    tensors = {}
    for name, tensor in checkpoint.tensors().items():
        if not (known := names.get_name(name, try_suffixes=[".weight"])):
            raise checkpoint.refusal(f"it has an unknown tensor, {name}")
        tensors[known] = tensor
    return tensors


def _quantization(tensor: NDArray[Any]) -> Quantization:
    # At four bits, models this small often choose another word, and read a prompt hardly any faster.
    if tensor.ndim == 1 or tensor.shape[-1] % gguf.GGML_QUANT_SIZES[Quantization.Q8_0][0]:
        return Quantization.F32
    return Quantization.Q8_0


def _quantize(tensor: NDArray[Any], quantization: Quantization) -> NDArray[Any]:
    pieces = np.split(tensor, range(_ROWS_AT_ONCE, len(tensor), _ROWS_AT_ONCE))
    return np.concatenate([gguf.quantize(np.asarray(piece, np.float32), quantization) for piece in pieces])


def _interleave_halves(weights: NDArray[Any], head_size: int) -> NDArray[Any]:
    """Reorder each head's rows: llama.cpp rotates neighbours, where the checkpoint pairs a head's two halves."""
    order = np.arange(len(weights)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1)
    return weights[order.ravel()]


def _head_size(config: dict[str, Any]) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def _describe_network(writer: gguf.GGUFWriter, checkpoint: Checkpoint) -> None:
    config = checkpoint.config
    writer.add_name(checkpoint.repo)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config.get("num_key_value_heads") or config["num_attention_heads"])
    writer.add_key_length(_head_size(config))
    writer.add_value_length(_head_size(config))
    writer.add_rope_dimension_count(_head_size(config))
    writer.add_rope_freq_base(checkpoint.rope.get("rope_theta", 10_000))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _describe_tokenizer(writer: gguf.GGUFWriter, checkpoint: Checkpoint) -> None:
    model, template = checkpoint.tokenizer["model"], checkpoint.chat_template
    added = {token["content"]: token["id"] for token in checkpoint.tokenizer["added_tokens"]}
    ids = model["vocab"] | added
    spellings = {number: token for token, number in ids.items()}
    tokens = [spellings.get(number, f"[unused {number}]") for number in range(checkpoint.config["vocab_size"])]
    end = checkpoint.tokenizer_config["eos_token"]
    # The other added tokens are left as plain text: "<filename>" in a prompt is far more likely to be just that.
    controls = {token for token in added if token in template} | {end}

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in controls else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in model["merges"]])
    writer.add_bos_token_id(ids[checkpoint.tokenizer_config.get("bos_token") or end])
    writer.add_eos_token_id(ids[end])
    writer.add_add_bos_token(False)
    writer.add_chat_template(template)
