"""Errors that are shown as a few lines, without a traceback."""

import contextlib
import difflib
import importlib
import re
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import SupportsInt


class UserError(Exception):
    """A mistake that the user can mend. The message names the key, the value and the way out."""


class NonFiniteError(UserError):
    """An observation, reward or loss was NaN or infinite."""


@contextlib.contextmanager
def memory_explained() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:  # PyTorch raises the second.
        if isinstance(error, RuntimeError) and not re.search("allocate memory|out of memory", str(error)):
            raise
        raise UserError(
            "There is not enough memory for this run. Lower model.policy.hidden, model.critic.hidden, "
            "algorithm.batch_size, algorithm.replay_capacity or env.num_envs."
        ) from None


def without_source(error: str | None) -> str | None:
    """A traceback, less the lines of code that it quotes. Any other text stays as it is."""
    if not error or "Traceback (most recent call last):" not in error:
        return error
    return re.sub(r'(?m)^([ |]*File ".*\n)(?:[ |]* {4}(?! *File ").*\n)+', r"\1", error)


def suggest(name: object, valid: Iterable[str]) -> str:
    """The sentence that follows "unknown name": the nearest valid one, or all of them."""
    names = sorted(set(valid))
    if nearest := difflib.get_close_matches(str(name), names, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Valid names: {', '.join(names) or 'none'}."


def counted(count: SupportsInt, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{int(count):,} {noun}s"


def listed(names: list[str], most: int = 4) -> str:
    """The first few names, and how many more there are."""
    if len(names) > most + 1:
        return f"{', '.join(names[:most])} and {len(names) - most} more"
    return ", ".join(names)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(
            f"This needs the '{extra}' extra ({error.name} is not installed). "
            f"In the rl-lab checkout, run: pip install '.[{extra}]'"
        ) from None
