"""Native code for a traced graph, built by TorchInductor and shared between runs."""

import hashlib
import os
import platform
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from torch import Tensor, nn

from rl_lab.core.compile import products
from rl_lab.core.compile.tracing import Trace, trace, undone

Kernel = Callable[[list[Tensor]], list[Tensor]]
Notice = Callable[[bool], None]
"""Called before a long wait, with whether that is for another job, which is building the same."""

_CPU_OPTIONS: dict[str, Any] = {
    "compile_threads": 1,  # No pool of workers: a job may have a single core.
    "cpp.enable_tiling_heuristics": False,  # They leave loops over a few action dimensions unvectorised.
    "cpp.vec_isa_ok": True,  # Trying the compiler out takes seconds, and a failure is survived anyway.
    "pattern_matcher": False,  # Its patterns are for large models.
    "aot_inductor.compile_wrapper_opt_level": "O0",  # It only calls kernels, and is slow to optimise.
}
_CUDA_OPTIONS: dict[str, Any] = {
    "compile_threads": 1,
    "triton.cudagraphs": True,
    "deterministic": True,  # Or a resumed run, timing its kernels anew, might sum in another order.
}
DRY_RUNS = 3
"""A CUDA graph is compiled at its first call, recorded at its second and replayed from its third."""


def compiled(
    function: Callable[..., Any],
    modules: nn.Module,
    arguments: Sequence[Tensor],
    device: torch.device,
    before_waiting: Notice,
) -> Callable[..., Any]:
    """`function` as native code that has been seen to run."""
    traced = trace(function, modules, [argument.contiguous() for argument in arguments])
    shapes = [argument.shape for argument in arguments]

    def call(*arguments: Tensor) -> Any:
        if (given := [argument.shape for argument in arguments]) != shapes:  # It would read past the end.
            raise ValueError(f"compiled for shapes {shapes}, called with {given}")
        draws = [source.draw(request) for source, request in traced.requests]
        results = kernel([*traced.state, *(argument.contiguous() for argument in arguments), *draws])
        return traced.results.unflatten(results)

    with undone(modules):
        kernel = (_cuda_graph if device.type == "cuda" else _shared_library)(traced, before_waiting)
        for _ in range(DRY_RUNS):
            call(*(argument.clone() for argument in arguments))
    return call


def cache_folder() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("RL_LAB_CACHE") or caches / "rl-lab")


def _shared_library(traced: Trace, before_waiting: Notice) -> Kernel:
    if products.reroute(traced.graph):
        products.load(_cached(products.SOURCE.read_bytes(), ".so", products.build, before_waiting))
    identity = (
        traced.graph.code,
        [(tensor.shape, tensor.stride(), tensor.dtype) for tensor in traced.example],
        [constant.tolist() for constant in traced.graph.buffers()],
        torch.get_num_threads(),
        _CPU_OPTIONS,
    )
    package = _cached(identity, ".pt2", partial(_build, traced), before_waiting)
    # The public loader would import the whole compiler, and check the inputs in Python at every call.
    return torch._C._aoti.AOTIModelPackageLoader(str(package), "model", True, 1, -1).boxed_run


def _cached(identity: object, suffix: str, build: Callable[[Path], None], before_waiting: Notice) -> Path:
    """The file for this identity, built once. Nodes of a cluster may share a cache, but not a processor."""
    features = sorted(name for name, present in torch.cpu.get_capabilities().items() if present is True)
    system = (torch.__version__, platform.libc_ver(), features, torch.backends.cpu.get_cpu_capability())
    file = cache_folder() / (_digest(repr((identity, system)).encode()) + suffix)
    if _is_intact(file):
        return file
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        (lock := file.with_suffix(".lock")).touch()
    except OSError as error:
        advice = "Set RL_LAB_CACHE to a folder that can be written."
        raise OSError(f"{file.parent}: {error.strerror}. {advice}") from None
    before_waiting(_is_held(lock))
    with FileLock(lock):  # Parallel jobs wait for the first, then load its work.
        if not _is_intact(file):
            unfinished = file.with_suffix(f".partial{suffix}")
            try:
                build(unfinished)
            except Exception:  # A signal to stop also ends the C++ compiler. An eager step would be inexact.
                build(unfinished)
            file.with_suffix(".sha256").write_text(_digest(unfinished.read_bytes()))
            unfinished.replace(file)
    return file


def _is_held(lock: Path) -> bool:
    try:
        with FileLock(lock, blocking=False):
            return False
    except Timeout:
        return True


def _is_intact(file: Path) -> bool:
    """Loading a truncated library may end the process, and not raise."""
    try:
        return file.with_suffix(".sha256").read_bytes() == _digest(file.read_bytes()).encode()
    except OSError:
        return False


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _build(traced: Trace, package: Path) -> None:
    from torch._inductor import aot_compile, list_options
    from torch._inductor.package import package_aoti

    known = list_options()  # These only tune, so a release that has dropped one still compiles.
    options = {name: value for name, value in _CPU_OPTIONS.items() if name in known}
    options |= products.INDUCTOR_OPTIONS | {"aot_inductor.package": True}
    for node in traced.graph.graph.nodes:  # Inductor works the shapes out again, with its own fake tensors.
        node.meta.clear()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # The graph is flat already, so torch.export would only trace it again.
        example = tuple(tensor.clone() for tensor in traced.example)
        files: Any = aot_compile(traced.graph, example, options=options)
        package_aoti(str(package), files)


def _cuda_graph(traced: Trace, before_waiting: Notice) -> Kernel:
    before_waiting(False)
    for tensor in traced.state:  # CUDA graphs may change in place only inputs that never move.
        torch._dynamo.mark_static_address(tensor)
    graph = torch.compile(traced.graph, fullgraph=True, dynamic=False, options=_CUDA_OPTIONS)

    def run(inputs: list[Tensor]) -> list[Tensor]:
        torch.compiler.cudagraph_mark_step_begin()
        with torch.no_grad():
            return [result.clone() for result in graph(*inputs)]  # The next replay overwrites them.

    return run
