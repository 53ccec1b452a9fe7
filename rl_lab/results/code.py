"""The user's code that a run keeps, read as text. None of it is executed."""

import ast
import functools
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from rl_lab.runtime.digests import read_code
from rl_lab.runtime.folder import KEPT_CODE

Sources = Mapping[str, bytes]
"""By the file's path, as an import would find it."""


def read_sources(run: Path) -> Sources:
    return {file.as_posix(): source for file, source in read_code(run / KEPT_CODE).items()}


def code_behind(settings: object, sources: Sources) -> dict[str, str]:
    """A short digest of each file that these config values name, or that one of those imports."""
    found: dict[str, str] = {}
    names = list(_strings(settings))
    while names:
        for file in _files_of(names.pop()):
            if file in sources and file not in found:
                found[file] = hashlib.sha256(sources[file]).hexdigest()[:6]
                names += _names_in(file, sources[file])
    return found


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif isinstance(value, str) and ("." in value or ":" in value):
        yield value


def _files_of(name: str) -> Iterator[str]:
    """Those that importing `a.b.C`, or Gymnasium's `a.b:C`, could execute."""
    parts = name.partition(":")[0].split(".")
    for depth in range(1, len(parts) + 1):
        path = "/".join(parts[:depth])
        yield from (f"{path}.py", f"{path}/__init__.py")


@functools.cache
def _names_in(file: str, source: bytes) -> Iterable[str]:
    """What it imports, and its strings, since one may be an entry point."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return []
    names: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = file.split("/")[: -node.level] if node.level else []
            module = [*package, node.module] if node.module else package
            names += [".".join([*module, alias.name]) for alias in node.names]
        elif isinstance(node, ast.Constant):
            names += _strings(node.value)
    return names
