import psutil
import pytest
import torch

from rl_lab.core.errors import UserError
from rl_lab.core.system import machine
from rl_lab.runtime.execution import resolve


@pytest.fixture
def limits(tmp_path, monkeypatch):
    """A machine of 16 cores, and a way to write its control groups."""
    monkeypatch.setattr(machine.os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    monkeypatch.setattr(machine, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return write


@pytest.mark.parametrize(
    ("files", "jobs", "expected"),
    [
        ({}, 1, 16),
        ({}, 4, 4),
        ({}, 40, 1),
        ({"own": "0::/a/b", "a/b/cpu.max": "max 100000", "a/cpu.max": "650000 100000"}, 2, 3),
        (
            {
                "own": "3:cpu,cpuacct:/",
                "cpu,cpuacct/cpu.cfs_quota_us": "200",
                "cpu,cpuacct/cpu.cfs_period_us": "100",
            },
            1,
            2,
        ),
        ({"own": "3:cpu:/", "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 1, 16),
    ],
)
def test_a_job_takes_only_its_share_of_the_cores(limits, files, jobs, expected):
    limits(files)
    assert (
        resolve("cpu", "float32", False, "auto", updates=1, work=1e12, parallel_jobs=jobs).threads == expected
    )


def test_slurms_grant_limits_the_threads(limits, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    assert machine.core_share() == 3


def test_a_containers_memory_limit_counts(limits):
    limits({"own": "0::/", "memory.max": str(2**20)})
    with pytest.raises(UserError, match="the buffer would take"):
        machine.require_memory(2**21, "the buffer")


def test_a_cap_on_the_address_space_counts_less_what_is_in_use(monkeypatch):
    cap = psutil.Process().memory_info().vms + 2**28
    monkeypatch.setattr(machine.resource, "getrlimit", lambda _: (cap, cap))
    machine.require_memory(2**26, "the buffer")
    with pytest.raises(UserError, match="the buffer would take"):
        machine.require_memory(2**29, "the buffer")


@pytest.mark.parametrize(("native", "expected"), [(True, "bfloat16"), (False, "float32")])
def test_bfloat16_is_taken_only_where_it_is_native(monkeypatch, native, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True, "avx512_bf16": native})
    assert resolve("cpu", "auto", False, 1, updates=1, work=1e8).precision == expected


@pytest.mark.parametrize(
    ("amx", "work", "expected"),
    [(False, 1e6, "float32"), (False, 1e7, "bfloat16"), (True, 1e7, "float32"), (True, 3e7, "bfloat16")],
)
def test_bfloat16_needs_larger_networks_on_amx(monkeypatch, amx, work, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True, "amx_bf16": amx})
    assert resolve("cpu", "auto", False, 1, updates=1, work=work).precision == expected


def test_only_a_long_run_compiles(monkeypatch):
    monkeypatch.setenv("CXX", "true")
    assert [resolve("cpu", "auto", "auto", 1, updates=n, work=1).compile for n in (100, 1e6)] == [False, True]


@pytest.mark.parametrize("asked", ["auto", True])
def test_without_a_compiler_the_run_is_eager_and_says_so(asked, monkeypatch, caplog):
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert not resolve("cpu", "auto", asked, 1, updates=1e6, work=1).compile
    assert ["a C++ compiler (no-such-compiler)" in message for message in caplog.messages] == [True]
