"""The user's code that a run keeps, read as text. None of it is executed."""

import ast
import functools
import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from rl_lab.runtime.digests import read_code
from rl_lab.runtime.folder import KEPT_CODE

Sources = Mapping[str, bytes]
"""By the file's path, as an import would find it."""
_IMPORT_BY_NAME = re.compile(rb"\b(import_module|__import__)\(")


def read_sources(run: Path) -> Sources:
    return {file.as_posix(): source for file, source in read_code(run / KEPT_CODE).items()}


def code_behind(settings: object, sources: Sources) -> dict[str, str]:
    """A short digest of each file that these config values reach."""
    return {file: hashlib.sha256(sources[file]).hexdigest()[:6] for file in reached_files(settings, sources)}


def reached_files(settings: object, sources: Sources) -> list[str]:
    """Each file that these config values name, or that one of those imports."""
    found: list[str] = []
    names = list(dotted_names(settings))
    while names:
        for file in _files_of(names.pop()):
            if file in sources and file not in found:
                if _IMPORT_BY_NAME.search(sources[file]):  # It may import any of them.
                    return list(sources)
                found.append(file)
                names += _names_in(file, sources[file])
    return found


def dotted_names(value: object) -> Iterator[str]:
    """The strings that may name a module. Of Gymnasium's `a.b:C`, that is `a.b`."""
    if isinstance(value, Mapping):
        yield from dotted_names(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from dotted_names(item)
    elif isinstance(value, str) and ("." in value or ":" in value):
        yield value.partition(":")[0]


def _files_of(name: str) -> Iterator[str]:
    """Those that importing `a.b.C` could execute."""
    parts = name.split(".")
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
            names += dotted_names(node.value)
    return names
