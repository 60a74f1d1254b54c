"""Label Studio and Potato from their packages, on loopback, doing the work that `serving.py` gives Second Read."""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode, urljoin

from harness import CONNECTIONS, Client, Lane, Site, load, memory, timed, write_lines

PACKAGES = {"label-studio": "label-studio==1.23.*", "potato": "potato-annotation==2.12.*"}
# Each annotator goes round a bundle's worth of sentences.
SENTENCES = 120


def install(folder: Path) -> None:
    for name, package in PACKAGES.items():
        if not (folder / name / "bin/gunicorn").exists():
            subprocess.run([sys.executable, "-m", "venv", folder / name], check=True)
            subprocess.run([folder / name / "bin/pip", "install", "--quiet", package, "gunicorn"], check=True)


def script_kb(client: Client, page: str, headers: dict[str, str]) -> float:
    """Uncompressed: the page's own scripts, the files that it names, and what those import at once."""
    html = client.send(page, headers).decode()
    inline = re.findall(r"<script(?![^>]*json)[^>]*>(.*?)</script>", html, re.S)
    waiting, sizes = [urljoin(page, path) for path in re.findall(r'<script[^>]*src="([^"]+)"', html)], {}
    while waiting:
        path = waiting.pop()
        if path not in sizes and path.startswith("/") and not path.startswith("//"):
            script = client.send(path, headers)
            sizes[path] = len(script)
            waiting += [urljoin(path, name.decode()) for name in re.findall(rb'^(?:import|\}) .*?"(\.[^"]+)";$', script, re.M)]
    return (sum(sizes.values()) + len("".join(inline).encode())) / 1000


@contextmanager
def gunicorn(venv: Path, folder: Path, settings: dict[str, str], *arguments: str) -> Iterator[tuple[Client, float]]:
    """Gives a client, and the idle MiB of all its processes."""
    with socket.create_server(("127.0.0.1", 0)) as listener, (folder / "server.log").open("w") as log:
        run = [venv / "bin/gunicorn", "--bind", f"fd://{listener.fileno()}", "--timeout", "600", *arguments]
        server = subprocess.Popen(run, env=settings, cwd=folder, pass_fds=[listener.fileno()], stdout=log, stderr=log)
        client = Client(listener.getsockname()[1])
    try:
        client.send("/health", {})
        time.sleep(2)
        workers = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
        yield client, sum(memory(int(pid), "Pss") for pid in [server.pid, *workers])
    finally:
        server.terminate()
        server.wait()


LABEL_STUDIO_PEOPLE = """
import json, time
from django.test import Client
from organizations.models import Organization
from rest_framework.authtoken.models import Token
from users.models import User
people = [User.objects.create_user(f"annotator{number}@example.org", None) for number in range(%d)]
team = Organization.create_organization(created_by=people[0], title="Benchmark")
team.jwt.legacy_api_tokens_enabled = True
team.jwt.save()
for person in people:
    team.add_user(person)
    person.active_organization = team
    person.save()
browser = Client()
browser.force_login(people[0], "django.contrib.auth.backends.ModelBackend")
session = browser.session
session["last_login"] = time.time()
session.save()
print(json.dumps([session.session_key, [Token.objects.get_or_create(user=person)[0].key for person in people]]))
"""
# Saving these one by one would take it twenty minutes.
LABEL_STUDIO_LABELS = """
\\connect label_studio
set client_min_messages = warning;
create temporary table saved as select to_jsonb(c) as row from task_completion c limit 1;
truncate task_completion cascade;
insert into task_completion select (jsonb_populate_record(null::task_completion, row || jsonb_build_object(
    'id', task.id * 2 + n, 'task_id', task.id, 'completed_by_id', n, 'unique_id', gen_random_uuid()))).*
from saved, task, generate_series(1, 2) n;
analyze;
"""


