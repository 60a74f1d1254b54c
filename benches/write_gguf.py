#!/usr/bin/env python3
"""Writes a Llama or Qwen model with a byte-level tokenizer as a GGUF file, for llama.cpp and for the local provider.

pip install gguf huggingface_hub && benches/write_gguf.py smollm2-f16.gguf [--model NAME_OR_FOLDER] [--type bf16]
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import snapshot_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TYPES = ["f32", "f16", "bf16", "q8_0"]


def folder_of(model: str) -> Path:
    if Path(model).is_dir():
        return Path(model)
    return Path(snapshot_download(model, allow_patterns=["*.json", "*.jinja", "model*.safetensors"]))


def arrays(folder: Path) -> Iterator[tuple[str, np.ndarray]]:
    """As f32. The safetensors package needs torch to read bf16."""
    for path in sorted(folder.glob("*.safetensors")):
        content = np.memmap(path, mode="r")
        start = 8 + int(content[:8].view("<u8")[0])
        for name, about in json.loads(content[8:start].tobytes()).items():
            if name != "__metadata__":
                first, last = about["data_offsets"]
                kind = gguf.GGMLQuantizationType[about["dtype"]]
                yield name, gguf.dequantize(np.array(content[start + first : start + last]), kind).reshape(about["shape"])


def rope_divisors(rope: dict[str, Any], head: int) -> np.ndarray:
    """GGUF holds Llama 3's scaling as a divisor of each frequency."""
    turns = rope["original_max_position_embeddings"] / (2 * np.pi * rope["rope_theta"] ** (np.arange(0, head, 2) / head))
    kept = ((turns - rope["low_freq_factor"]) / (rope["high_freq_factor"] - rope["low_freq_factor"])).clip(0, 1)
    return (1 / (kept + (1 - kept) / rope["factor"])).astype(np.float32)


def write(folder: Path, path: Path, kind: str = "f16", splitting: str = "smollm") -> None:
    config = json.loads((folder / "config.json").read_text())
    family, heads = config["model_type"], config["num_attention_heads"]
    head = config.get("head_dim") or config["hidden_size"] // heads
    rope = config.get("rope_parameters") or {"rope_theta": config["rope_theta"], **(config.get("rope_scaling") or {})}
    out = gguf.GGUFWriter(path, family)
    out.add_file_type(gguf.LlamaFileType["ALL_F32" if kind == "f32" else f"MOSTLY_{kind.upper()}"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_head_count(heads)
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_key_length(head)
    out.add_value_length(head)
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(rope["rope_theta"])
    if rope.get("rope_type") == "yarn":
        out.add_rope_scaling_type(gguf.RopeScalingType.YARN)
        out.add_rope_scaling_factor(rope["factor"])
        out.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])
    if rope.get("rope_type") == "llama3":
        out.add_tensor("rope_freqs.weight", rope_divisors(rope, head))

    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokens = [(f"[PAD{id}]", gguf.TokenType.UNUSED) for id in range(config["vocab_size"])]
    for text, id in tokenizer["model"]["vocab"].items():
        tokens[id] = (text, gguf.TokenType.NORMAL)
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = (added["content"], gguf.TokenType["CONTROL" if added["special"] else "USER_DEFINED"])
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre(splitting)
    out.add_token_list([text for text, _ in tokens])
    out.add_token_types([role for _, role in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(out, quiet=True)

    architecture = {name: known for known, name in gguf.MODEL_ARCH_NAMES.items()}[family]
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    for name, numbers in arrays(folder):
        if family == "llama" and (".q_proj." in name or ".k_proj." in name):
            # llama.cpp rotates neighbours, where transformers rotates the two halves of a head.
            numbers = numbers.reshape(-1, 2, head // 2, *numbers.shape[1:]).swapaxes(1, 2).reshape(numbers.shape)
        stored = gguf.GGMLQuantizationType[kind.upper() if numbers.ndim == 2 else "F32"]
        out.add_tensor(names.get_name(name, (".weight", ".bias")), gguf.quantize(numbers, stored), raw_dtype=stored)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--type", choices=TYPES, default="f16")
    parser.add_argument("--splitting", choices=["smollm", "llama-bpe", "qwen2"], default="smollm")
    chosen = parser.parse_args()
    write(folder_of(chosen.model), chosen.path, chosen.type, chosen.splitting)
