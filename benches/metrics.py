#!/usr/bin/env python3
"""Times the `metric` commands beside the Python libraries on the same texts, and prints the ratios.

    benches/metrics.py PATH/TO/secondread [--quick] [--data FOLDER] [--python PATH] [--only METRIC...]

It needs a data folder with reviewcritique/ReviewCritique_human_subset.jsonl and literature/task2_abstracts.jsonl.gz.
The peers are installed into a virtual environment in the cache folder, unless --python names one that has them.
"""

import argparse
import gzip
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from peers import in_python, install_peers, start

Pairs = list[tuple[str, str]]
Scorer = Callable[[list[str], list[str]], list[float]]

EMBEDDER, ONNX_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
BERTSCORE, NLI = "FacebookAI/roberta-base", "cross-encoder/nli-deberta-v3-small"
# The score that is compared, the peers, and the number of short and of long pairs.
METRICS = {
    "cosine": ("cosine", ["sentence-transformers", "ONNX Runtime"], 1000, 200),
    "bertscore": ("f1", ["bert-score"], 300, 32),
    "nli": ("entailment", ["transformers"], 400, 48),
    "rouge": ("rougeL", ["rouge-score"], 2000, 1105),
}
# The model, its window, and the layers that are run.
MODELS = {"cosine": (EMBEDDER, 256, 6), "bertscore": (BERTSCORE, 512, 10), "nli": (NLI, 512, 6)}


