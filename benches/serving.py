#!/usr/bin/env python3
"""Times a whole study through commands, the API and pages, and compares saves with pgbench in the same run.

    benches/serving.py PATH/TO/secondread [PAPERS]

It needs wrk and pgbench, works in a temporary folder, and sends load only to its own server on loopback.
"""

import http.client
import json
import os
import random
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
ANNOTATORS, CONNECTIONS, SECONDS = 40, 16, 8
TYPES = ["Neglect", "Misunderstanding", "Vague Critique", "Out-of-scope"]


def write_papers(path: Path, count: int, seed: int) -> None:
    """Papers the size of real ones: 45 kB of body, and four reviews of 28 sentences, 6% of them deficient."""
    rng = random.Random(seed)
    words = ["".join(rng.choices("etaoinshrdlucmfp", k=rng.randint(2, 10))) for _ in range(4000)]
    weights = [sum(1 / rank for rank in range(1, last + 1)) for last in range(1, len(words) + 1)]

    def sentence() -> str:
        return " ".join(rng.choices(words, cum_weights=weights, k=rng.randint(10, 28))).capitalize() + "."

    def segment() -> dict[str, Any]:
        fault = {"reliability": "No", "error_type": rng.choice(TYPES), "explanation": sentence()}
        label = fault if rng.random() < 0.06 else {"reliability": "Yes"}
        return {"segment_text": sentence(), "topic_class_1": "topic", **label}

    with path.open("w") as file:
        for number in range(count):
            body = "\n\n".join(" ".join(sentence() for _ in range(6)) for _ in range(55))
            reviews = {f"review#{n}": {"review": [segment() for _ in range(28)], "score": {}} for n in range(1, 5)}
            decision = rng.choice(["accepted", "rejected"])
            print(json.dumps({"title": f"Paper {seed} {number}", "decision": decision, "body_text": body, **reviews}), file=file)


class Site:
    def __init__(self, program: str, folder: Path) -> None:
        self.program, self.folder = program, folder
        self.environment = {"PATH": os.environ["PATH"], "SECONDREAD_DATA": str(folder)}
        serve = [program, "serve", "--listen", "127.0.0.1:0"]
        self.server = subprocess.Popen(serve, env=self.environment, stdout=subprocess.PIPE, text=True)
        self.url = self.server.stdout.readline().split()[-1]

    def command(self, *arguments: object) -> str:
        run = [self.program, *map(str, arguments)]
        return subprocess.run(run, env=self.environment, check=True, capture_output=True, text=True).stdout.strip()

    def person(self, name: str, roles: str) -> str:
        email = f"{name}@example.org"
        self.command("user", "add", email)
        for project in ("gold", "study", "load"):
            self.command("user", "roles", email, "--project", project, roles)
        return self.command("user", "token", email)

    def send(self, token: str, path: str, method: str = "GET", body: object = None) -> bytes:
        connection = http.client.HTTPConnection(self.url.removeprefix("http://"))
        connection.request(method, path, body and json.dumps(body), {"Authorization": f"Bearer {token}"})
        reply = connection.getresponse()
        content = reply.read()
        if reply.status >= 300:
            raise RuntimeError(f"{method} {path}: {reply.status} {content[:200]!r}")
        return content

    def api(self, token: str, path: str, method: str = "GET", body: object = None) -> Any:
        return json.loads(self.send(token, f"/api/v1{path}", method, body) or "null")

    def memory(self) -> str:
        status = Path(f"/proc/{self.server.pid}/status").read_text()
        now, peak = (int(re.search(rf"{name}:\s+(\d+)", status)[1]) >> 10 for name in ("VmRSS", "VmHWM"))
        return f"{now} MiB, at most {peak} MiB so far"


def timed(name: str, work: Callable[[], Any], runs: int = 1) -> Any:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    print(f"{name:<58}{statistics.median(times) * 1000:>10.1f} ms", flush=True)
    return result


def segment_ids(view: dict[str, Any]) -> list[str]:
    return [segment["id"] for review in view["reviews"] for segment in review["segments"]]


def label_everything(site: Site, annotators: list[str], chair: str) -> None:
    rng, fine = random.Random(1), {"verdict": "fine"}
    fault = {"verdict": "deficient", "error_type": "neglect", "explanation": "The paper says so in its second table."}
    for token in annotators:
        for assignment in site.api(token, "/projects/study/work")["assignments"]:
            path = f"/assignments/{assignment['id']}"
            ids = segment_ids(site.api(token, path))
            changes = [{"segment": one, "version": 0, **(fault if rng.random() < 0.06 else fine)} for one in ids]
            site.api(token, f"{path}/labels", "PUT", {"changes": changes})
            site.api(token, f"{path}/submit", "POST")
    timed("page: the adjudication queue", lambda: site.send(chair, "/projects/study/adjudication"), 5)
    while waiting := [b for b in site.api(chair, "/projects/study/adjudication")["bundles"]["items"] if b["status"] == "waiting"]:
        for path in (f"/bundles/{bundle['id']}" for bundle in waiting):
            site.api(chair, f"{path}/adjudicator", "POST")
            changes = [{"segment": one, "version": 0, **fault} for one in site.api(chair, f"{path}/desk")["disputes"]]
            site.api(chair, f"{path}/decisions", "PUT", {"changes": changes})
            site.api(chair, f"{path}/finalize", "POST")
    timed("page: the desk", lambda: site.send(chair, f"{path}/desk"), 5)


