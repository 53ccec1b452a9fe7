"""Every packaged algorithm learns the same from its graphs as from its eager source."""

import pytest
import torch
from lab_kit import result, rows, tiny

from rl_lab import train
from rl_lab.core.compile import native
from rl_lab.core.system import machine

ALGORITHMS = {
    **dict.fromkeys(("sac", "auto_sac", "ddpg", "td3", "ppo", "dyna", "mbpo", "mpc"), "pendulum"),
    "dqn": "cartpole",
}
pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture(autouse=True)
def acting_is_compiled_too(monkeypatch):
    monkeypatch.setattr("rl_lab.agents.base.CALLS_TO_REPAY_COMPILING", 0)


def assert_agrees_with_eager(algorithm, caplog, **tolerance):
    """Whole short runs, so that acting, fitting the dynamics and imagining are compared too."""
    settings = ["steps=80", "eval.every=80"]
    eager, compiled = (
        train(
            tiny(
                *settings,
                f"compile={on}",
                f"hydra.run.dir={on}",
                algorithm=algorithm,
                env=ALGORITHMS[algorithm],
            )
        )
        for on in ("false", "true")
    )
    assert result(compiled)["compile"] and "Compiling failed" not in caplog.text
    assert rows(eager)[-1]["train/n_updates"] >= 8
    torch.testing.assert_close(rows(compiled), rows(eager), **tolerance)
    torch.testing.assert_close(learner(compiled), learner(eager), **tolerance)


def learner(run):
    return torch.load(run / "checkpoints/latest.pt")["training"]["agent"]["learner"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_traced_graphs_give_the_eager_run_bit_for_bit(algorithm, monkeypatch, caplog):
    graphs = []

    def interpreted(traced, _):
        graphs.append(traced.graph)
        return lambda inputs: traced.graph(*inputs)

    monkeypatch.setattr(native, "_shared_library", interpreted)
    monkeypatch.setenv("CXX", "true")
    assert_agrees_with_eager(algorithm, caplog, rtol=0, atol=0)
    assert len(graphs) >= 2  # Acting and the update, at least.


@pytest.mark.skipif(not machine.has_cpp_compiler(), reason="no C++ compiler")
@pytest.mark.parametrize(
    "algorithm",
    [name if name == "sac" else pytest.param(name, marks=pytest.mark.slow) for name in ALGORITHMS],
)
def test_native_code_gives_the_eager_run_but_for_rounding(algorithm, caplog):
    assert_agrees_with_eager(algorithm, caplog, rtol=1e-3, atol=1e-4)
