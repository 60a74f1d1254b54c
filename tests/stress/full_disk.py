"""Fills a site's disk while it saves labels, then makes room. It mounts a tmpfs, so it needs root."""

import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from demo import Site, demo


def fill(file: Path) -> None:
    try:
        with file.open("ab", buffering=0) as out:
            while True:
                out.write(bytes(1 << 20))
    except OSError:
        pass


def check(site: Site, filler: Path) -> None:
    [work] = site.rows(
        """select a.id, email, s.id as segment from assignments a join users u on u.id = user_id
           join reviews r using (bundle_id) join segments s on s.review_id = r.id
           where not exists (select from labels where assignment_id = a.id and segment_id = s.id) limit 1"""
    )
    token, saved = site.command("user", "token", work["email"]), 0

    def save() -> tuple[int, Any]:
        nonlocal saved
        change = {"segment": work["segment"], "version": saved, "verdict": "deficient", "explanation": f"Save {saved}"}
        status, reply = site.call("PUT", f"/assignments/{work['id']}/labels", {"changes": [change]}, token)
        assert status == 503 or reply["saved"], reply
        saved += status == 200
        return status, reply

    def recover() -> None:
        filler.unlink()
        started = time.monotonic()
        while save()[0] != 200:
            assert time.monotonic() < started + 60, "the site did not come back"
            time.sleep(0.1)
        print(f"  With room again, a save succeeded after {time.monotonic() - started:.1f} s.")

    fill(filler)
    while (refused := save())[0] == 200:
        assert saved < 10_000, "the disk is not full"
    print("A table cannot grow:", refused)
    assert "disk is full" in refused[1]["error"]["message"]
    recover()

    fill(filler)
    # Postgres stops if it cannot begin a file of its write-ahead log.
    psql = ["psql", "-h", str(site.data / "database/cluster"), "-U", "secondread", "postgres", "-Xc"]
    switch = "select pg_logical_emit_message(true, '', ''), pg_switch_wal()"
    assert any(subprocess.run([*psql, switch], capture_output=True).returncode for _ in range(20))
    time.sleep(6)
    print("The write-ahead log cannot grow:", refused := save())
    print("  The log says:", *{line.split("ERROR ")[1] for line in site.log.read_text().splitlines() if "did not start" in line})
    assert refused[0] == 503
    recover()

    history = site.rows(f"select explanation from label_history where assignment_id = '{work['id']}' and segment_id = '{work['segment']}' order by version")
    assert [row["explanation"] for row in history] == [f"Save {number}" for number in range(saved)]
    job = site.upload("/projects/demo/imports", [b"title,review\nNew,Good."])[1]
    assert site.finished(f"/projects/demo/imports/{job['id']}")["status"] == "preview"
    print(f"All {saved} acknowledged saves are there, and the worker takes jobs.")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        disk = Path(name, "disk")
        disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=160m", "full-disk", disk], check=True)
        try:
            with demo(disk, Path(name, "log")) as site:
                check(site, disk / "filler")
        finally:
            subprocess.run(["umount", disk], check=True)


if __name__ == "__main__":
    main()
