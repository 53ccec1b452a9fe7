"""The compile boundary: one function, run eagerly or as one compiled graph."""

import contextlib
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from rl_lab.core.errors import UserError

log = logging.getLogger(__name__)

Function = Callable[..., Any]

_seconds_compiling = 0.0


def clock_without_compiling() -> float:
    """A monotonic clock that stands still while this process compiles."""
    return time.monotonic() - _seconds_compiling


class UntraceableError(Exception):
    """A function keeps state that a graph would freeze. The message says which."""


@dataclass
class Compiler:
    """Where and how a run's tensor code executes. `enabled` goes off at the first failure to compile.

    With `strict`, a function that cannot be a graph is refused, and not run eagerly.
    """

    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    enabled: bool = False
    bfloat16: bool = False
    strict: bool = False
    _announced: bool = field(default=False, init=False)
    _build_ahead: dict[Function, Function] = field(default_factory=dict, init=False, repr=False)
    _partners: dict[Function, Function] = field(default_factory=dict, init=False, repr=False)

    def wrap(self, function: Function, *modules: nn.Module, exact: bool = False) -> Function:
        """`function`, which takes tensors of fixed shapes and returns any nesting of tensors.

        It may read and change in place the parameters and buffers of `modules`, and draw from their
        `Noise`. With `exact`, its products stay float32 whatever the run's precision.
        """

        def eager(*arguments: Tensor) -> Any:
            with self._precision(exact):
                return function(*arguments)

        if not self.enabled:
            return eager
        chosen = None

        def compiled_at_first_call(*arguments: Tensor) -> Any:
            nonlocal chosen
            if not self.enabled:  # Even if it is compiled already: a resumed run would be all eager.
                return eager(*arguments)
            if not chosen:
                meanwhile = self._partners.get(compiled_at_first_call)
                chosen = self._compile(eager, nn.ModuleList(modules), arguments, meanwhile)
            return chosen(*arguments)

        def build_ahead(*arguments: Tensor) -> None:
            """Only into the cache, so that the run goes on just as if it had waited."""
            from rl_lab.core.compile.native import compiled

            with contextlib.suppress(Exception):  # Its first call meets the same failure, and reports it.
                compiled(eager, nn.ModuleList(modules), arguments, self.device, lambda _: self._announce())

        self._build_ahead[compiled_at_first_call] = build_ahead
        return compiled_at_first_call

    def alternate(self, first: Function, second: Function) -> None:
        """Of two from `wrap`: a run that calls `first` will also call `second`, with arguments like those.

        While another job compiles `first`, this one then compiles `second`.
        """
        if second in self._build_ahead:
            self._partners[first] = self._build_ahead[second]

    def _precision(self, exact: bool) -> contextlib.AbstractContextManager[Any]:
        if exact or not self.bfloat16:
            return contextlib.nullcontext()
        # No cache: it would hold on to the weights from before an optimiser's step.
        return torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False)

    def _compile(
        self, eager: Function, modules: nn.Module, arguments: tuple[Tensor, ...], meanwhile: Function | None
    ) -> Function:
        global _seconds_compiling

        def before_waiting(for_another_job: bool) -> None:
            self._announce()
            if for_another_job and meanwhile:
                meanwhile(*arguments)

        began = time.monotonic()
        try:
            from rl_lab.core.compile.native import compiled  # The import takes a second that eager runs save.

            return compiled(eager, modules, arguments, self.device, before_waiting)
        except UntraceableError as error:
            if self.strict:
                raise UserError(
                    f"compile=true: an update cannot be compiled, since {error}. Keep whatever changes in "
                    "a parameter or a buffer, and change it in place; or set compile=auto."
                ) from None
            log.warning("An update cannot be compiled, so the run goes on eagerly and slower: %s.", error)
        except Exception as error:  # A fault of the function's own comes again from the eager call.
            log.warning("Compiling failed, so the run goes on eagerly and slower: %s", _one_line(error))
        finally:
            _seconds_compiling += time.monotonic() - began
        self.enabled = False
        return eager

    def _announce(self) -> None:
        if not self._announced:
            self._announced = True
            log.info("Compiling, which may take minutes. Later runs of the same shapes reuse the result.")


def _one_line(error: Exception) -> str:
    """A compiler's output has its cause on the first line that says "error:"."""
    lines = str(error).strip().splitlines() or [""]
    cause = next((line for line in lines if "error: " in line), lines[0])
    return f"{type(error).__name__}: {cause.strip()[:300]}"
