"""Gives most of schemathesis's requests real ids and a real person, since random ones end at 404."""

import atexit
import json
import random
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import schemathesis

WORLD = json.loads(Path("world.json").read_text())
RANDOM = random.Random(1)
# For each operation, the choices that were let in, and those that succeeded.
ADMITTED: dict[str, list[dict[str, Any]]] = defaultdict(list)
SUCCEEDED: dict[str, list[dict[str, Any]]] = defaultdict(list)
CHOSEN: dict[str, dict[str, Any]] = {}
STATUSES: Counter[int] = Counter()


def choose(operation: str) -> dict[str, Any]:
    if (known := SUCCEEDED[operation] or ADMITTED[operation]) and RANDOM.random() < (0.8 if SUCCEEDED[operation] else 0.3):
        return RANDOM.choice(known)
    ids = {"token": RANDOM.choice(WORLD["tokens"])}
    for rows in filter(None, WORLD["things"]):
        row = RANDOM.choice(rows)
        if "project" not in ids or any(f"{{{name}}}" in operation for name in row if name != "project"):
            ids |= row
        ids = row | ids
    return ids


def with_ids(value: Any, ids: dict[str, Any]) -> Any:
    if isinstance(value, list):
        return [with_ids(item, ids) for item in value]
    if isinstance(value, dict):
        return {key: ids[key] if ids.get(key) is not None and RANDOM.random() < 0.85 else with_ids(item, ids) for key, item in value.items()}
    return value


@schemathesis.hook
def before_call(context: Any, case: schemathesis.Case, kwargs: dict[str, Any]) -> None:
    ids = CHOSEN[case.id] = choose(case.operation.label)
    case.path_parameters, case.query, case.body = (with_ids(part, ids) for part in (case.path_parameters, case.query, case.body))
    for name in {"user", "credential"} & set(case.path_parameters or {}):
        case.path_parameters[name] = ids[name]
    case.headers["Authorization"] = f"Bearer {ids['token']}"


@schemathesis.hook
def after_call(context: Any, case: schemathesis.Case, response: schemathesis.Response) -> None:
    ids, status = CHOSEN.pop(case.id), response.status_code
    STATUSES[status] += 1
    if status not in (401, 403, 404, 405):
        (SUCCEEDED if status < 300 else ADMITTED)[case.operation.label].append(ids)


@atexit.register
def report() -> None:
    never = sorted(operation for operation, choices in SUCCEEDED.items() if not choices)
    print(f"{STATUSES.total()} requests: {dict(sorted(STATUSES.items()))}")
    print(f"{len(SUCCEEDED) - len(never)} of {len(SUCCEEDED)} operations succeeded at least once. Not these:", ", ".join(never))