def by_length(lengths: list[int], size: int) -> list[list[int]]:
    """Batches of like length spare a peer most of its padding."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    return [order[first : first + size] for first in range(0, len(order), size)]


def sentence_transformers() -> Scorer:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(EMBEDDER, device="cpu")

    def score(first: list[str], second: list[str]) -> list[float]:
        vectors = model.encode(first + second)
        return (vectors[: len(first)] * vectors[len(first) :]).sum(1).tolist()

    return score


def onnx_runtime() -> Scorer:
    import numpy as np
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    session = onnxruntime.InferenceSession(hf_hub_download(ONNX_EMBEDDER, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(EMBEDDER, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MODELS["cosine"][1])

    def score(first: list[str], second: list[str]) -> list[float]:
        tokens = [encoding.ids for encoding in tokenizer.encode_batch(first + second)]
        vectors = np.zeros((len(tokens), 384))
        for batch in by_length([len(ids) for ids in tokens], 8 if max(map(len, tokens)) > 200 else 32):
            ids = np.array([tokens[at] + [0] * (len(tokens[batch[-1]]) - len(tokens[at])) for at in batch])
            mask = (ids > 0).astype(np.int64)
            states = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0})[0]
            vectors[batch] = (mask[:, None].astype(np.float32) @ states)[:, 0]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return (vectors[: len(first)] * vectors[len(first) :]).sum(1).tolist()

    return score


def bert_score() -> Scorer:
    from bert_score import BERTScorer

    scorer = BERTScorer(model_type=BERTSCORE, num_layers=MODELS["bertscore"][2], device="cpu")
    # Its default of 64 is slower on a CPU.
    return lambda first, second: scorer.score(first, second, batch_size=4 if len(first[0]) > 600 else 32)[2].tolist()


def transformers() -> Scorer:
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    model, tokenizer = AutoModelForSequenceClassification.from_pretrained(NLI), AutoTokenizer.from_pretrained(NLI)

    @torch.inference_mode()
    def score(first: list[str], second: list[str]) -> list[float]:
        lengths = [len(ids) for ids in tokenizer(first, second, truncation=True).input_ids]
        found = torch.zeros(len(first))
        for batch in by_length(lengths, 2 if min(lengths) > 200 else 32):
            texts = ([side[at] for at in batch] for side in (first, second))
            inputs = tokenizer(*texts, padding=True, truncation=True, return_tensors="pt")
            found[batch] = model(**inputs).logits.softmax(-1)[:, model.config.label2id["entailment"]]
        return found.tolist()

    return score


def rouge_score() -> Scorer:
    from rouge_score.rouge_scorer import RougeScorer

    scorer = RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True)
    return lambda first, second: [scorer.score(b, a)["rougeL"].fmeasure for a, b in zip(first, second)]


PEERS = {
    "sentence-transformers": sentence_transformers,
    "ONNX Runtime": onnx_runtime,
    "bert-score": bert_score,
    "transformers": transformers,
    "rouge-score": rouge_score,
}


def fastest(runs: int, work: Callable[[], Any]) -> tuple[float, Any]:
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return min(times), result


def time_peer(peer: str, sets: dict[str, Pairs], runs: int) -> dict[str, Any]:
    importing_and_loading, score = fastest(1, PEERS[peer])
    score(["A first call."], ["It is not timed."])
    timed = {kind: fastest(runs, lambda pairs=pairs: score(*map(list, zip(*pairs)))) for kind, pairs in sets.items()}
    return {"start": importing_and_loading, **timed}


def matrix_rate() -> float:
    """The best f32 rate of PyTorch and NumPy on all cores, in operations a second."""
    import torch

    square = torch.rand(2048, 2048)
    return max(2 * 2048**3 / fastest(20, lambda side=side: side @ side)[0] for side in (square.numpy(), square))


def operations(metric: str, sets: dict[str, Pairs]) -> dict[str, int]:
    """Of the matrix products of all layers on all tokens, without padding. Also fetches the ONNX model."""
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    model, window, layers = MODELS[metric]
    if metric == "cosine":
        hf_hub_download(ONNX_EMBEDDER, "onnx/model.onnx")
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(window)
    width = json.loads(Path(hf_hub_download(model, "config.json")).read_text())["hidden_size"]

    def count(pairs: Pairs) -> int:
        inputs = [tuple(pair) for pair in pairs] if metric == "nli" else [text for pair in pairs for text in pair]
        return sum(layers * len(own) * width * (24 * width + 4 * len(own)) for own in tokenizer.encode_batch(inputs))

    return {kind: count(pairs) for kind, pairs in sets.items()}


def read_texts(data: Path) -> dict[str, Pairs]:
    """Review sentences and abstracts. No text comes twice, so nothing is gained by remembering results."""
    files = [data / "reviewcritique/ReviewCritique_human_subset.jsonl", data / "literature/task2_abstracts.jsonl.gz"]
    if missing := [str(file) for file in files if not file.exists()]:
        sys.exit(f"Missing: {', '.join(missing)}. Name the data folder with --data.")
    with files[0].open(encoding="utf-8") as papers, gzip.open(files[1], "rt", encoding="utf-8") as lines:
        reviews = [
            own["review"] for paper in map(json.loads, papers) for own in paper.values() if isinstance(own, dict)
        ]
        articles = [json.loads(line) for line in lines]
    sentences = sorted({str(segment["segment_text"]).strip() for review in reviews for segment in review})
    sentences = [text for text in sentences if text.isprintable() and any(c.isascii() and c.isalpha() for c in text)]
    random.Random(1).shuffle(sentences)
    abstracts = [(own["models"]["claude"]["generated_text"].strip(), own["human_abstract"].strip()) for own in articles]
    return {"short": list(zip(sentences[::2], sentences[1::2])), "long": abstracts}


def time_ours(program: str, metric: str, pairs: Pairs, runs: int) -> tuple[float, list[float]]:
    columns = ("premise", "hypothesis") if metric == "nli" else ("candidate", "reference")
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        file.writelines(json.dumps(dict(zip(columns, pair))) + "\n" for pair in pairs)
        file.flush()
        model = ["--model", MODELS[metric][0], "--truncate"] if metric in MODELS else []
        command = [program, "metric", metric, file.name, "--json", *model]
        seconds, ran = fastest(runs, lambda: subprocess.run(command, capture_output=True, text=True))
    if ran.returncode:
        sys.exit(ran.stderr)
    return seconds, [json.loads(line)[METRICS[metric][0]] for line in ran.stdout.splitlines()]


def time_itf_idf(program: str, abstracts: Pairs, count: int) -> str:
    """Distinct runs of five words stand in for segments, 25 to a review. Their length does not change the comparing."""
    words = " ".join(text for pair in abstracts for text in pair).split()
    segments = list(dict.fromkeys(" ".join(words[at : at + 5]) for at in range(0, len(words), 3)))[:count]
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        file.writelines(json.dumps({"review": at // 25, "text": text}) + "\n" for at, text in enumerate(segments))
        file.flush()
        command = [program, "metric", "itf-idf", file.name, "--keep-headings", "--json"]
        began = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            printed = process.stdout.read()
            peak = os.wait4(process.pid, 0)[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    seconds, scored = time.perf_counter() - began, json.loads(printed)["segments"]
    return f"ITF-IDF of {scored:,} segments, with embedding them: {seconds:.1f} s, and {peak / 2**20:.0f} MiB at most."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program")
    parser.add_argument("--quick", action="store_true", help="a quarter of the texts, and two runs instead of three")
    parser.add_argument("--data", type=Path, default=Path(__file__).parent.parent.parent / "shared/data")
    parser.add_argument("--python")
    parser.add_argument("--only", nargs="+", choices=[*METRICS, "itf-idf"], default=[*METRICS, "itf-idf"])
    options = parser.parse_args()
    texts, python = read_texts(options.data), options.python or install_peers()
    runs, divisor = (2, 4) if options.quick else (3, 1)
    rate = in_python(python, matrix_rate) if set(options.only) & set(MODELS) else None

    print("Seconds, the best of several runs. Work leaves out starting and loading the model; whole includes them.\n")
    print(
        "| Metric | Pairs | Peer | Peer's work | Ours | Ratio | Peer's whole | Ours | Ratio | Products | Largest difference |"
    )
    print("|---" * 11 + "|")
    for metric in filter(METRICS.__contains__, options.only):
        _, peers, *counts = METRICS[metric]
        sets = {kind: pairs[: count // divisor] for (kind, pairs), count in zip(texts.items(), counts)}
        starting, _ = time_ours(options.program, metric, [("A", "B")], runs + 1)
        ours = {kind: time_ours(options.program, metric, pairs, runs) for kind, pairs in sets.items()}
        needed = in_python(python, operations, metric, sets) if metric in MODELS else {}
        for peer in peers:
            theirs = in_python(python, time_peer, peer, sets, runs, offline=True)
            for kind, pairs in sets.items():
                (whole, found), (work, expected) = ours[kind], theirs[kind]
                cells = [metric, f"{len(pairs)} {kind}", peer]
                for other, own in (work, whole - starting), (work + theirs["start"], whole):
                    cells += [f"{other:.2f}", f"{own:.3f}", f"{other / own:.2f}x"]
                cells.append(f"{needed[kind] / rate:.2f}" if needed else "")
                cells.append(f"{max(abs(a - b) for a, b in zip(found, expected, strict=True)):.0e}")
                print("|", " | ".join(cells), "|", flush=True)
    if rate:
        print(
            f"\nProducts: the matrix products alone at {rate / 1e9:.0f} GFLOP/s, the best rate of PyTorch and NumPy here."
        )
    if "itf-idf" in options.only:
        print("\n" + time_itf_idf(options.program, texts["long"], 100_000 // divisor))


if __name__ == "__main__":
    start(globals())
