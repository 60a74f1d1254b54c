"""A demo site on loopback, for the scripts beside this file. SECONDREAD_BIN names the program."""

import json
import os
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PROGRAM = os.environ.get("SECONDREAD_BIN", str(Path(__file__).parents[2] / "target/debug/secondread"))
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Site:
    def __init__(self, data: Path, log: Path, settings: dict[str, str], before: Callable[[], None] | None) -> None:
        self.data, self.log = data, log
        # Nothing else of the caller's environment, so no key, mail server or database of theirs.
        self.env = {"PATH": os.environ["PATH"], "SECONDREAD_DATA": str(data), "HF_HUB_OFFLINE": "1", "HF_HOME": str(data / "models")}
        serve = [PROGRAM, "serve", "--demo", "--listen", "127.0.0.1:0"]
        self.process = subprocess.Popen(
            serve, env=self.env | settings, stdout=subprocess.PIPE, stderr=log.open("w"), text=True, preexec_fn=before
        )

    def prepare(self) -> None:
        self.api = self.process.stdout.readline().split()[-1] + "/api/v1"
        self.command("user", "add", "admin@example.org", "--admin")
        self.token = self.command("user", "token", "admin@example.org")

    def command(self, *arguments: str) -> str:
        return subprocess.run([PROGRAM, *arguments], env=self.env, capture_output=True, text=True, check=True).stdout.strip()

    def rows(self, query: str) -> list[dict[str, Any]]:
        psql = ["psql", "-h", str(self.data / "database/cluster"), "-U", "secondread", "postgres", "-XAtc"]
        return json.loads(subprocess.check_output([*psql, f"select coalesce(json_agg(found), '[]') from ({query}) found"]))

    def call(self, method: str, path: str, body: Any = None, token: str = "", headers: dict[str, str] | None = None) -> tuple[int, Any]:
        """As the site admin, unless another token is given. A dictionary is sent as JSON."""
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        headers = {"Authorization": f"Bearer {token or self.token}"} | (headers or {})
        try:
            reply = DIRECT.open(urllib.request.Request(self.api + path, body, headers, method=method), timeout=120)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        return reply.status, json.loads(reply.read() or "null")

    def upload(self, path: str, files: Iterable[bytes]) -> tuple[int, Any]:
        head = b'--part-of-the-form\r\nContent-Disposition: form-data; name="file"; filename="file"\r\n\r\n'
        form = b"".join(head + content + b"\r\n" for content in files) + b"--part-of-the-form--\r\n"
        return self.call("POST", path, form, headers={"Content-Type": "multipart/form-data; boundary=part-of-the-form"})

    def finished(self, path: str) -> dict[str, Any]:
        deadline = time.monotonic() + 300
        while (job := self.call("GET", path)[1]).get("status") in ("queued", "running", None):
            assert time.monotonic() < deadline, f"{path} never finished"
            time.sleep(0.1)
        return job


@contextmanager
def demo(data: Path, log: Path, settings: dict[str, str] | None = None, before: Callable[[], None] | None = None) -> Iterator[Site]:
    site = Site(data, log, settings or {}, before)
    try:
        site.prepare()
        yield site
    finally:
        crashed = site.process.poll() is not None
        site.process.terminate()
        site.process.wait()
        if crashed:
            print(log.read_text()[-2000:])
            # The last process to leave stops the private Postgres.
            site.command("user", "list")
