"""What `device`, `precision`, `compile` and `threads` come to on this machine."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import torch

from rl_lab.core import machine
from rl_lab.core.compiler import Compiler
from rl_lab.core.errors import UserError

log = logging.getLogger(__name__)

UPDATES_TO_REPAY_COMPILING = 12_000
BFLOAT16_WORK = 4e6
"""Parameters times batch rows, below which bfloat16's casts cost more than its products save."""
WORK_FOR_A_THREAD = 1e8
"""Parameters times batch rows that one more thread needs in order to pay."""


@dataclass(frozen=True)
class Execution:
    """The settings, with no `auto` left. A resumed run needs the same ones to stay exact."""

    device: str
    precision: str
    compile: bool
    threads: int

    def compiler(self) -> Compiler:
        return Compiler(torch.device(self.device), self.compile, self.precision == "bfloat16")

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        """Set PyTorch's process-wide state, and give a notebook its own back afterwards."""
        threads = torch.get_num_threads()
        torch.set_num_threads(self.threads)
        torch.set_flush_denormal(True)  # Adam's moments decay into denormals, which are many times slower.
        try:
            yield
        finally:
            torch.set_flush_denormal(False)
            torch.set_num_threads(threads)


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
    if device == "cuda" and not torch.cuda.is_available():
        raise UserError(
            "device=cuda: PyTorch finds no GPU here. Use device=cpu, or install a CUDA build of torch."
        )
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if compile is True and not machine.has_cpp_compiler():
        raise UserError("compile=true: there is no C++ compiler here. Install g++, or use compile=false.")
    if compile == "auto":
        compile = updates >= UPDATES_TO_REPAY_COMPILING
        if compile and not machine.has_cpp_compiler():
            log.warning(
                "No C++ compiler was found, so updates run uncompiled and slower. Installing g++ mends it."
            )
            compile = False
    if precision == "auto":
        native = machine.has_native_bfloat16(torch.device(device))
        precision = "bfloat16" if native and work >= BFLOAT16_WORK else "float32"
    if threads == "auto":
        threads = max(1, min(machine.core_share(parallel_jobs), int(work / WORK_FOR_A_THREAD)))
    return Execution(device, precision, compile, threads)
