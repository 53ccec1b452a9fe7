"""Turns a function that changes modules in place into one graph of tensor operations."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree

from rl_lab.core.errors import UserError
from rl_lab.core.seeding import GlobalStreams, Noise, Request

_WAY_OUT = "Keep whatever changes in a parameter or a buffer, and change it in place; or set compile=false."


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
        if changed := [name for name, value in _python_state(modules).items() if before.get(name) != value]:
            raise UserError(f"A compiled update cannot assign to {changed[0][1]}. {_WAY_OUT}")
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
    """Puts the modules' tensors and every random stream back as they were."""
    tensors = [(tensor.detach(), tensor.detach().clone()) for tensor in modules.buffers()]
    saved = copy.deepcopy(modules.state_dict())
    try:
        with GlobalStreams().undisturbed():
            yield
    finally:
        modules.load_state_dict(saved)
        for tensor, before in tensors:  # Not every buffer is in the state dict.
            tensor.copy_(before)
        for source in _noise_sources(modules):
            source.requests = source.supplied = None


def _noise_sources(modules: nn.Module) -> list[Noise]:
    return [module for module in modules.modules() if isinstance(module, Noise)]


def _python_state(modules: nn.Module) -> dict[tuple[str, str], Any]:
    """What a graph would freeze: plain attributes, and which tensor each name stands for."""
    return {
        (path, f"{type(module).__name__}.{name}"): id(value) if isinstance(value, Tensor) else value
        for path, module in modules.named_modules()
        for name, value in (vars(module) | module._buffers).items()
        if isinstance(value, int | float | Tensor)
    }


def _refuse_hidden_tensors(graph: fx.GraphModule) -> None:
    for node in graph.graph.find_nodes(op="get_attr"):
        if any(user.target is not torch.ops.aten.lift_fresh_copy.default for user in node.users):
            shape = tuple(getattr(graph, str(node.target)).shape)
            raise UserError(f"A compiled update reads an unregistered tensor of shape {shape}. {_WAY_OUT}")


def _renumbered(traced: fx.GraphModule) -> fx.GraphModule:
    """A copy with plain positional inputs, and of the tracer's notes only shapes and dtypes."""
    graph = fx.Graph()
    inputs = traced.graph.find_nodes(op="placeholder")
    copies = {node: graph.placeholder(f"x{index}") for index, node in enumerate(inputs)}
    graph.output(graph.graph_copy(traced.graph, copies))
    for original, node in copies.items():
        node.meta = {"val": original.meta.get("val")}
    return fx.GraphModule(traced, graph)
