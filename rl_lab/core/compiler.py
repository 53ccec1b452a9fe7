"""The compile boundary: one function, run eagerly or as one compiled graph."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Compiler:
    """Where and how a run's tensor code executes."""

    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    enabled: bool = False
    bfloat16: bool = False

    def wrap(
        self, function: Callable[..., Any], *modules: nn.Module, exact: bool = False
    ) -> Callable[..., Any]:
        """`function`, which takes tensors of fixed shapes and returns any nesting of tensors.

        It may read and change in place the parameters and buffers of `modules`, and draw from their
        `Noise`. With `exact`, its products stay float32 whatever the run's precision.
        """

        def eager(*arguments: Tensor) -> Any:
            with self._precision(exact):
                return function(*arguments)

        return _Compiled(eager, nn.ModuleList(modules), self.device) if self.enabled else eager

    def _precision(self, exact: bool) -> contextlib.AbstractContextManager[Any]:
        if exact or not self.bfloat16:
            return contextlib.nullcontext()
        # No cache: it would hold on to the weights from before an optimiser's step.
        return torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False)


class _Compiled:
    """Compiles at the first call, and never again."""

    def __init__(self, function: Callable[..., Any], modules: nn.Module, device: torch.device) -> None:
        self._function = function
        self._modules = modules
        self._device = device
        self._shapes: list[torch.Size] | None = None

    def __call__(self, *arguments: Tensor) -> Any:
        shapes = [argument.shape for argument in arguments]
        if self._shapes is None:
            self._build(arguments)
            self._shapes = shapes
        elif shapes != self._shapes:  # The native code would read past the end.
            raise ValueError(f"compiled for shapes {self._shapes}, called with {shapes}")
        trace = self._trace
        draws = [source.draw(request) for source, request in trace.requests]
        results = self._run([*trace.state, *(argument.contiguous() for argument in arguments), *draws])
        return trace.results.unflatten(results)

    def _build(self, arguments: tuple[Tensor, ...]) -> None:
        from rl_lab.core.native import native  # Importing the tracer takes a second that eager runs save.
        from rl_lab.core.tracing import trace

        self._trace = trace(self._function, self._modules, [argument.contiguous() for argument in arguments])
        self._run = native(self._trace, self._device)
