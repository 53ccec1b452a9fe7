"""Which of the names in a stored config may be called without the user's word, and `--trust`."""

import contextlib
import contextvars
import functools
import importlib
import inspect
import os
import re
from collections.abc import Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from rl_lab.core.errors import UserError
from rl_lab.core.keys import key_file
from rl_lab.core.settings import TARGET

TRUST = "--trust"
_NAMING_KEYS = (TARGET, "agent", "factory")
_PART_PACKAGES = (
    *("rl_lab.agents", "rl_lab.learners", "rl_lab.models", "rl_lab.robots", "rl_lab.envs.wrappers"),
    *("gymnasium.wrappers", "gymnasium.envs"),
)
"""Every class in these only computes, whatever settings it is given."""
_OTHER_PARTS = ("rl_lab.learners.distillation.no_critic", "rl_lab.envs.robots.RobotEnv")
"""Parts that no packaged file names."""
_ENV_MODULES = ("", "gymnasium", "pybullet_envs_gymnasium")
SHOWN = 3

_asked = contextvars.ContextVar("trust", default=False)
_marking = contextvars.ContextVar("marking", default=True)


@contextlib.contextmanager
def trusting(trust: bool) -> Iterator[None]:
    """Under `--trust`, each run that is opened meanwhile may run its code."""
    token = _asked.set(trust or _asked.get())
    try:
        yield
    finally:
        _asked.reset(token)


def trust_was_given() -> bool:
    return _asked.get()


@contextlib.contextmanager
def leaving_no_mark() -> Iterator[None]:
    """For a verb that never writes to a run: `--trust` then holds for this command alone."""
    token = _marking.set(False)
    try:
        yield
    finally:
        _marking.reset(token)


def trust_is_remembered() -> bool:
    return _marking.get()


def foreign_names(node: Any, key: str = "") -> list[str]:
    """Each setting that would run code other than our parts and Gymnasium's, or read a variable."""
    if isinstance(node, Mapping | list):
        items = node.items() if isinstance(node, Mapping) else enumerate(node)
        return [name for part, item in items for name in foreign_names(item, f"{key}.{part}".lstrip("."))]
    if not isinstance(node, str):
        return []
    if key.rpartition(".")[2] in _NAMING_KEYS:
        is_foreign = not _is_part(node)
    elif key == "env.id":
        module, _, name = node.rpartition(":")
        is_foreign = module not in _ENV_MODULES or name.startswith("rl_lab/")  # Ours take overrides.
    else:
        is_foreign = TARGET in node
    return [f"{key}={node}"] if is_foreign or "${" in node else []


def outside_links(folder: Path) -> list[str]:
    """Through one of these, a run could upload or write over any file of the user's."""
    links, inside = [], folder.resolve()
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in folders + files):
            if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(inside):
                links.append(f"the link {path.relative_to(folder)}")
        folders[:] = [name for name in folders if name != "wandb"]  # W&B links its own logs from there.
    return links


def refusal(folder: Path, names: list[str]) -> UserError:
    shown = ", ".join(names[:SHOWN]) + (", …" if len(names) > SHOWN else "")
    how_often = "once" if trust_is_remembered() else "each time"
    return UserError(
        f"{folder} is not marked as yours, and would run its own code or reach your variables or files: "
        f"{shown}\n"
        f"If you trust it, add --trust (in Python, trust=True). That is needed {how_often}. For your own "
        f"runs from another machine, copy {key_file()} from there instead."
    )


def _is_part(name: str) -> bool:
    if name in _packaged_names() or name in _OTHER_PARTS:
        return True
    module, _, attribute = name.rpartition(".")
    if not _holds_parts(module) or not re.fullmatch(r"[\w.]+", name):
        return False
    try:
        part = getattr(importlib.import_module(module), attribute)
    except Exception:  # Gymnasium has errors of its own for a missing dependency.
        return False
    return inspect.isclass(part) and _holds_parts(part.__module__)  # Not one that the module imports.


def _holds_parts(module: str) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in _PART_PACKAGES)


@functools.cache
def _packaged_names() -> set[str]:
    files = Path(str(resources.files("rl_lab.conf"))).rglob("*.yaml")
    pattern = re.compile(r"\b(?:_target_|agent): *(rl_lab\.[\w.]+)")
    return {name for file in files for name in pattern.findall(file.read_text("utf-8"))}
