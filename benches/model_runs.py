#!/usr/bin/env python3
"""Times `critique` against a stand-in that takes 200 ms a call: 380 reviews, two calls each, 32 at once.

usage: benches/model_runs.py PATH/TO/secondread
"""

import asyncio
import json
import math
import os
import random
import re
import sys
import tempfile
import time
from pathlib import Path

PAPERS, REVIEWS, AT_ONCE, SECONDS = 100, 380, 32, 0.2


def paper(number: int, rng: random.Random) -> dict[str, object]:
    def sentence() -> str:
        return " ".join("".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(20)) + "."

    def review() -> dict[str, object]:
        return {"review": [{"segment_text": sentence(), "reliability": "No" if at == 3 else "Yes"} for at in range(30)]}

    reviews = {f"review#{at + 1}": review() for at in range(len(range(number, REVIEWS, PAPERS)))}
    return {"title": f"Paper {number}", "body_text": " ".join(sentence() for _ in range(350)), **reviews}


async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    text = "\n".join(f"{at}. {'No. It is vague.' if at == 4 else 'Yes'}" for at in range(1, 31))
    try:
        while head := await reader.readuntil(b"\r\n\r\n"):
            size = len(await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head.lower())[0])))
            await asyncio.sleep(SECONDS)
            choice = {"message": {"content": text}, "finish_reason": "stop"}
            body = json.dumps({"choices": [choice], "usage": {"prompt_tokens": size // 4, "completion_tokens": 99}})
            writer.write(f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
    except asyncio.IncompleteReadError:
        writer.close()


async def main(program: str, folder: Path) -> None:
    async def start(*arguments: str) -> asyncio.subprocess.Process:
        settings = {"PATH": os.environ["PATH"], "SECONDREAD_DATA": str(folder / "data")}
        return await asyncio.create_subprocess_exec(program, *arguments, env=settings, stdout=asyncio.subprocess.PIPE)

    async def run(*arguments: str) -> float:
        began, process = time.perf_counter(), await start(*arguments, "--project", "bench")
        await process.communicate()
        assert process.returncode == 0
        return time.perf_counter() - began

    rng, papers = random.Random(1), folder / "papers.jsonl"
    papers.write_text("".join(json.dumps(paper(number, rng)) + "\n" for number in range(PAPERS)))
    port = (await asyncio.start_server(answer, "127.0.0.1", 0)).sockets[0].getsockname()[1]
    # It keeps the private Postgres up between the commands.
    site = await start("serve", "--listen", "127.0.0.1:0")
    try:
        await run("import", str(papers))
        model = ["--provider", "openai", "--base-url", f"http://127.0.0.1:{port}/v1", "--model", "stand-in"]
        took = await run("critique", *model, "--concurrency", str(AT_ONCE))
        again = await run("critique", *model, "--name", "From stored replies")
    finally:
        site.terminate()
        await site.wait()
    ideal = math.ceil(2 * REVIEWS / AT_ONCE) * SECONDS
    print(f"{2 * REVIEWS} calls: {took:.2f} s, {took / ideal:.2f} times the ideal {ideal:.2f} s. Stored: {again:.2f} s.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        # Under root, Postgres runs as another user, who has to pass through this folder.
        os.chmod(scratch, 0o711)
        asyncio.run(main(sys.argv[1], Path(scratch)))
