"""A policy whose noise fell over its run is loaded with the noise that it ended with."""

import numpy as np
import pytest
from lab_kit import ROOT, tiny

import rl_lab

FIXED = ["model.policy.std=fixed", "model.policy.fixed_std=0.2", "eval.every=1000"]


def spread(run):
    policy = rl_lab.load_policy(run, deterministic=False)
    return policy.driver(np.zeros((4000, policy.codec.observations.policy_size), np.float32)).std(0).mean()


def test_it_samples_as_its_last_rollout_did_and_init_begins_anew(here):
    run = rl_lab.train(tiny(*FIXED, "algorithm.final_std_fraction=0.1", "steps=128", algorithm="ppo"))
    assert spread(run) == pytest.approx(0.2 * (1 - 0.9 * 96 / 128), rel=0.06)
    later = rl_lab.train(tiny(*FIXED, f"init={run}", "steps=32", algorithm="ppo"))
    assert spread(later) == pytest.approx(0.2, rel=0.06)


def test_a_run_of_format_2_does_too():
    """Its noise falls from 0.25 towards 35% of that, and its last rollout began at step 40 of 60."""
    run = ROOT / "tests/formats/2-project/runs/joystick"
    assert spread(run) == pytest.approx(0.25 * (1 - 0.65 * 40 / 60), rel=0.03)