def load(site: Site, annotators: list[str]) -> None:
    lanes = []
    for token in annotators[:CONNECTIONS]:
        assignment = site.api(token, "/projects/load/work")["assignments"][0]["id"]
        view = site.api(token, f"/assignments/{assignment}")
        lanes.append(" ".join([token, assignment, *segment_ids(view)]))
    (site.folder / "lanes").write_text("\n".join(lanes))
    bundle = f"/bundles/{view['bundle_id']}"
    timed("API: a paper's text, first time", lambda: site.api(token, f"{bundle}/paper"))
    timed("API: a paper's text", lambda: site.api(token, f"{bundle}/paper"), 5)
    timed("API: evidence for a sentence", lambda: site.api(token, f"{bundle}/segments/{segment_ids(view)[3]}/evidence"), 5)

    def wrk(mode: str) -> float:
        options = [f"-t{CONNECTIONS}", f"-c{CONNECTIONS}", f"-d{SECONDS}s", "--latency", "-s", HERE / "load.lua"]
        out = subprocess.check_output(["wrk", *options, site.url, "--", site.folder / "lanes", mode], text=True)
        if "Non-2xx" in out or "refused" in out:
            raise RuntimeError(out)
        rate, slowest = float(re.search(r"Requests/sec:\s+(\S+)", out)[1]), re.search(r"99%\s+(\S+)", out)[1]
        print(f"{mode} a second: {rate:.0f}, p99 {slowest}")
        return rate

    saves = wrk("saves")
    wrk("views")
    server = ["-h", site.folder / "database/cluster", "-U", "secondread"]
    tables = """create table limit_labels (who int, segment int, version int, label text, primary key (who, segment));
                create table limit_history (like limit_labels, primary key (who, segment, version))"""
    subprocess.run(["psql", "-q", *server, "-c", tables, "postgres"], check=True)
    options = ["-n", "-M", "prepared", f"-c{CONNECTIONS}", "-j2", f"-T{SECONDS}", "-f", HERE / "limit.sql", "postgres"]
    limit = float(re.search(r"tps = (\S+)", subprocess.check_output(["pgbench", *server, *options], text=True))[1])
    print(f"pgbench, an upsert and a history row: {limit:.0f} a second. Saves reach {saves / limit:.0%} of that.")


def study(site: Site, papers: int) -> None:
    site.send("", "/sign-in")
    print(f"{papers} papers, {papers * 112} sentences. Idle server: {site.memory()}")
    for seed, (project, count) in enumerate([("gold", papers), ("study", papers), ("load", 40)]):
        file = site.folder / f"{project}.jsonl"
        write_papers(file, count, seed)
        options = [] if project == "gold" else ["--without-labels"]
        timed(f"command: import {count} papers {' '.join(options)}", lambda: site.command("import", file, "--project", project, *options))
    admin, chair = site.person("admin", "admin"), site.person("chair", "adjudicator")
    annotators = [site.person(f"annotator{number}", "annotator") for number in range(ANNOTATORS)]
    timed("page: open papers", lambda: site.send(annotators[0], "/projects/study/work"), 5)
    timed(f"API: auto-assign {papers * 2} places", lambda: site.api(admin, "/projects/study/auto-assign", "POST"))
    site.api(admin, "/projects/load/auto-assign", "POST")
    timed("API: label, submit and adjudicate it all", lambda: label_everything(site, annotators, chair))
    timed("API: release", lambda: site.api(admin, "/projects/study/releases", "POST"))

    rows = ({"paper": f"Paper 1 {p}", "review": f"review#{r}", "segment": s, "explanation": "It is in the paper."}
            for p in range(papers) for r in range(1, 5) for s in range(0, 28, 7))  # fmt: skip
    (site.folder / "flags.jsonl").write_text("\n".join(map(json.dumps, rows)))
    timed("command: score", lambda: site.command("score", site.folder / "flags.jsonl", "--project", "study"))
    timed("command: stats", lambda: site.command("stats", "--project", "study"), 3)
    for name in ("reviewcritique", "jsonl", "csv", "xlsx", "parquet", "archive"):
        export = ["export", "--project", "study", "--format", name, "--output", site.folder / "out"]
        timed(f"command: export {papers * 224} labels as {name}", lambda: site.command(*export), 3)
    for query in ("format=jsonl", "format=jsonl&release=current"):
        timed(f"API: export?{query}", lambda: site.send(admin, f"/api/v1/projects/study/export?{query}"), 3)
    pages = "dashboard bundles meeting reports work-report leaderboard runs stats releases members audit diff?from=1&to=current"
    for page in pages.split():
        timed(f"page: {page}", lambda: site.send(admin, f"/projects/study/{page}"), 5)
    timed("page: an annotator's papers", lambda: site.send(annotators[0], "/projects/study/work"), 5)
    timed("command: backup", lambda: site.command("backup", site.folder / "out"))
    load(site, annotators)
    print(f"Server: {site.memory()}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        running = Site(sys.argv[1], Path(temporary))
        try:
            study(running, int(sys.argv[2]) if len(sys.argv) > 2 else 100)
        finally:
            running.server.send_signal(signal.SIGINT)
            running.server.wait()
