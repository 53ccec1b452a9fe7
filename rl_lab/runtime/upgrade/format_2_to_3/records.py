"""Format 2's origin.json, result.json and sweep.json."""

import copy
import re
from collections.abc import Iterable
from pathlib import Path

from rl_lab.runtime.digests import code_digest, read_code, variable_digests
from rl_lab.runtime.upgrade.common import Node, child
from rl_lab.runtime.upgrade.format_1_to_2.config import current_spelling

_VARIABLE = re.compile(r"\$\{oc\.env:\s*(\w+)[^{}]*\}")
_FIRST_SAVE_SECONDS = 60
"""A run that had trained this long had saved, unless `checkpoint.every` said otherwise."""


def upgrade_origin(origin: Node, stored_config: Node, run: Path) -> None:
    """It also gains what private.json would hold."""
    digests = {name: origin.get(name) for name in ("robot", "log")}
    digests["code"] = code_digest(read_code(run / "kept/code"))
    origin["kept"] = {name: digest for name, digest in digests.items() if digest}
    origin["environment"] = {name: str(value) for name, value in child(origin, "environment").items()}
    origin["values"] = hide_variables(copy.deepcopy(stored_config), origin.get("overrides", ()))
    origin["variables"] = variable_digests(origin["environment"] | origin["values"])
    _respell_overrides(origin)


def upgrade_sweep(sweep: Node) -> None:
    if search := child(sweep, "search"):
        search.setdefault("first_format", sweep["format"])
        _respell_overrides(search)


def upgrade_result(result: Node) -> None:
    seconds = result.get("wall_seconds")
    trained_long = isinstance(seconds, int | float) and seconds > _FIRST_SAVE_SECONDS
    if trained_long or result.get("status") in ("finished", "interrupted"):
        result.setdefault("saved_step", result.get("step", 0))


def _respell_overrides(origin: Node) -> None:
    """Format 2 still took format 1's spellings, and stored some of them as they were typed."""
    origin["overrides"] = [current_spelling(str(line)) for line in origin.get("overrides", ())]


def hide_variables(config: Node, overrides: Iterable[str]) -> dict[str, str]:
    """Put `${oc.env:NAME}` back wherever an override shows that it was. Gives the values that it replaced."""
    values: dict[str, str] = {}
    for override in overrides:
        key, _, typed = str(override).lstrip("+").partition("=")
        *parents, last = key.split(".")
        node = config
        for parent in parents:
            node = child(node, parent)
        variable, value = _VARIABLE.search(typed), node.get(last)
        if not variable or not isinstance(value, str) or _VARIABLE.search(value):
            continue
        name = variable[1]
        is_whole_value = _VARIABLE.fullmatch(typed.strip("'\"")) and values.get(name, value) == value
        if not is_whole_value:  # Then the value becomes a variable of its own.
            name = "RL_LAB_" + re.sub(r"\W", "_", key).upper()
        values[name] = value
        node[last] = f"${{oc.env:{name}}}"
    return values