def label_studio(venv: Path, site: Site, texts: list[str]) -> dict[str, float]:
    """Two workers, on the same Postgres server as ours."""
    folder, source = site.folder / "label-studio", next(venv.glob("lib/*/site-packages/label_studio"))
    folder.mkdir()
    site.sql("create database label_studio")
    settings = {
        **{"PATH": os.environ["PATH"], "HOME": str(folder), "BASE_DATA_DIR": str(folder)},
        **{"DJANGO_SETTINGS_MODULE": "core.settings.label_studio", "SECRET_KEY": secrets.token_hex(), "LOG_LEVEL": "ERROR"},
        **{"DJANGO_DB": "default", "POSTGRE_HOST": site.postgres[1], "POSTGRE_USER": "secondread", "POSTGRE_NAME": "label_studio"},
        **{"COLLECT_ANALYTICS": "false", "LATEST_VERSION_CHECK": "false", "SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": ""},
    }

    def manage(*arguments: str) -> str:
        ran = subprocess.run([venv / "bin/python", source / "manage.py", *arguments], env=settings, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    manage("migrate")
    session, tokens = json.loads(manage("shell", "-c", LABEL_STUDIO_PEOPLE % CONNECTIONS).splitlines()[-1])
    people = [{"Authorization": f"Token {token}"} for token in tokens]
    form = """<View><Text name="text" value="$text"/><TextArea name="why" toName="text"/>
              <Choices name="verdict" toName="text"><Choice value="fine"/><Choice value="deficient"/></Choices></View>"""
    parts = [("verdict", "choices", {"choices": ["deficient"]}), ("why", "textarea", {"text": ["Save $COUNT."]})]
    label = json.dumps({"result": [{"from_name": name, "to_name": "text", "type": kind, "value": value} for name, kind, value in parts]})
    with gunicorn(venv, folder, settings, "--workers", "2", "--pythonpath", str(source), "core.wsgi") as (client, idle):
        new = {"title": "Study", "label_config": form, "maximum_annotations": 2}
        project = json.loads(client.send("/api/projects", people[0], "POST", new))["id"]
        tasks = [{"text": text} for text in texts]
        found = {"memory": idle, "import": timed(lambda: client.send(f"/api/projects/{project}/import", people[0], "POST", tasks))}

        def lanes(*request: str) -> list[Lane]:
            return [Lane(one, *request, [(at * SENTENCES + n + 1, 0) for n in range(SENTENCES)]) for at, one in enumerate(people)]

        found["saves"], found["p99"] = load(client.port, lanes("POST", "/api/tasks/$ID/annotations/", label, '"result"'))
        found["views"] = load(client.port, lanes("GET", f"/api/tasks/$ID/?project={project}", "", '"annotations"'))[0]
        found["script"] = script_kb(client, f"/projects/{project}/data/?task=1", {"Cookie": f"sessionid={session}"})
        site.sql(LABEL_STUDIO_LABELS)
        out = []
        found["export"] = timed(lambda: out.append(client.send(f"/api/projects/{project}/export?exportType=JSON", people[0])))
        assert sum(len(task["annotations"]) for task in json.loads(out[0])) == 2 * len(texts)
    return found


def potato(venv: Path, site: Site, texts: list[str]) -> dict[str, float]:
    """One worker with eight threads, as it deploys itself. Its annotators start without labels, which is its best case."""
    folder, key = site.folder / "potato", secrets.token_hex()
    folder.mkdir()
    write_lines(folder / "data.jsonl", ({"id": str(at), "text": text} for at, text in enumerate(texts)))
    verdict = {"annotation_type": "radio", "name": "verdict", "description": "Verdict", "labels": ["fine", "deficient"]}
    config = {
        **{"annotation_task_name": "Study", "task_dir": ".", "output_annotation_dir": "out", "data_files": ["data.jsonl"]},
        **{"item_properties": {"id_key": "id", "text_key": "text"}, "user_config": {"allow_all_users": True}},
        **{"secret_key": key, "admin_api_key": key, "assignment_strategy": "fixed_order", "max_annotations_per_user": SENTENCES},
        "num_annotators_per_item": CONNECTIONS,
        "annotation_schemes": [verdict, {"annotation_type": "text", "name": "why", "description": "Why"}],
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    settings = {"PATH": os.environ["PATH"], "HOME": str(folder), "HF_HUB_OFFLINE": "1"}
    with gunicorn(venv, folder, settings, "--threads", "8", "potato.flask_server:create_app('config.yaml')") as (client, idle):
        people = []
        for number in range(CONNECTIONS):
            form = urlencode({"email": f"annotator{number}", "pass": key}).encode()
            reply = client.open("/register", {"Content-Type": "application/x-www-form-urlencoded"}, "POST", form)
            reply.read()
            people.append({"Cookie": reply.headers["Set-Cookie"].split(";")[0]})
            client.send("/annotate", people[-1])
        label = json.dumps({"instance_id": "$ID", "annotations": {"verdict:::deficient": "deficient", "why:::text_box": "Save $COUNT."}})
        items = [(at, 0) for at in range(SENTENCES)]
        found = {"memory": idle, "script": script_kb(client, "/annotate", people[0])}
        found["views"] = load(client.port, [Lane(one, "GET", "/annotate", "", "instance_id", items) for one in people])[0]
        found["saves"], found["p99"] = load(client.port, [Lane(one, "POST", "/updateinstance", label, '"success"', items) for one in people])
        # Its export reads a file for each annotator. Two are written from what it saved, as saving it all would take hours.
        time.sleep(2)
        state = json.loads((folder / "out/annotator0/user_state.json").read_text())
        labels = {str(at): state["instance_id_to_label_to_value"]["0"] for at in range(len(texts))}
        for number in range(CONNECTIONS):
            shutil.rmtree(folder / f"out/annotator{number}")
        for name in ("first", "second"):
            (folder / "out" / name).mkdir()
            whole = {**state, "user_id": name, "instance_id_ordering": list(labels), "instance_id_to_label_to_value": labels}
            (folder / "out" / name / "user_state.json").write_text(json.dumps(whole))
        export = ("/admin/api/export", {"X-API-Key": key}, "POST", {"format": "jsonl"})
        found["export"] = sorted(timed(lambda: client.send(*export)) for _ in range(3))[1]
        assert len((folder / "out/exports/jsonl/annotations.jsonl").read_text().splitlines()) == 2 * len(texts)
    return found
