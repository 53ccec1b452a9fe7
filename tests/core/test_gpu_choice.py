"""Which GPU a run takes, with `torch.cuda`'s answers made up. scripts/check_gpu tries a real one."""

import contextlib
import importlib.machinery
import logging
import sys
import tempfile
from types import SimpleNamespace

import pytest
import torch
import torch._inductor.config  # Deterministic mode would import it, and take the made-up Triton for real.

from rl_lab.core.errors import UserError
from rl_lab.core.seeding import GlobalStreams
from rl_lab.core.system import machine
from rl_lab.runtime.execution import Execution, resolve

GTX_1080, V100, T4, RTX_4090 = (6, 1), (7, 0), (7, 5), (8, 9)
SMALL, LARGE = 1e7, 1e9


@pytest.fixture
def install(monkeypatch, tmp_path, caplog):
    """Puts cards into the machine, and gives the list of those that are made current."""

    def install(*cards, built=("sm_75", "sm_80", "sm_86", "sm_90a", "sm_100"), triton=True):
        taken = []
        answers = {
            "is_available": lambda: bool(cards),
            "device_count": lambda: len(cards),
            "get_arch_list": lambda: list(built),
            "get_device_capability": cards.__getitem__,
            "get_device_name": lambda gpu: f"Card {gpu}",
            "get_device_properties": lambda gpu: SimpleNamespace(uuid=f"card-{gpu}"),
            "device": lambda gpu: contextlib.nullcontext(taken.append(gpu)),
        }
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, answer)
        module = SimpleNamespace(__spec__=importlib.machinery.ModuleSpec("triton", None))
        monkeypatch.setitem(sys.modules, "triton", module if triton else None)
        return taken

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    for compiler in ("CC", "CXX"):
        monkeypatch.setenv(compiler, "true")
    caplog.set_level(logging.INFO, "rl_lab")
    return install


def settle(device="auto", work=LARGE):
    return resolve(device, "auto", "auto", 1, updates=1e6, work=work)


@pytest.mark.parametrize(
    ("card", "triton", "work", "reason"),
    [
        (GTX_1080, True, LARGE, "compute capability 6.1"),
        (V100, True, LARGE, "compute capability 7.0"),
        (T4, False, LARGE, "needs Triton"),
        (RTX_4090, True, SMALL, "device=cuda takes it"),
    ],
)
def test_auto_leaves_a_gpu_that_cannot_help_and_says_why(install, card, triton, work, reason, caplog):
    install(card, triton=triton)
    assert (settle(work=work).device, len(caplog.messages)) == ("cpu", 1) and reason in caplog.text


@pytest.mark.parametrize(("card", "precision"), [(T4, "float32"), (RTX_4090, "bfloat16")])
def test_auto_takes_a_usable_gpu_for_large_networks_with_no_cpp_compiler(
    install, card, precision, monkeypatch
):
    install(GTX_1080, card)
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert settle() == Execution("cuda", precision, True, 1)


def test_only_ptx_runs_on_a_later_major_version(install):
    install((12, 0), (10, 3), built=["sm_100"])
    assert machine.usable_gpus() == [1]
    install((12, 0), (9, 0), built=["sm_100", "compute_100"])
    assert machine.usable_gpus() == [0]


def test_cuda_is_refused_where_it_cannot_run_and_is_eager_without_triton(install, caplog):
    for cards, reason in (((), "finds no GPU"), ((GTX_1080,), "Card 0 has compute capability 6.1")):
        install(*cards)
        with pytest.raises(UserError, match=f"device=cuda: .*{reason}.* device=cpu"):
            settle("cuda")
    install(T4, triton=False)
    assert settle("cuda", SMALL) == Execution("cuda", "float32", False, 1) and "Triton" in caplog.text


def test_runs_spread_over_the_usable_gpus_and_the_next_takes_the_place_of_one_that_ended(install, caplog):
    taken = install(T4, GTX_1080, T4)
    run = Execution("cuda", "float32", False, 1)
    with run.applied():
        with run.applied():
            pass
        with run.applied(), run.applied(), run.applied():
            assert torch.are_deterministic_algorithms_enabled()
    assert taken == [0, 2, 2, 0, 2] and "Training on GPU 2, Card 2." in caplog.messages
    assert not torch.are_deterministic_algorithms_enabled()


def test_the_global_cuda_generator_is_saved_and_a_machine_without_one_ignores_it(monkeypatch):
    generator = torch.Generator()
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "is_initialized", lambda: True)
        patch.setattr(torch.cuda, "get_rng_state", generator.get_state)
        patch.setattr(torch.cuda, "set_rng_state", generator.set_state)
        state, expected = GlobalStreams().state_dict(), torch.rand(3, generator=generator)
        GlobalStreams().load_state_dict(state)
    assert torch.equal(torch.rand(3, generator=generator), expected)
    GlobalStreams().load_state_dict(state)
