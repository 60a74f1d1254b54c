"""Running the Python libraries that the benchmarks of models compare with, each in a process of its own."""

import json
import os
import subprocess
import sys
import venv
from collections.abc import Callable
from pathlib import Path
from typing import Any

PACKAGES = ["sentence-transformers", "bert-score", "rouge-score", "onnxruntime", "gguf"]


def install_peers() -> str:
    """Gives the Python of a virtual environment in the cache folder."""
    folder = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "secondread-bench"
    if not (folder / "bin/pip").exists():
        venv.create(folder, with_pip=True)
    subprocess.check_call([folder / "bin/pip", "install", "--quiet", "--disable-pip-version-check", *PACKAGES])
    return str(folder / "bin/python")


def in_python(python: str, function: Callable[..., Any], *arguments: object, offline: bool = False) -> Any:
    """Calls a function of the running script in a new process that has the peers."""
    quiet = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1", "TRANSFORMERS_VERBOSITY": "error"}
    environment = {**os.environ, "HF_HUB_VERBOSITY": "error", **quiet, **({"HF_HUB_OFFLINE": "1"} if offline else {})}
    command = [python, sys.argv[0], "--call", function.__name__]
    return json.loads(subprocess.check_output(command, input=json.dumps(arguments), env=environment, text=True))


def start(script: dict[str, Any]) -> None:
    """Runs a script's `main`, or the function that `in_python` asks for."""
    if sys.argv[1:2] == ["--call"]:
        json.dump(script[sys.argv[2]](*json.load(sys.stdin)), sys.stdout)
    else:
        script["main"]()
