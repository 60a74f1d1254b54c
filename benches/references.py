#!/usr/bin/env python3
"""Times loading synthetic works into the local index, and checking references against them.

    benches/references.py PATH/TO/secondread [WORKS]

Words and surnames follow Zipf's law, and a third of the titles' words come in stock phrases, so that some keys are
shared by tens of thousands of works. It works in a temporary folder, or in the empty database at DATABASE_URL.
"""

import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

REFERENCES = 2000
Work = dict[str, Any]


def zipf(rng: random.Random, items: list[str], shift: int) -> Callable[[int], list[str]]:
    weights = list(itertools.accumulate(1 / (rank + shift) for rank in range(len(items))))
    return lambda count: rng.choices(items, cum_weights=weights, k=count)


def works(rng: random.Random) -> Iterator[Work]:
    def coin(count: int) -> list[str]:
        return ["".join(rng.choices("etaoinshrdlucmfpgwybvk", k=rng.randint(4, 10))) for _ in range(count)]

    words = zipf(rng, coin(100_000), 5)
    phrases = zipf(rng, [" ".join(words(2)) for _ in range(5000)], 3)
    surnames, given = zipf(rng, coin(200_000), 4), zipf(rng, coin(5000), 10)
    journals = zipf(rng, [f"Journal of {' '.join(words(2)).title()}" for _ in range(3000)], 10)
    for number in itertools.count():
        parts = words(rng.randint(3, 8)) + phrases(rng.randint(1, 2)) + rng.sample(["of", "for", "in", "the"], 2)
        rng.shuffle(parts)
        authors, page = rng.randint(1, 7), rng.randint(1, 3000)
        yield {
            "id": number,
            "title": " ".join(parts).capitalize(),
            "authors": [f"{a} {b}".title() for a, b in zip(given(authors), surnames(authors), strict=True)],
            "journal": journals(1)[0],
            "year": 2025 - min(int(rng.expovariate(0.12)), 60),
            "volume": rng.randint(1, 90),
            "pages": f"{page}-{page + 11}",
            "doi": f"10.5555/{number}",
        }


def cite(work: Work, kind: int) -> tuple[Work, str]:
    """A right citation, one with a wrong word and no DOI, or one with a wrong year; and the verdict that is due."""
    changes = [{}, {"title": "Rethinking " + work["title"].split(" ", 1)[1], "doi": None}, {"year": 1950}][kind]
    return work | changes, "wrong_details" if changes else "verified"


def main(program: str, count: int = 1_000_000) -> None:
    source = works(random.Random(1))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Under root, Postgres runs as another user, who has to pass through this folder.
        folder.chmod(0o711)

        def run(*arguments: str | Path) -> tuple[float, str]:
            start, environment = time.monotonic(), os.environ | {"SECONDREAD_DATA": str(folder / "data")}
            output = subprocess.check_output([program, "refs", *arguments, "--json"], env=environment, text=True)
            return time.monotonic() - start, output

        cited = [(work, "not_found") for work in itertools.islice(source, REFERENCES // 4)]
        step = max(1, count // (REFERENCES - len(cited)))
        with (folder / "works.jsonl").open("w") as file:
            for number, work in enumerate(itertools.islice(source, count)):
                print(json.dumps(work), file=file)
                if number % step == 0 and len(cited) < REFERENCES:
                    cited.append(cite(work, len(cited) % 3))
        (folder / "cited.jsonl").write_text("".join(json.dumps(work) + "\n" for work, _ in cited))

        seconds, _ = run("load", folder / "works.jsonl")
        print(f"Loaded {count:,} works in {seconds:.1f} s: {count / seconds:,.0f} a second")
        for _ in range(3):
            seconds, output = run("check", folder / "cited.jsonl")
            verdicts = [json.loads(line)["verdict"] for line in output.splitlines()]
            right = Counter(found == due for found, (_, due) in zip(verdicts, cited, strict=True))[True]
            print(f"Checked {len(cited) / seconds:,.0f} references a second; {right:,} of {len(cited):,} verdicts as due")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
