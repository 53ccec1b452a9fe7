"""The way out that an error of Hydra's offers is followed, and works."""

import re

import pytest
from lab_kit import ROOT, resolved

from rl_lab.app.hydra.composer import Composer
from rl_lab.core.errors import UserError


def refusal(*overrides, folders=()):
    with pytest.raises(UserError) as refused:
        resolved(*overrides, folders=folders)
    return str(refused.value)


def options_that_ppo_on_pendulum_has_no_use_for():
    composer = Composer()
    used = composer.compose(["algorithm=ppo"]).hydra.runtime.choices
    for group in composer.list_all_config_groups():
        if group.startswith(("env/", "algorithm/", "model/")) and group not in used:
            yield f"{group}={composer.loader.get_group_options(group)[0]}"


@pytest.mark.parametrize(
    "override",
    [
        *options_that_ppo_on_pendulum_has_no_use_for(),
        "env/sensors@env.privileged=[imu]",
        "experiment=joystick",
    ],
)
def test_a_group_of_no_use_names_an_option_that_has_it(override):
    typed = ["env=pendulum", "algorithm=ppo", override]
    advice = re.search(r"Choose, say, (\S+)\.", refusal(*typed))[1]
    config = resolved(*typed, advice)
    assert config["env"]["name"] == "a1" or "PPO" not in config["algorithm"]["_target_"]


def test_a_plus_too_many_is_dropped():
    advice = re.search(r"write (\S+) with no \+", refusal("+env=a1"))[1]
    assert resolved(advice)["env"]["name"] == "a1"


def test_a_misplaced_group_is_corrected():
    group = re.search(r"Did you mean '(.*)'", refusal("env=a1", "env/sensors@privileged=[imu]"))[1]
    assert "imu" in resolved("env=a1", f"{group}=[imu]")["env"]["privileged"]


@pytest.mark.parametrize("override", ["env=a1", "env/terrain=rough"])
def test_a_runs_config_is_said_to_have_no_groups(override):
    run = ROOT / "tests/formats/1/algorithm-dyna"
    assert "without --config-path" in refusal(override, folders=[run])
