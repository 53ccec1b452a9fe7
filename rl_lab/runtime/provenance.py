"""Which code made a run."""

import contextlib
import json
import platform
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

PACKAGES = ("rl-lab", "torch", "numpy", "gymnasium", "pybullet", "hydra-core")


def provenance() -> dict[str, Any]:
    versions = {"python": platform.python_version()} | {name: metadata.version(name) for name in PACKAGES}
    return {"versions": versions, "git_commit": _commit(), "host": platform.node()}


def _commit() -> str | None:
    """Of rl-lab itself: its checkout's, with `-dirty` if changed, or the one that pip installed."""
    checkout = Path(__file__).parents[2]
    if (checkout / ".git").exists():
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            return subprocess.run(
                command, cwd=checkout, capture_output=True, text=True, check=True
            ).stdout.strip()
    source = json.loads(metadata.distribution("rl-lab").read_text("direct_url.json") or "{}")
    return source.get("vcs_info", {}).get("commit_id")
