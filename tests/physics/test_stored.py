"""A stored run says which corrections of the physics touch it, and no others."""

import pytest

from rl_lab.app.hydra.composer import Composer
from rl_lab.runtime.upgrade.format_2_to_3 import physics as format2_physics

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
    assert format2_physics.upgrade_config(config, tmp_path, notes) == config
    assert [topic for topic in TOPICS if topic in " ".join(notes)] == topics
    assert bool(notes) == bool(topics)
