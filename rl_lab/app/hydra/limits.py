"""Refusing a config that would take too long to expand, before anything expands it."""

import functools
import re
from pathlib import Path
from typing import Any

import yaml

from rl_lab.core.errors import UserError
from rl_lab.core.settings import flatten

MAX_BYTES, MAX_VALUES, MAX_DEPTH = 250_000, 20_000, 32
REFERENCE = re.compile(r"\$\{\s*(?:oc\.\w+:\s*'?)?(\.*)([\w.]*)")


def refuse_runaway_interpolation(config: dict[str, Any]) -> None:
    """OmegaConf follows each `${...}` anew, so ten lines that each name the last ten times never finish."""
    texts = {key: text for key, value in flatten(config).items() if "${" in (text := str(value))}
    below: dict[str, list[str]] = {}
    for key in texts:
        for depth in range(key.count(".") + 1):
            below.setdefault(key.rsplit(".", depth)[0], []).append(key)
    begun: set[str] = set()

    @functools.cache
    def lookups(key: str) -> int:
        if key in begun:  # A cycle, which OmegaConf reports.
            return 0
        begun.add(key)
        total = 0
        for dots, name in REFERENCE.findall(texts[key]):
            path = [*key.split(".")[: -len(dots)], name] if dots else [name]
            named = re.sub(r"\.(\d.*)?$", "", ".".join(path))  # A list is one leaf.
            total += 1 + sum(map(lookups, below.get(named, ())))
        if total > MAX_VALUES:
            raise UserError(
                f"{key}: its ${{...}} lead to more than {MAX_VALUES:,} others. Write the value out."
            )
        return total

    for key in texts:
        lookups(key)


def refuse_oversized(text: str, file: Path) -> None:
    """Counts what the aliases would expand to, without expanding them."""
    total = 0
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for event in yaml.parse(text):
        if not opened and isinstance(event, yaml.NodeEvent) and not isinstance(event, yaml.MappingStartEvent):
            if isinstance(event, yaml.ScalarEvent) and not event.value:
                continue
            raise UserError(f"{file} should hold lines of `key: value`, with a space after each colon.")
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            sizes[event.anchor] = MAX_VALUES  # An alias inside its own anchor has no end.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > MAX_DEPTH:
            raise UserError(f"{file} is nested more than {MAX_DEPTH} deep.")
        if total > MAX_VALUES:
            raise UserError(f"{file} has more than {MAX_VALUES:,} keys and values, counting its aliases.")
