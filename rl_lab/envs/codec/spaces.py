"""Walking, rebuilding and storing nested Gymnasium spaces."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from rl_lab.core.channels import PRIVILEGED
from rl_lab.core.errors import UserError
from rl_lab.core.settings import MAX_DEPTH

Path = tuple[str | int, ...]
ABSENT: Any = object()
_BRANCHES = (spaces.Dict, spaces.Tuple)
_LEAVES = (spaces.Box, spaces.Discrete)
"""Looked for first, since every step comes here, and isinstance is slow on the abstract `_BRANCHES`."""


def leaves(space: spaces.Space[Any], path: Path = ()) -> Iterator[tuple[Path, spaces.Space[Any]]]:
    """The spaces inside Dicts and Tuples. Keys are sorted, so the order of declaration does not matter."""
    if len(path) > MAX_DEPTH:
        raise UserError(f"A space may be nested at most {MAX_DEPTH} deep; {dotted(path)} is deeper.")
    if isinstance(space, spaces.Dict):
        for key in sorted(space.spaces, key=str):
            yield from leaves(space[key], (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, inner in enumerate(space.spaces):
            yield from leaves(inner, (*path, index))
    else:
        yield path, space


def build(
    space: spaces.Space[Any], leaf: Callable[[Path], Any], kinds: Any = (dict, tuple), path: Path = ()
) -> Any:
    """A value nested like `space`, with `leaf(path)` at each leaf. What is `ABSENT` is left out."""
    if type(space) in _LEAVES or not isinstance(space, _BRANCHES):
        return leaf(path)
    keyed = isinstance(space, spaces.Dict)
    inner: Any = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
    branches = [(key, build(part, leaf, kinds, (*path, key))) for key, part in inner]
    kept = [(key, branch) for key, branch in branches if branch is not ABSENT]
    if branches and not kept:
        return ABSENT
    return kinds[0](kept) if keyed else kinds[1]([branch for _, branch in kept])


def pick(value: Any, path: Path) -> Any:
    for key in path:
        value = value[key]
    return value


def stack(space: spaces.Space[Any], values: Sequence[Any]) -> Any:
    """Values of `space` as one batch: a new array at each leaf, with a first axis over them."""
    if type(space) in _LEAVES:
        return np.array(values)
    return build(space, lambda path: np.array([pick(value, path) for value in values]))


def unstack(space: spaces.Space[Any], batch: Any, index: int) -> Any:
    """A copy of one value of a batch. As in Gymnasium, a Discrete's is a scalar and a Box's an array."""
    if type(space) in _LEAVES or not isinstance(space, _BRANCHES):
        return np.array(batch[index]) if space.shape != () or isinstance(space, spaces.Box) else batch[index]
    return build(space, lambda path: unstack(pick(space, path), pick(batch, path), index))


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def is_privileged(path: Path) -> bool:
    return path[:1] == (PRIVILEGED,)


def describe(space: Any) -> dict[str, Any]:
    """A supported space as plain values and arrays: its class's name and its constructor's arguments."""
    if isinstance(space, spaces.Dict):
        return {"kind": "Dict", "spaces": [[key, describe(inner)] for key, inner in space.spaces.items()]}
    if isinstance(space, spaces.Tuple):
        return {"kind": "Tuple", "spaces": [describe(inner) for inner in space.spaces]}
    if isinstance(space, spaces.MultiBinary):
        return {"kind": "MultiBinary", "n": list(space.shape)}
    dtype = np.dtype(space.dtype).name
    if isinstance(space, spaces.Discrete):
        narrow = {} if dtype == "int64" else {"dtype": dtype}  # Older Gymnasiums take none.
        return {"kind": "Discrete", "n": int(space.n), "start": int(space.start)} | narrow
    if isinstance(space, spaces.MultiDiscrete):
        return {"kind": "MultiDiscrete", "nvec": space.nvec, "start": space.start, "dtype": dtype}
    return {"kind": "Box", "low": space.low, "high": space.high, "shape": list(space.shape), "dtype": dtype}


def restore(description: dict[str, Any]) -> spaces.Space[Any]:
    arguments = dict(description)
    kind = arguments.pop("kind")
    if kind == "Dict":
        return spaces.Dict([(key, restore(inner)) for key, inner in arguments["spaces"]])
    if kind == "Tuple":
        return spaces.Tuple([restore(inner) for inner in arguments["spaces"]])
    classes = (spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete)
    return {cls.__name__: cls for cls in classes}[kind](**arguments)
