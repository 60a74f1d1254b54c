#!/usr/bin/env python3
"""Writes a tiny random model of each architecture, and what the Python libraries compute with it, into this folder.

    pip install sentence-transformers bert-score && tests/models/make.py

Between them the models cover each format of weights and of vocabularies, and each pooling.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import torch
from bert_score import BERTScorer
from safetensors.torch import load_file
from sentence_transformers import SentenceTransformer
from tokenizers import (
    BertWordPieceTokenizer,
    Tokenizer,
    models,
    pre_tokenizers,
    processors,
    trainers,
)
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

HERE = Path(__file__).parent
WINDOW = 48
LONG = "The method needs labelled data, and the paper reports no baseline. " * 3
PAIRS = [
    ("The method needs data.", "No baseline."),
    ("a", "The paper reports the method."),
    (LONG, "The paper needs data."),
    (LONG[4:], LONG),
]
LABELS = {0: "CONTRADICTION", 1: "ENTAILMENT", 2: "NEUTRAL"}
SIZES = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": WINDOW}
BERT = {**SIZES, "intermediate_size": 12}
DEBERTA = {**BERT, "relative_attention": True, "position_biased_input": False, "pos_att_type": ["c2p", "p2c"]}
SETTINGS: dict[str, dict[str, Any]] = {
    "bert": {**BERT, "hidden_act": "gelu_new"},
    "distilbert": {**SIZES, "hidden_dim": 12},
    "roberta": {**BERT, "max_position_embeddings": WINDOW + 2, "type_vocab_size": 1},
    "deberta": {**DEBERTA, "max_relative_positions": 12, "pooler_hidden_size": 8},
    "deberta-v2": {**DEBERTA, "position_buckets": 16, "norm_rel_ebd": "layer_norm", "pooler_hidden_size": 8},
    "bart": {**SIZES, "encoder_ffn_dim": 12, "decoder_layers": 2, "decoder_attention_heads": 4, "decoder_ffn_dim": 6},
}
POOLING = {"bert": "cls_token", "roberta": "max_tokens"}
STORED = {"bert": torch.bfloat16, "roberta": torch.float16}


def write_json(path: Path, content: object) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content) + "\n")


def write_vocabulary(family: str, folder: Path) -> int:
    texts = [text for pair in PAIRS for text in pair]
    settings: dict[str, Any] = {"model_max_length": WINDOW}
    if family in ("roberta", "bart", "deberta"):
        special = (
            ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]"]
            if family == "deberta"
            else ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        )
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=50, special_tokens=special))
    else:
        tokenizer = BertWordPieceTokenizer()
        tokenizer.train_from_iterator(texts, vocab_size=60)
    tokenizer.model.save(str(folder))
    if family == "deberta-v2":
        whole = BertWordPieceTokenizer(str(folder / "vocab.txt"))
        whole.save(str(folder / "tokenizer.json"), pretty=False)
        (folder / "vocab.txt").unlink()
        settings["tokenizer_class"] = "BertTokenizer"
    write_json(folder / "tokenizer_config.json", settings)
    return tokenizer.get_vocab_size()


def write_model(family: str, folder: Path) -> None:
    config = AutoConfig.for_model(
        family, vocab_size=write_vocabulary(family, folder), id2label=LABELS, **SETTINGS[family]
    )
    model = AutoModelForSequenceClassification.from_config(config)
    for name, weights in model.named_parameters():
        weights.normal_(1 if "norm" in name.lower() and name.endswith("weight") else 0, 0.4)
    model.to(STORED.get(family, torch.float32)).save_pretrained(
        folder, max_shard_size="8kB" if family == "bart" else "1MB"
    )
    # Stored narrow, computed in f32.
    write_json(folder / "config.json", {**json.loads((folder / "config.json").read_text()), "dtype": "float32"})
    if family in POOLING:
        modules = enumerate([("Transformer", ""), ("Pooling", "1_Pooling")])
        write_json(
            folder / "modules.json",
            [
                {"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{kind}"}
                for i, (kind, path) in modules
            ],
        )
        modes = {"pooling_mode_mean_tokens": False, f"pooling_mode_{POOLING[family]}": True}
        write_json(folder / "1_Pooling/config.json", {"word_embedding_dimension": 8, **modes})


def compute(family: str, folder: Path) -> dict[str, Any]:
    first, second = (list(side) for side in zip(*PAIRS))
    tokenizer = AutoTokenizer.from_pretrained(folder)
    if family == "deberta":
        # The models were trained with one [SEP] between the texts. transformers 5 puts two.
        tokenizer.backend_tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    inputs = tokenizer(
        [text.strip() for text in first],
        [text.strip() for text in second],
        padding=True,
        truncation=True,
        return_tensors="pt",
    )
    found = {
        "nli": AutoModelForSequenceClassification.from_pretrained(folder)(**inputs).logits.softmax(-1)[:, [1, 2, 0]],
        "bertscore": torch.stack(
            BERTScorer(model_type=str(folder), num_layers=2).score(first, second, batch_size=1), 1
        ),
    }
    if family != "bart":
        texts = [text.strip() for text in first]
        found["embeddings"] = SentenceTransformer(str(folder)).encode(texts, normalize_embeddings=True)
    return {name: [[round(number, 6) for number in row] for row in rows.tolist()] for name, rows in found.items()}


def pickle_weights(folder: Path, zipped: bool) -> None:
    """Like published checkpoints, it holds the settings too, and some matrices transposed."""
    arrays = load_file(folder / "model.safetensors")
    arrays = {
        name: own.T.contiguous().T if name.endswith("dense.weight") else own.clone() for name, own in arrays.items()
    }
    settings = json.loads((folder / "config.json").read_text())
    torch.save({**arrays, "config": settings}, folder / "pytorch_model.bin", _use_new_zipfile_serialization=zipped)
    (folder / "model.safetensors").unlink()


def main() -> None:
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    expected = {}
    for family in SETTINGS:
        folder = HERE / family
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        write_model(family, folder)
        expected[family] = compute(family, folder)
        if family.startswith("deberta"):
            pickle_weights(folder, zipped=family == "deberta-v2")
    write_json(HERE / "expected.json", {"pairs": PAIRS, "models": expected})


if __name__ == "__main__":
    main()
