"""What a release stored opens, whole, in this one. Each folder of tests/formats is a sweep that one wrote.

Never write them again. They were made in an empty folder, with `rl-lab export` on each run afterwards, by:
rl-lab -m env=pendulum algorithm=dyna,ppo hydra.sweep.dir=N, and the small sizes that their configs show.
"""

import json
import shutil

import numpy as np
import onnxruntime
import pytest
from lab_kit import ROOT, result, rows

import rl_lab
from rl_lab.app import cli

FORMATS = ["1"]


@pytest.fixture(params=FORMATS)
def sweep(request, here):
    return shutil.copytree(ROOT / "tests/formats" / request.param, here / "sweep")


def test_policies_act_as_their_exports_of_the_time_do(sweep):
    observations = np.random.default_rng(0).uniform(-1, 1, (20, 3)).astype(np.float32)
    for name in ("algorithm-dyna", "algorithm-ppo"):
        stored = onnxruntime.InferenceSession(sweep / name / "export/policy.onnx")
        (port,) = json.loads((sweep / name / "export/policy.json").read_text())["inputs"]
        policy = rl_lab.load_policy(sweep / name)
        (actions,) = stored.run(None, {port["name"]: observations})
        assert np.array([policy(row) for row in observations]) == pytest.approx(actions, abs=1e-5)
        assert cli.run(["export", str(sweep / name), "--checkpoint", "best"]) == 0


def test_the_model_loads(sweep):
    model = rl_lab.load_dynamics(sweep / "algorithm-dyna")
    model.reset(seed=0)
    assert model.observation_space.contains(model.step(np.float32([0]))[0])


def test_runs_are_summarised_and_go_on_from_where_they_were(sweep):
    runs = [sweep / "algorithm-dyna", sweep / "algorithm-ppo"]
    assert sorted(rl_lab.summary(sweep)["iqm"]) == sorted(result(run)["eval_return"] for run in runs)
    before = [rows(run) for run in runs]
    assert cli.run(["resume", str(sweep), "steps=100"]) == 0
    for run, earlier in zip(runs, before, strict=True):
        assert rows(run)[: len(earlier)] == earlier
        assert rows(run)[-1]["step"] == 100
        assert rows(run)[-1]["train/n_updates"] > earlier[-1]["train/n_updates"]
