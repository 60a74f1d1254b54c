#!/usr/bin/env python3
"""Runs Second Read, Label Studio, Potato and pgbench on the same work, and prints how they compare.

It needs psql, pgbench and wrk, installs the peers from PyPI, and sends load only to its own servers on loopback.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import peers_serving as peers
from harness import (
    CONNECTIONS,
    HERE,
    Site,
    load,
    memory,
    papers,
    review_names,
    timed,
    write_lines,
)

PAPERS = 95
# Each row's name, and whether more is better.
ROWS = {
    "saves": ("Durable saves a second", True),
    "p99": ("Save, p99, ms", False),
    "views": ("Labelling views a second", True),
    "import": ("Import, ms", False),
    "export": ("Export, ms", False),
    "script": ("Script on the labelling page, kB", False),
    "memory": ("Idle memory without Postgres, MiB", False),
}


def ours(site: Site) -> dict[str, float]:
    site.download("", "/sign-in")
    found = {"memory": memory(site.server.pid, "Pss")}
    file = write_lines(site.folder / "papers.jsonl", papers(PAPERS))
    found["import"] = site.command("import", file, "--project", "study", "--without-labels")[0]
    site.command("import", write_lines(file, papers(CONNECTIONS, "Load")), "--project", "load", "--without-labels")
    for role, count in {"admin": 1, "adjudicator": 1, "annotator": CONNECTIONS}.items():
        site.add_people(role, count)
    for project in ("study", "load"):
        site.api("admin1", f"/projects/{project}/auto-assign", "POST")
    site.finish_labelling("study")
    site.api("admin1", "/projects/study/releases", "POST")
    export = "/api/v1/projects/study/export?format=jsonl"
    found["export"] = statistics.median(timed(lambda: site.download("admin1", export)) for _ in range(3))
    found["views"] = load(site.port, site.views("load"))[0]
    found["saves"], found["p99"] = load(site.port, site.saves("load"))
    person, assignment = site.work("load")[0]
    found["script"] = peers.script_kb(site, f"/assignments/{assignment}", site.header(person))
    return found


def show(own: dict[str, float], others: dict[str, dict[str, float]]) -> None:
    print(f"In brackets, how many times as good Second Read is.\n\n| | Second Read | {' | '.join(others)} |")
    print("|---|" + "--:|" * (1 + len(others)))
    for key, (name, rising) in ROWS.items():
        cells = [f"{own[key]:,.1f}"]
        for found in others.values():
            ratio = key in found and (own[key] / found[key]) ** (1 if rising else -1)
            cells.append(f"{found[key]:,.0f} ({ratio:,.{2 if ratio < 2 else 1}f})" if ratio else "")
        print(f"| {name} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of a release build")
    parser.add_argument("--peers", type=Path, default=HERE.parent / "target/peers", help="where the peers are installed")
    parser.add_argument("--alone", action="store_true", help="compare with pgbench only")
    options = parser.parse_args()
    if not options.alone:
        peers.install(options.peers)
    with tempfile.TemporaryDirectory() as folder, Site(options.program, Path(folder)) as site:
        own, others = ours(site), {"pgbench": {"saves": site.limit()}}
        if not options.alone:
            reviews = (paper[name] for number, paper in enumerate(papers(PAPERS)) for name in review_names(number))
            texts = [segment["segment_text"] for review in reviews for segment in review["review"]]
            others["Label Studio"] = peers.label_studio(options.peers.resolve() / "label-studio", site, texts)
            others["Potato"] = peers.potato(options.peers.resolve() / "potato", site, texts)
    show(own, others)


if __name__ == "__main__":
    main()
