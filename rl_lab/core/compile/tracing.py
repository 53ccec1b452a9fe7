"""Turns a function that changes modules in place into one graph of tensor operations."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch._dynamo  # make_fx would import it at its first call, and so in every job of a sweep.
from torch import Tensor, fx, nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree

from rl_lab.core.compile.compiler import UntraceableError
from rl_lab.core.seeding import GlobalStreams, Noise, Request


@dataclass
class Trace:
    """`graph(*state, *arguments, *draws)` gives the function's results as a flat list."""

    graph: fx.GraphModule
    state: list[Tensor]
    requests: list[tuple[Noise, Request]]
    results: pytree.TreeSpec
    example: list[Tensor]


def trace(function: Callable[..., Any], modules: nn.Module, arguments: Sequence[Tensor]) -> Trace:
    """Record `function(*arguments)`, gradients and optimiser steps included, leaving `modules` as it was."""
    state = [*modules.parameters(), *modules.buffers()]
    sources = _noise_sources(modules)
    arguments = [argument.clone() for argument in arguments]  # The same tensor twice would become one input.

    with undone(modules):
        before = _python_state(modules)
        for source in sources:
            source.requests = []
        results = pytree.tree_structure(function(*arguments))
        requests = [(source, request) for source in sources for request in source.requests or ()]
        after = _python_state(modules)
        if changed := [name for name, value in after.items() if before.get(name, []) != value]:
            raise UntraceableError(f"it changes {changed[0][1]}")
        draws = [source.draw(request) for source, request in requests]

        def flat(*inputs: Tensor) -> list[Tensor]:
            # The tracer knows tensors by identity, so `function` reaches its inputs through the modules.
            for source in sources:
                source.supplied = iter([d for d, (s, _) in zip(draws, requests, strict=True) if s is source])
            return pytree.tree_leaves(function(*arguments))

        graph = make_fx(flat)(*state, *arguments, *draws)

    graph.graph.eliminate_dead_code()
    _refuse_hidden_tensors(graph)
    used = []
    for tensor, node in zip(state, graph.graph.find_nodes(op="placeholder"), strict=False):
        if node.users:
            used.append(tensor.detach())
        else:
            graph.graph.erase_node(node)
    return Trace(_renumbered(graph), used, requests, results, [*used, *arguments, *draws])


@contextlib.contextmanager
def undone(modules: nn.Module) -> Iterator[None]:
    """A trial that leaves no mark on the modules or on any random stream.

    Parameters and buffers keep their identity, which the tracer needs, and get their values back afterwards.
    All other attributes, such as counters, lists and optimisers, are copies for as long as the trial lasts.
    """
    tensors = [*modules.parameters(), *modules.buffers()]
    values = [tensor.detach().clone() for tensor in tensors]
    gradients = [(parameter, parameter.grad) for parameter in modules.parameters()]
    attributes = [(module, vars(module)) for module in modules.modules()]
    not_copied = {id(each): each for each in (*tensors, *modules.modules())}
    try:
        for module, own in attributes:
            module.__dict__ = {name: _copy(value, not_copied) for name, value in own.items()}
        for parameter, gradient in gradients:
            parameter.grad = None if gradient is None else gradient.clone()
        with GlobalStreams().undisturbed():
            yield
    finally:
        for module, own in attributes:
            module.__dict__ = own
        for tensor, value in zip(tensors, values, strict=True):
            tensor.detach().copy_(value)
        for parameter, gradient in gradients:
            parameter.grad = gradient


def _copy(value: Any, memo: dict[int, Any]) -> Any:
    try:
        return copy.deepcopy(value, memo)
    except (TypeError, RuntimeError):  # An open file, a lock, or a tensor that is part of a gradient's graph.
        return value


def _noise_sources(modules: nn.Module) -> list[Noise]:
    return [module for module in modules.modules() if isinstance(module, Noise)]


def _python_state(modules: nn.Module) -> dict[tuple[str, str], list[Any]]:
    """What a graph would freeze: plain values, also in lists and dicts, and which tensor each name means."""
    return {
        (path, f"{type(module).__name__}.{name}"): [
            id(leaf) if isinstance(leaf, Tensor) else repr(leaf)
            for leaf in pytree.tree_leaves(value)
            if isinstance(leaf, int | float | str | Tensor)
        ]
        for path, module in modules.named_modules()
        if not isinstance(module, Noise)
        for name, value in (dict(module.named_buffers(recurse=False)) | vars(module)).items()
    }


def _refuse_hidden_tensors(graph: fx.GraphModule) -> None:
    for node in graph.graph.find_nodes(op="get_attr"):
        if any(user.target is not torch.ops.aten.lift_fresh_copy.default for user in node.users):
            shape = tuple(getattr(graph, str(node.target)).shape)
            raise UntraceableError(f"it reads an unregistered tensor of shape {shape}")


def _renumbered(traced: fx.GraphModule) -> fx.GraphModule:
    """A copy with plain positional inputs, and of the tracer's notes only shapes and dtypes."""
    graph = fx.Graph()
    inputs = traced.graph.find_nodes(op="placeholder")
    copies = {node: graph.placeholder(f"x{index}") for index, node in enumerate(inputs)}
    graph.output(graph.graph_copy(traced.graph, copies))
    for original, node in copies.items():
        node.meta = {"val": original.meta.get("val")}
    return fx.GraphModule(traced, graph)
