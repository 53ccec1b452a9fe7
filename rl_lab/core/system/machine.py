"""What this process may use of the machine that it runs on."""

import contextlib
import importlib.util
import itertools
import os
import re
import resource
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psutil
import torch
from filelock import FileLock, Timeout

from rl_lab.core.errors import UserError

CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
MAX_RUNS_ON_A_GPU = 1000

_tallies: list[list[int]] = []


def core_share(parallel_jobs: int = 1) -> int:
    """Whole cores for one of `parallel_jobs` jobs, within affinity, cgroup quota and Slurm's grant."""
    limits: list[float] = [
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    ]
    if "SLURM_JOB_ID" in os.environ:
        limits.append(int(os.environ.get("SLURM_CPUS_PER_TASK", 1)))
    for group in _cgroups("cpu"):
        quota = _numbers(group / "cpu.max") or [
            *_numbers(group / "cpu.cfs_quota_us"),
            *_numbers(group / "cpu.cfs_period_us"),
        ]
        if len(quota) == 2:
            limits.append(quota[0] / quota[1])
    return max(1, int(min(limits) / parallel_jobs))


def free_memory() -> int:
    """Bytes, within the cgroup's limit, by which Slurm also holds a job to its grant."""
    names = ("memory.max", "memory.limit_in_bytes")
    limits = [limit for group in _cgroups("memory") for name in names for limit in _numbers(group / name)]
    return min([psutil.virtual_memory().available, *limits])


@contextlib.contextmanager
def memory_required() -> Iterator[list[int]]:
    """Gains the bytes of each `require_memory` meanwhile. The system counts a buffer only as it fills."""
    _tallies.append([])
    try:
        yield _tallies[-1]
    finally:
        _tallies.pop()


def require_memory(needed: int, what: str, device: torch.device | None = None) -> None:
    if device is not None and device.type == "cuda":
        free = torch.cuda.mem_get_info(device)[0]
    else:
        free = free_memory()
        if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:  # ulimit -v
            free = min(free, max(0, cap - psutil.Process().memory_info().vms))
        for tally in _tallies:
            tally.append(needed)
    if needed > free:
        raise UserError(
            f"{what} would take {needed / 2**30:,.1f} GiB, and {free / 2**30:,.1f} GiB are free. Lower it."
        )


def has_native_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return all(torch.cuda.get_device_capability(gpu) >= (8, 0) for gpu in usable_gpus())
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def cpp_compiler() -> str:
    """The one that TorchInductor calls."""
    return os.environ.get("CXX", "clang++" if psutil.MACOS else "g++")


def has_cpp_compiler() -> bool:
    return shutil.which(cpp_compiler()) is not None


def missing_to_compile(device: str) -> str | None:
    """What must be installed before graphs compile for this kind of device."""
    if device == "cpu":
        return None if has_cpp_compiler() else f"a C++ compiler ({cpp_compiler()})"
    if importlib.util.find_spec("triton") is None:
        return "Triton (pip install triton)"
    if any(torch.cuda.get_device_capability(gpu) < (7, 0) for gpu in usable_gpus()):
        return "a GPU of compute capability 7.0 or more"
    # Triton builds its launchers with one.
    return None if any(map(shutil.which, (os.environ.get("CC", "gcc"), "clang"))) else "a C compiler (gcc)"


def usable_gpus() -> list[int]:
    """The visible GPUs that this build of PyTorch has kernels for."""
    return [
        gpu for gpu in range(torch.cuda.device_count()) if torch.cuda.is_available() and _has_kernels(gpu)
    ]


def _has_kernels(gpu: int) -> bool:
    """Machine code (sm_86) runs on later minor versions, and PTX (compute_86) on all later versions."""
    if torch.version.hip:
        return True
    major, minor = torch.cuda.get_device_capability(gpu)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return any(
        (int(first), int(second)) <= (major, minor) and (kind == "compute" or int(first) == major)
        for kind, first, second in built
    )


@contextlib.contextmanager
def least_busy_gpu() -> Iterator[int]:
    """Holds a place on the usable GPU that has the fewest of this user's runs, by a lock file."""
    folder = Path(tempfile.gettempdir(), f"rl-lab-gpus-{os.getuid()}")
    for place, gpu in itertools.product(range(MAX_RUNS_ON_A_GPU), usable_gpus()):
        # An index means another card under another CUDA_VISIBLE_DEVICES.
        lock = FileLock(folder / f"{torch.cuda.get_device_properties(gpu).uuid}-{place}.lock")
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            continue
        with held:
            yield gpu
        return
    raise UserError(f"device=cuda: no GPU has room for another run; {MAX_RUNS_ON_A_GPU} is the most on one.")


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's control group and those above it, under version 1 or 2."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (CGROUP_ROOT / controllers / group for group in (own, *own.parents))


def _numbers(file: Path) -> list[int]:
    """The numbers in a limit file. "max" and -1, which mean no limit, are not among them."""
    return [int(word) for word in file.read_text().split() if word.isdigit()] if file.exists() else []
