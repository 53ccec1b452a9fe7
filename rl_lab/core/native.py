"""Native code for a traced graph, built by TorchInductor and shared between runs."""

import hashlib
import logging
import os
import warnings
from collections.abc import Callable
from pathlib import Path

import torch
from filelock import FileLock
from torch import Tensor

from rl_lab.core.tracing import Trace

log = logging.getLogger(__name__)

_OPTIONS: dict[str, object] = {"compile_threads": 1}


def native(trace: Trace, device: torch.device) -> Callable[[list[Tensor]], list[Tensor]]:
    return _cuda_graph(trace) if device.type == "cuda" else _shared_library(trace)


def cache_folder() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("RL_LAB_CACHE") or caches / "rl-lab")


def _shared_library(trace: Trace) -> Callable[[list[Tensor]], list[Tensor]]:
    package = cache_folder() / f"{_fingerprint(trace)}.pt2"
    if not package.exists():
        package.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(package.with_suffix(".lock")):  # Parallel jobs wait for the first, then load its work.
            if not package.exists():
                _build(trace, package)
    return torch._C._aoti.AOTIModelPackageLoader(str(package), "model", True, 1, -1).boxed_run


def _build(trace: Trace, package: Path) -> None:
    from torch._inductor import aoti_compile_and_package

    log.info("Compiling a graph; later runs of this shape reuse it.")
    partial = package.with_suffix(".partial.pt2")
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), torch.random.fork_rng(devices=[]):
        program = torch.export.export(trace.graph, tuple(tensor.clone() for tensor in trace.example))
        aoti_compile_and_package(program, package_path=str(partial), inductor_configs=dict(_OPTIONS))
    partial.replace(package)


def _fingerprint(trace: Trace) -> str:
    """Covers all that the native code depends on. Nodes of a cluster may share a cache, but not a CPU."""
    parts = (
        trace.graph.code,
        [(tensor.shape, tensor.stride(), tensor.dtype) for tensor in trace.example],
        [constant.tolist() for constant in trace.graph.buffers()],
        torch.__version__,
        torch.get_num_threads(),
        sorted(torch.cpu.get_capabilities().items()),
        _OPTIONS,
    )
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _cuda_graph(trace: Trace) -> Callable[[list[Tensor]], list[Tensor]]:
    for tensor in trace.state:  # CUDA graphs may change in place only inputs that never move.
        torch._dynamo.mark_static_address(tensor)
    compiled = torch.compile(trace.graph, mode="reduce-overhead", fullgraph=True, dynamic=False)

    def run(inputs: list[Tensor]) -> list[Tensor]:
        torch.compiler.cudagraph_mark_step_begin()
        with torch.no_grad():
            return [result.clone() for result in compiled(*inputs)]  # The next replay overwrites them.

    return run
