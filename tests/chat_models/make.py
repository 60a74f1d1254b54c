#!/usr/bin/env python3
"""Writes a tiny random chat model of each family, as safetensors and as GGUF, and what transformers computes with it.

pip install transformers torch gguf && tests/chat_models/make.py
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from tokenizers import (
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    trainers,
)
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent.parent / "benches"))
from write_gguf import write  # noqa: E402

MESSAGE = " \n" + "The method's 12345 labels cost 6 naïve users 2024 hours,\n\n  and (Table 10) no baseline. " * 9
WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
TEMPLATE = """{{ bos_token }}
{% for message in messages %}
    {% if message.role not in ['user', 'system'] or tools is not none %}{{ raise_exception('Unknown role') }}{% endif %}
<|im_start|>{{ message['role'].upper() }}
{{ CONTENT }}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}OPENING{% endif %}"""
SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "max_position_embeddings": 512}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2}
SCALED = {"rope_theta": 500.0, "factor": 4.0, "original_max_position_embeddings": 128}
SETTINGS: dict[str, dict[str, Any]] = {
    "llama": {"rope_parameters": {**SCALED, "rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 8.0}},
    "qwen2": {"rope_parameters": {**SCALED, "rope_type": "yarn"}, "tie_word_embeddings": True},
    "qwen3": {"rope_parameters": {"rope_theta": 1e6, "rope_type": "default"}, "head_dim": 16},
}
STORED = {"llama": "f16", "qwen2": "q8_0", "qwen3": "bf16"}


def make_tokenizer(family: str) -> PreTrainedTokenizerFast:
    is_llama = family == "llama"
    tokenizer = Tokenizer(models.BPE(ignore_merges=is_llama))
    if not is_llama:
        tokenizer.normalizer = normalizers.NFC()
    words = pre_tokenizers.Split(Regex(WORDS.replace("DIGITS", r"\p{N}{1,3}" if is_llama else r"\p{N}")), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, pre_tokenizers.ByteLevel(False, use_regex=False)])
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator([MESSAGE], trainers.BpeTrainer(vocab_size=300, initial_alphabet=alphabet))
    tokenizer.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens(["<think>", "</think>"])
    template = TEMPLATE.replace("CONTENT", "message.content | trim" if is_llama else "message.content")
    template = template.replace("OPENING", "<think>\n" if family == "qwen3" else "")
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token="<|endoftext|>", eos_token="<|im_end|>", chat_template=template
    )


def make(family: str) -> dict[str, Any]:
    torch.manual_seed(1)
    folder, tokenizer = HERE / family, make_tokenizer(family)
    ends = {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
    config = AutoConfig.for_model(family, vocab_size=320, **SIZES, **HEADS, **ends, **SETTINGS[family])
    model = AutoModelForCausalLM.from_config(config)
    for name, weights in model.named_parameters():
        torch.nn.init.normal_(weights, mean=1 if "norm" in name else 0, std=0.2)
    model.bfloat16().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    (folder / "tokenizer.json").write_text(tokenizer.backend_tokenizer.to_str())
    write(folder, HERE / f"{family}.gguf", STORED[family], "llama-bpe" if family == "llama" else "qwen2")

    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    asked = [{"role": "user", "content": MESSAGE}]
    prompt = tokenizer.apply_chat_template(asked, add_generation_prompt=True, return_tensors="pt")["input_ids"]
    return {"prompt": prompt[0].tolist(), "logits": [round(x, 5) for x in model(prompt).logits[0, -1].tolist()]}


if __name__ == "__main__":
    expected = {"message": MESSAGE, "models": {family: make(family) for family in SETTINGS}}
    (HERE / "expected.json").write_text(json.dumps(expected) + "\n")
