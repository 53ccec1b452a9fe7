"""A stored run says which corrections of the physics touch it, and no others."""

import copy

import pytest

from rl_lab.app.hydra.composer import Composer
from rl_lab.runtime.upgrade import upgrade_config
from rl_lab.runtime.upgrade.common import StoredRun

TOPICS = ("torque limit", "any contact", "friction", "stair")


@pytest.mark.parametrize(
    ("overrides", "topics"),
    [
        ("env=pendulum", []),
        ("env=a1 env.task.rewards.body_contacts=null", []),
        ("env=minitaur env/task=reach", []),
        ("env=a1", ["any contact"]),
        ("env=a1 env/task=reach env.robot.motor.kd=20", ["torque limit"]),
        (
            "env=a1 env/task=reach env/engine=mujoco env/action=torque env.robot.self_collision=true",
            ["friction"],
        ),
        ("experiment=rough", ["torque limit", "any contact", "stair"]),
    ],
)
def test_a_format_2_run_is_told_what_changed_for_it(overrides, topics, tmp_path):
    composer, notes = Composer(), []
    config = composer.resolve(composer.compose(overrides.split()))
    before = copy.deepcopy(config)
    upgrade_config(config, 2, StoredRun(tmp_path, notes=notes))
    assert config == before
    assert [topic for topic in TOPICS if topic in " ".join(notes)] == topics
    assert bool(notes) == bool(topics)
