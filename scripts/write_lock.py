"""Writes requirements.lock: the installed version of all that pyproject.toml requires, with every extra.

To upgrade a package, upgrade it in .venv, run the tests, then run this with .venv's Python.
"""

import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).resolve().parent.parent


def main() -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    lines = [
        *project["dependencies"],
        *(line for extra in project["optional-dependencies"].values() for line in extra),
    ]
    waiting = [Requirement(line) for line in lines if not line.startswith(project["name"])]
    seen: set[tuple[str, str]] = set()
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        for extra in {"", *requirement.extras}:
            if (name, extra) not in seen:
                seen.add((name, extra))
                needs = map(Requirement, metadata.requires(name) or ())
                waiting += [
                    need for need in needs if not need.marker or need.marker.evaluate({"extra": extra})
                ]
    pins = [
        f"{name}=={Version(metadata.version(name)).public}" for name in sorted({name for name, _ in seen})
    ]
    heading = "# Constraints for pip, written by scripts/write_lock.py."
    (ROOT / "requirements.lock").write_text("\n".join([heading, *pins, ""]), encoding="utf-8")


if __name__ == "__main__":
    main()
