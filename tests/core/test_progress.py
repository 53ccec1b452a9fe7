import logging
from types import SimpleNamespace

import pytest
import torch

from rl_lab.core.compile import compiler, native
from rl_lab.runtime.progress import Progress


@pytest.mark.parametrize("bar", [False, True])
def test_the_time_left_leaves_compiling_out(bar, monkeypatch, caplog, capsys):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)

    def slow_build(function, *_):
        clock.now += 500
        return function

    monkeypatch.setattr(compiler, "time", clock)
    monkeypatch.setattr(compiler, "_seconds_compiling", 0.0)
    monkeypatch.setattr(native, "compiled", slow_build)
    caplog.set_level(logging.INFO, "rl_lab")
    progress = Progress("run", 0, 1000, bar)
    with progress.shown():
        compiler.Compiler(enabled=True).wrap(torch.neg)(torch.ones(1))
        clock.now += 2
        progress.log({"step": 100, "rollout/ep_rew_mean": 7})
    assert "100/1,000, return 7.0, 50 steps/s, 00:18 left" in caplog.text + capsys.readouterr().err
