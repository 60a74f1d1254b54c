"""Runs schemathesis against the OpenAPI document of a demo site. Arguments are passed on to it.

Generated input must never make the site call another host. So the routes that take an address are left out, and every
service that the site knows is a stand-in on loopback, which is also its proxy for anything else.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from demo import Site, demo

TAKE_AN_ADDRESS = ["PUT /providers", "POST /providers/test"]
# What each variable part of a path, or field of a body, can name. The ids in one row belong together.
THINGS = [
    "select slug as project from projects",
    """select b.id as bundle, s.id as segment, r.id as review, b.paper_id as paper, a.id as assignment, a.id as question, p.slug as project
       from bundles b join projects p on p.id = b.project_id join reviews r on r.bundle_id = b.id
       join segments s on s.review_id = r.id and s.position = 2 left join assignments a on a.bundle_id = b.id""",
    """select r.id as run, e.id as entry, (select min(id) from calls) as call, slug as project
       from runs r join projects p on p.id = project_id left join entries e on e.run_id = r.id""",
    "select i.id as import, slug as project from imports i join projects p on p.id = project_id",
    "select id as report from reports",
    "select a.id as article, slug as project from articles a join projects p on p.id = project_id",
    "select key from error_types",
    "select id as invitation from links where project_id is not null",
    "select json_agg(id) as entries, min(id::text) as first, max(id::text) as second from entries",
    # Not one whose token is in use, as it may be deactivated.
    "select id as user, id as user_id from users where email like 'spare%'",
    # Nor one of those tokens.
    "select gen_random_uuid() as credential",
    # What random text seldom hits on.
    """select 'stand-in' as provider, 'any' as model, 'labeling-all' as prompt, 'neglect' as error_type, 'new' as slug, 'A name' as name, version,
              'new@example.org' as email, 'new@example.org' as emails, 2 as annotators_per_bundle from generate_series(0, 2) version""",
]


class StandIn(BaseHTTPRequestHandler):
    """A model that finds nothing wrong, and an index and an OpenReview that hold nothing."""

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        choice = {"message": {"content": "None."}, "finish_reason": "stop"}
        body = json.dumps({"choices": [choice], "total": 0, "results": [], "message": {"items": []}, "groups": [], "notes": []}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_: Any) -> None:
        pass


def world(site: Site, stand_in: str) -> dict[str, Any]:
    assert site.call("PUT", "/providers", {"name": "stand-in", "kind": "openai", "base_url": stand_in})[0] == 204
    run = site.call("POST", "/projects/demo/critiques", {"provider": "stand-in", "model": "any", "limit": 1})[1]["run"]
    site.finished(f"/projects/demo/runs/{run['id']}")
    site.upload("/projects/demo/imports", [b"title,review\nNew,Good."])
    site.call("POST", "/projects/demo/invitations", {"emails": "invited@example.org", "roles": ["annotator"]})
    site.call("PUT", "/projects/demo/leaderboard/publication", {"published": True})
    adjudicator = site.command("user", "token", "adjudicator@demo.invalid")
    for bundle in site.rows("select id from bundles"):
        site.call("POST", f"/bundles/{bundle['id']}/adjudicator", token=adjudicator)
    people = [row["email"] for row in site.rows("select email from users")]
    for spare in (f"spare{number}@example.org" for number in range(8)):
        site.command("user", "add", spare)
        site.command("user", "roles", spare, "--project", "demo", "annotator")
    return {"tokens": [site.command("user", "token", email) for email in people], "things": [site.rows(query) for query in THINGS]}


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), StandIn)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stand_in = f"http://127.0.0.1:{server.server_port}"
    settings = dict.fromkeys(["ALL_PROXY", "HF_ENDPOINT", "OPENREVIEW_API_V1", "OPENREVIEW_API_V2"], stand_in)
    for index in ["SEMANTIC_SCHOLAR", "OPENALEX", "CROSSREF"]:
        settings |= {f"{index}_URL": stand_in, f"{index}_RATE": "1000"}
    with tempfile.TemporaryDirectory() as name, demo(Path(name), Path(name, "log"), settings) as site:
        Path(name, "world.json").write_text(json.dumps(world(site, stand_in)))
        run = [sys.executable, "-m", "schemathesis.cli", "run", f"{site.api}/openapi.json", "--seed=1", "--max-examples=25", "--request-timeout=60"]
        run += ["--phases=coverage,fuzzing", "--continue-on-failure", "--no-shrink", "--suppress-health-check=all", "--warnings=off"]
        run += ["--checks=not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"]
        # Signing out would end a token that the other calls need.
        run += [f"--exclude-name={operation}" for operation in [*TAKE_AN_ADDRESS, "DELETE /session"]]
        env = {"SCHEMATHESIS_HOOKS": "api_hooks", "PYTHONPATH": str(Path(__file__).parent.resolve()), "PYTHONDONTWRITEBYTECODE": "1"}
        failed = subprocess.run(run + sys.argv[1:], cwd=name, env=os.environ | env | {"NO_PROXY": "127.0.0.1"}).returncode
        # The jobs that it has started count too.
        deadline = time.monotonic() + 120
        while site.rows("select from graphile_worker.jobs where run_at <= now()") and time.monotonic() < deadline:
            time.sleep(1)
        faults = {line.split(" ", 1)[-1] for line in site.log.read_text().splitlines() if "ERROR" in line or "panicked" in line}
        print(f"{len(faults)} faults in the server's log.", *sorted(faults), sep="\n")
    sys.exit(failed or bool(faults))


if __name__ == "__main__":
    main()
