"""Before format 3, origin.json had its own keys for digests, and config.yaml held variables' values."""

import copy
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rl_lab.runtime.digests import code_digest, read_code, variable_digests

_VARIABLE = re.compile(r"\$\{oc\.env:\s*(\w+)[^{}]*\}")


def upgrade_origin(origin: dict[str, Any], config: dict[str, Any], run: Path) -> dict[str, Any]:
    """`config` is as it is stored. What private.json would hold is in the result too."""
    kept = {name: origin.get(name) for name in ("robot", "log")}
    kept["code"] = code_digest(read_code(run / "kept/code"))
    environment = {name: str(value) for name, value in origin.get("environment", {}).items()}
    _, values = without_variables(config, origin.get("overrides", ()))
    return origin | {
        "kept": {name: digest for name, digest in kept.items() if digest},
        "variables": variable_digests(environment | values),
        "environment": environment,
        "values": values,
    }


def without_variables(
    config: dict[str, Any], overrides: Iterable[str]
) -> tuple[dict[str, Any], dict[str, str]]:
    """The config with `${oc.env:NAME}` wherever an override shows that it was, and the values."""
    values: dict[str, str] = {}
    for override in overrides:
        key, _, typed = str(override).partition("=")
        if not _VARIABLE.search(typed):
            continue
        config = copy.deepcopy(config)
        *parents, last = key.lstrip("+").split(".")
        node: Any = config
        for parent in parents:
            node = node.get(parent) if isinstance(node, dict) else None
        if isinstance(node, dict) and isinstance(node.get(last), str) and not _VARIABLE.search(node[last]):
            name = _VARIABLE.findall(typed)[0]
            if not _VARIABLE.fullmatch(typed.strip("'\"")) or values.get(name, node[last]) != node[last]:
                name = "RL_LAB_" + re.sub(r"\W", "_", key.lstrip("+")).upper()
            values[name], node[last] = node[last], f"${{oc.env:{name}}}"
    return config, values
