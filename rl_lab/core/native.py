"""Native code for a traced graph, built by TorchInductor and shared between runs."""

import hashlib
import logging
import os
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from filelock import FileLock
from torch import Tensor

from rl_lab.core import products
from rl_lab.core.tracing import Trace

log = logging.getLogger(__name__)

_OPTIONS: dict[str, object] = {
    "compile_threads": 1,  # No pool of workers: a job may have a single core.
    "cpp.enable_tiling_heuristics": False,  # They leave loops over a few action dimensions unvectorised.
    "aot_inductor.compile_wrapper_opt_level": "O0",  # It only calls kernels, and is slow to optimise.
}


def native(trace: Trace, device: torch.device) -> Callable[[list[Tensor]], list[Tensor]]:
    return _cuda_graph(trace) if device.type == "cuda" else _shared_library(trace)


def cache_folder() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("RL_LAB_CACHE") or caches / "rl-lab")


def _shared_library(trace: Trace) -> Callable[[list[Tensor]], list[Tensor]]:
    if products.reroute(trace.graph):
        products.load(_cached(products.SOURCE.read_bytes(), ".so", products.build))
    identity = (
        trace.graph.code,
        [(tensor.shape, tensor.stride(), tensor.dtype) for tensor in trace.example],
        [constant.tolist() for constant in trace.graph.buffers()],
        torch.get_num_threads(),
        _OPTIONS,
    )
    package = _cached(identity, ".pt2", partial(_build, trace))
    # The public loader would import the whole compiler, and check the inputs in Python at every call.
    return torch._C._aoti.AOTIModelPackageLoader(str(package), "model", True, 1, -1).boxed_run


def _cached(identity: object, suffix: str, build: Callable[[Path], None]) -> Path:
    """The file for this identity, built once. Nodes of a cluster may share a cache, but not a processor."""
    features = sorted(name for name, present in torch.cpu.get_capabilities().items() if present is True)
    key = repr((identity, torch.__version__, features, torch.backends.cpu.get_cpu_capability()))
    file = cache_folder() / (hashlib.sha256(key.encode()).hexdigest()[:32] + suffix)
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_suffix(".lock")):  # Parallel jobs wait for the first, then load its work.
            if not file.exists():
                build(unfinished := file.with_suffix(f".partial{suffix}"))
                unfinished.replace(file)
    return file


def _build(trace: Trace, package: Path) -> None:
    from torch._inductor import aoti_compile_and_package

    log.info("Compiling a graph; later runs of this shape reuse it.")
    options = _OPTIONS | products.INDUCTOR_OPTIONS
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), torch.random.fork_rng(devices=[]):
        program = torch.export.export(trace.graph, tuple(tensor.clone() for tensor in trace.example))
        aoti_compile_and_package(program, package_path=str(package), inductor_configs=options)


def _cuda_graph(trace: Trace) -> Callable[[list[Tensor]], list[Tensor]]:
    for tensor in trace.state:  # CUDA graphs may change in place only inputs that never move.
        torch._dynamo.mark_static_address(tensor)
    compiled = torch.compile(trace.graph, mode="reduce-overhead", fullgraph=True, dynamic=False)

    def run(inputs: list[Tensor]) -> list[Tensor]:
        torch.compiler.cudagraph_mark_step_begin()
        with torch.no_grad():
            return [result.clone() for result in compiled(*inputs)]  # The next replay overwrites them.

    return run
