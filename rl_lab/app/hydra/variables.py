"""Values from environment variables. They may be secrets, so a stored config only names them."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from omegaconf.resolvers import oc

from rl_lab.core.errors import UserError

REFERENCE = re.compile(r"\$\{oc\.env:(\w+)\}")
_DECODED = re.compile(r"\$\{oc\.decode:(\$\{oc\.env:\w+\})\}")
_WHERE_TO_LOG = ("WANDB_PROJECT", "WANDB_ENTITY", "WANDB_RUN_GROUP", "WANDB_NAME", "WANDB_RUN_ID")
"""These are set in order to be sent."""
SHORTEST_SECRET = 4


@contextlib.contextmanager
def recording(stored: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Gives the variables that `${oc.env:...}` reads meanwhile. Those in `stored` win over the system's."""
    read: dict[str, str] = {}

    def resolve(name: str, *default: Any) -> str | None:
        value = stored.get(name, os.environ.get(name))
        if value is None:
            return oc.env(name, *default)
        if value and name not in _WHERE_TO_LOG:
            read[name] = value
        return value

    OmegaConf.register_new_resolver("oc.env", resolve, replace=True)
    try:
        yield read
    finally:
        OmegaConf.register_new_resolver("oc.env", oc.env, replace=True)


def hide(value: Any, node: Any, read: dict[str, str], values: dict[str, str], key: str = "") -> Any:
    """`value`, which `node` resolved to, with references in place of all that variables decided.

    Call it while `recording` into `read`. `values` gains what `reveal` will need.
    """
    hidden = value.copy()
    for name in value if isinstance(value, dict) else range(len(value)):
        read.clear()
        try:
            child = node[name]
        except (OmegaConfBaseException, LookupError):
            continue
        path = f"{key}.{name}" if key else str(name)
        if read:
            hidden[name] = _reference(value[name], dict(read), values, path)
        elif isinstance(value[name], dict | list):
            hidden[name] = hide(value[name], child, read, values, path)
    return hidden


def _reference(value: Any, read: dict[str, str], values: dict[str, str], key: str) -> str:
    (name, text), *others = read.items()
    reference = f"${{oc.env:{name}}}"
    if not others and REFERENCE.fullmatch(reference):
        if isinstance(value, str) and value.count(text) == 1:
            values[name] = text
            return value.replace(text, reference)
        if not isinstance(value, str) and _decode(text) == value:
            values[name] = text
            return f"${{oc.decode:{reference}}}"
    # The value was worked out from variables, so it becomes one itself.
    name = "RL_LAB_" + re.sub(r"\W", "_", key, flags=re.ASCII).upper()
    values[name] = value if isinstance(value, str) else json.dumps(value)
    return f"${{oc.env:{name}}}" if isinstance(value, str) else f"${{oc.decode:${{oc.env:{name}}}}}"


def reveal(value: Any, values: Mapping[str, str], from_system: bool = True) -> Any:
    """The inverse of `hide`. A variable that `values` lacks is read from the system, or stays a reference."""

    def look_up(reference: re.Match[str]) -> str:
        name = reference[1]
        if name not in values and name not in os.environ:
            raise UserError(f"This run reads the variable {name}, and keeps no value for it. Set {name}.")
        return values[name] if name in values else os.environ[name]

    if isinstance(value, dict):
        return {name: reveal(item, values, from_system) for name, item in value.items()}
    if isinstance(value, list):
        return [reveal(item, values, from_system) for item in value]
    if not isinstance(value, str):
        return value
    if not from_system and not values.keys() >= set(REFERENCE.findall(value)):
        return value
    if decoded := _DECODED.fullmatch(value):
        return _decode(REFERENCE.sub(look_up, decoded[1]))
    return REFERENCE.sub(look_up, value)


def scrub(text: str, values: Mapping[str, str]) -> str:
    """For an error's message, which may quote a variable."""
    for name, value in sorted(values.items(), key=lambda item: -len(item[1])):
        if len(value) >= SHORTEST_SECRET:
            text = text.replace(value, f"${{oc.env:{name}}}")
    return text


def _decode(text: str) -> Any:
    """As `oc.decode` does, for all but interpolations, which could read further variables."""
    with contextlib.suppress(ValueError):
        return json.loads(text)
    if "${" not in text:
        with contextlib.suppress(OmegaConfBaseException):
            holder = OmegaConf.create({"text": text, "value": "${oc.decode:${text}}"})
            resolved: Any = OmegaConf.to_container(holder, resolve=True)
            return resolved["value"]
    return text
