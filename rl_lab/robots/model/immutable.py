"""A base for what must not change once it is built."""

import copy
from typing import Any, Self

import numpy as np


class Immutable:
    """After `freeze`, setting an attribute or writing into one of its arrays raises."""

    _frozen = False

    def freeze(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        self._frozen = True

    def __setattr__(self, name: str, value: Any) -> None:
        if self._frozen:
            raise AttributeError(f"{type(self).__name__} is immutable, so `{name}` cannot be set.")
        super().__setattr__(name, value)

    def _replace(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed
