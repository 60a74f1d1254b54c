#!/usr/bin/env python3
"""Times a local chat model beside transformers and llama.cpp, on the same weights and messages.

    benches/local_model.py PATH/TO/secondread [--runs N] [--python PATH] [--types bf16 q8_0]

llama-server must be on the PATH. The Python peers are installed into a virtual environment in the cache folder, unless
--python names one that has them.
"""

import argparse
import json
import os
import socket
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

from peers import in_python, install_peers, start

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHARACTERS, REPLY_TOKENS = [2_400, 20_000], 64
WARM_UP = "A first call is not timed."
# The prompt's tokens, then tokens a second in reading it and in writing the reply.
Rates = tuple[int, float, float]


def messages(runs: int) -> list[str]:
    """Each starts differently, so that no cache holds it."""
    text = " ".join((Path(__file__).parent.parent / "LICENSE").read_text().split() * 2)
    sizes = [size for size in CHARACTERS for _ in range(runs)]
    return [f"{at}. {text[:size]}\n\nWrite a long essay on this licence." for at, size in enumerate(sizes)]


def ours(program: str, model: str, asked: list[str]) -> list[Rates]:
    """A message that is asked again is in the cache, so the second call only writes."""
    twice = [message for message in asked for _ in range(2)]
    command = [program, "chat", "--json", "--max-tokens", str(REPLY_TOKENS), model, WARM_UP, *twice]
    lines = [json.loads(line) for line in subprocess.check_output(command).splitlines()[1:]]
    rates = []
    for first, again in zip(lines[::2], lines[1::2]):
        # The second call reads a little again. That and the first call's prompt give both rates.
        tokens, reread = first["input_tokens"], again["input_tokens"] - again["cached_tokens"]
        reading = (tokens - first["cached_tokens"] - reread) / (first["seconds"] - again["seconds"])
        rates.append((tokens, reading, again["output_tokens"] / (again["seconds"] - (reread - 1) / reading)))
    return rates


def transformers(kind: str, asked: list[str]) -> list[Rates]:
    from transformers import AutoModelForCausalLM, AutoTokenizer
    from transformers.generation import BaseStreamer

    class Clock(BaseStreamer):
        """Is given the prompt, and then each token."""

        def __init__(self) -> None:
            self.times: list[float] = []

        def put(self, value: object) -> None:
            self.times.append(time.perf_counter())

        def end(self) -> None:
            pass

    model, tokenizer = AutoModelForCausalLM.from_pretrained(MODEL, dtype=kind), AutoTokenizer.from_pretrained(MODEL)

    def ask(message: str) -> Rates:
        chat, clock = [{"role": "user", "content": message}], Clock()
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt", return_dict=True)
        model.generate(**prompt, max_new_tokens=REPLY_TOKENS, do_sample=False, streamer=clock)
        (began, read, *written), tokens = clock.times, prompt["input_ids"].shape[1]
        return tokens, tokens / (read - began), len(written) / (written[-1] - read)

    return [ask(message) for message in [WARM_UP, *asked]][1:]


def llama_cpp(gguf: str, asked: list[str]) -> list[Rates]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--host", "127.0.0.1", "--port", str(port), "--parallel", "1", "--threads", str(os.cpu_count())]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(message: str) -> Rates:
        body = {"messages": [{"role": "user", "content": message}], "max_tokens": REPLY_TOKENS, "temperature": 0}
        with opener.open(f"http://127.0.0.1:{port}/v1/chat/completions", json.dumps(body).encode()) as response:
            reply = json.load(response)
        timings = reply["timings"]
        return reply["usage"]["prompt_tokens"], timings["prompt_per_second"], timings["predicted_per_second"]

    server = subprocess.Popen(
        ["llama-server", "--model", gguf, *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        for _ in range(300):
            try:
                ask(WARM_UP)
                break
            except OSError:
                time.sleep(0.2)
        return [ask(message) for message in asked]
    finally:
        server.terminate()
        server.wait()


def write_gguf(path: str, kind: str) -> None:
    from write_gguf import folder_of, write

    write(folder_of(MODEL), Path(path), kind)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program")
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--python")
    parser.add_argument("--types", nargs="*", default=["bf16", "q8_0"], help="of the GGUF files")
    options = parser.parse_args()
    asked, python = messages(options.runs), options.python or install_peers()

    def show(name: str, weights: str, rates: list[Any]) -> None:
        cells = [name, weights]
        for first in range(0, len(rates), options.runs):
            tokens, reading, writing = map(max, zip(*rates[first : first + options.runs]))
            cells += [f"{tokens:,}", f"{reading:,.0f}", f"{writing:.1f}"]
        print("|", " | ".join(cells), "|", flush=True)

    print(f"{MODEL}. Tokens a second, the best of {options.runs} runs, with replies of up to {REPLY_TOKENS} tokens.\n")
    print("| Program | Weights |" + " Prompt | Reading | Writing |" * len(CHARACTERS))
    print("|---|---|" + "--:|" * 3 * len(CHARACTERS))
    show("secondread", "safetensors, bf16", ours(options.program, MODEL, asked))
    for kind in ["bfloat16", "float32"]:
        show("transformers", f"safetensors, as {kind}", in_python(python, transformers, kind, asked, offline=True))
    for kind in options.types:
        with tempfile.TemporaryDirectory() as folder:
            gguf = f"{folder}/model.gguf"
            in_python(python, write_gguf, gguf, kind)
            show("secondread", f"GGUF, {kind}", ours(options.program, gguf, asked))
            show("llama.cpp", f"GGUF, {kind}", llama_cpp(gguf, asked))


if __name__ == "__main__":
    start(globals())
