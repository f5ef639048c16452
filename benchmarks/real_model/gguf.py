"""Rewrites SmolLM2's published weights in llama.cpp's file format. llama.cpp's own converter would need PyTorch."""

import json
import mmap
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SOURCE_FILES = ("config.json", "tokenizer.json", "model.safetensors")

_VERSION, _ALIGNMENT = 3, 32
_UINT32, _INT32, _FLOAT32, _BOOL, _STRING, _ARRAY = 4, 5, 6, 7, 8, 9
_F32_TENSOR, _BF16_TENSOR = 0, 30
_NORMAL_TOKEN, _CONTROL_TOKEN = 1, 3
_NAMES = {
    "model.layers": "blk",
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.o_proj": "attn_output",
    **{f"self_attn.{letter}_proj": f"attn_{letter}" for letter in "qkv"},
    **{f"mlp.{word}_proj": f"ffn_{word}" for word in ("gate", "up", "down")},
}


@dataclass(frozen=True)
class _Tensor:
    name: str
    shape: list[int]
    start: int
    end: int

    @property
    def is_vector(self) -> bool:
        return len(self.shape) == 1

    @property
    def size(self) -> int:
        return (self.end - self.start) * (2 if self.is_vector else 1)


def convert(source: Path, target: Path) -> None:
    config, tokenizer = (json.loads((source / name).read_bytes()) for name in SOURCE_FILES[:2])
    with (
        (source / "model.safetensors").open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as weights,
        target.open("wb") as out,
    ):
        tensors, facts, offset = _tensors(weights), _facts(config, tokenizer), 0
        out.write(b"GGUF" + struct.pack("<IQQ", _VERSION, len(tensors), len(facts)))
        for name, value in facts.items():
            out.write(_text(name) + _typed(value))
        for tensor in tensors:
            rank, kind = len(tensor.shape), _F32_TENSOR if tensor.is_vector else _BF16_TENSOR
            out.write(_text(tensor.name) + struct.pack(f"<I{rank}QIQ", rank, *reversed(tensor.shape), kind, offset))
            offset += tensor.size + -tensor.size % _ALIGNMENT
        for tensor in tensors:
            out.write(bytes(-out.tell() % _ALIGNMENT))
            out.write(_rewritten(tensor, weights[tensor.start : tensor.end], config))


def _tensors(weights: mmap.mmap) -> list[_Tensor]:
    data_start = 8 + int.from_bytes(weights[:8], "little")
    entries, found = json.loads(weights[8:data_start]), []
    entries.pop("__metadata__", None)
    for name, entry in entries.items():
        if entry["dtype"] != "BF16":
            raise ValueError(f"{name} is {entry['dtype']}, and only BF16 is converted.")
        for theirs, ours in _NAMES.items():
            name = name.replace(theirs, ours)
        found.append(_Tensor(name, entry["shape"], *(data_start + offset for offset in entry["data_offsets"])))
    return found


def _rewritten(tensor: _Tensor, data: bytes, config: dict[str, Any]) -> bytes:
    if tensor.is_vector:  # llama.cpp wants these as float32, whose upper half a bfloat16 is.
        return b"".join(b"\0\0" + data[start : start + 2] for start in range(0, len(data), 2))
    if not tensor.name.endswith(("attn_q.weight", "attn_k.weight")):
        return data
    # The rotation pairs neighbouring rows in llama.cpp, and the two halves of a head in the source.
    head, width = config["hidden_size"] // config["num_attention_heads"], tensor.shape[1] * 2
    rows = (row - row % head + row % head // 2 + row % 2 * head // 2 for row in range(tensor.shape[0]))
    return b"".join(data[row * width : (row + 1) * width] for row in rows)


def _facts(config: dict[str, Any], tokenizer: dict[str, Any]) -> dict[str, object]:
    numbers, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(numbers, key=numbers.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    return {
        "general.architecture": "llama",
        "llama.block_count": config["num_hidden_layers"],
        "llama.context_length": config["max_position_embeddings"],
        "llama.embedding_length": config["hidden_size"],
        "llama.feed_forward_length": config["intermediate_size"],
        "llama.attention.head_count": config["num_attention_heads"],
        "llama.attention.head_count_kv": config["num_key_value_heads"],
        "llama.attention.layer_norm_rms_epsilon": float(config["rms_norm_eps"]),
        "llama.rope.freq_base": float(config["rope_theta"]),
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "smollm",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": [_CONTROL_TOKEN if token in special else _NORMAL_TOKEN for token in tokens],
        "tokenizer.ggml.merges": [merge if isinstance(merge, str) else " ".join(merge) for merge in merges],
        "tokenizer.ggml.bos_token_id": config["bos_token_id"],
        "tokenizer.ggml.eos_token_id": config["eos_token_id"],
        "tokenizer.ggml.add_bos_token": False,
    }


def _typed(value: object) -> bytes:
    match value:
        case bool():
            return struct.pack("<I?", _BOOL, value)
        case int():
            return struct.pack("<II", _UINT32, value)
        case float():
            return struct.pack("<If", _FLOAT32, value)
        case str():
            return struct.pack("<I", _STRING) + _text(value)
        case [str(), *_]:
            return struct.pack("<IIQ", _ARRAY, _STRING, len(value)) + b"".join(map(_text, value))
        case [int(), *_]:
            return struct.pack(f"<IIQ{len(value)}i", _ARRAY, _INT32, len(value), *value)
    raise TypeError(f"{value!r} cannot be written.")


def _text(value: str) -> bytes:
    return struct.pack("<Q", len(data := value.encode())) + data
