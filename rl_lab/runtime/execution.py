"""What `device`, `precision`, `compile` and `threads` come to on this machine."""

import contextlib
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import torch

from rl_lab.core.compile.compiler import Compiler
from rl_lab.core.errors import UserError
from rl_lab.core.system import machine

log = logging.getLogger(__name__)

UPDATES_TO_REPAY_COMPILING = 12_000
BFLOAT16_WORK = 4e6
"""Parameters times batch rows, below which bfloat16's casts cost more than its products save."""
AMX_BFLOAT16_WORK = 1.5e7
"""The same on Intel's AMX, where oneDNN also sets each product up."""
WORK_FOR_A_THREAD = 1e8
"""Parameters times batch rows that one more thread needs in order to pay."""
GPU_WORK = 1e8
"""Parameters times batch rows from which `auto` takes a GPU: a core then needs over 10 ms an update."""


@dataclass(frozen=True)
class Execution:
    """The settings, with no `auto` left. A resumed run needs the same ones to stay exact."""

    device: str
    precision: str
    compile: bool
    threads: int

    def compiler(self, strict: bool = False) -> Compiler:
        return Compiler(torch.device(self.device), self.compile, self.precision == "bfloat16", strict)

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        """Set PyTorch's process-wide state, and give a notebook its own back afterwards."""
        threads = torch.get_num_threads()
        torch.set_num_threads(self.threads)
        torch.set_flush_denormal(True)  # Adam's moments decay into denormals, which are many times slower.
        try:
            with _on_gpu() if self.device == "cuda" else contextlib.nullcontext():
                yield
        finally:
            torch.set_flush_denormal(False)
            torch.set_num_threads(threads)


@contextlib.contextmanager
def _on_gpu() -> Iterator[None]:
    """Make one GPU the current one, with the deterministic kernels that exact resume needs."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    deterministic = torch.are_deterministic_algorithms_enabled()
    if not deterministic:
        torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        with machine.least_busy_gpu() as gpu, torch.cuda.device(gpu):
            log.info("Training on GPU %d, %s.", gpu, torch.cuda.get_device_name(gpu))
            yield
    finally:
        if not deterministic:
            torch.use_deterministic_algorithms(False)


def resolve(
    device: Literal["auto", "cpu", "cuda"],
    precision: Literal["auto", "float32", "bfloat16"],
    compile: Literal["auto"] | bool,
    threads: Literal["auto"] | int,
    *,
    updates: float,
    work: float,
    parallel_jobs: int = 1,
) -> Execution:
    """`work` is parameters times batch rows. Caches and load play no part, so the result is repeatable."""
    if compile == "auto":
        compile = updates >= UPDATES_TO_REPAY_COMPILING
    if device == "auto":
        device = _auto_device(work, compile)
    require_device(device)
    if compile and (missing := machine.missing_to_compile(device)):
        log.warning("Updates run eagerly and slower, since compiling needs %s.", missing)
        compile = False
    if precision == "auto":
        precision = "bfloat16" if _bfloat16_pays(device, work) else "float32"
    if threads == "auto":
        threads = max(1, min(machine.core_share(parallel_jobs), int(work / WORK_FOR_A_THREAD)))
    return Execution(device, precision, compile, threads)


def require_device(device: str) -> None:
    if device == "cuda" and not machine.usable_gpus():
        raise UserError(
            f"device=cuda: {_why_no_gpu()}. Use device=cpu, or install a build of torch for this GPU."
        )


def _bfloat16_pays(device: str, work: float) -> bool:
    amx = device == "cpu" and torch.cpu.get_capabilities().get("amx_bf16")
    enough = AMX_BFLOAT16_WORK if amx else BFLOAT16_WORK
    return machine.has_native_bfloat16(torch.device(device)) and work >= enough


def _auto_device(work: float, compile: bool) -> Literal["cpu", "cuda"]:
    if not torch.cuda.is_available():
        return "cpu"
    if not machine.usable_gpus():
        reason = _why_no_gpu()
    elif work < GPU_WORK:
        reason = "networks this small are unlikely to gain from the GPU (device=cuda takes it)"
    elif compile and (missing := machine.missing_to_compile("cuda")):
        reason = f"compiling for the GPU needs {missing}"
    else:
        return "cuda"
    log.info("device=auto takes the CPU: %s.", reason)
    return "cpu"


def _why_no_gpu() -> str:
    if not torch.cuda.is_available():
        return "PyTorch finds no GPU here"
    major, minor = torch.cuda.get_device_capability(0)
    return (
        f"the {torch.cuda.get_device_name(0)} has compute capability {major}.{minor}, "
        f"and this PyTorch was built for {', '.join(torch.cuda.get_arch_list())}"
    )
