"""A touch that is over before the control step ends still reaches sensors, rewards and terminations."""

import numpy as np
import pytest
from physics_kit import G, joint, link
from robot_kit import on_each_engine, robot, urdf

POGO = urdf(
    link("body", 2.0, shapes=['<box size="0.2 0.2 0.05"/>']),
    link("foot", 0.1, [5e-4] * 3, shapes=['<box size="0.2 0.2 0.02"/>']),
    joint(
        *("body", "foot", "prismatic"),
        xyz="0 0 -0.2",
        extra='<limit lower="-0.15" upper="0.15" effort="1000" velocity="50"/>',
    ),
)
"""Dropped from 0.5 m, it lands at 0.24 s and leaves again at 0.33 s. Its control steps take 0.2 s."""
DELAYED = "env/randomisers=[action_latency]", "env.randomisers.action_latency.range=[0.15,0.15]"


@pytest.fixture
def pogo(tmp_path):
    def build(*overrides, height=0.5):
        (tmp_path / "pogo.urdf").write_text(POGO)
        body = f"env.robot={{fixed_base:false,height:{height},motor:{{kp:3000,kd:0}}}}"
        action = "env.action.repeat=40", "env.action.low_pass=null"
        env = robot(tmp_path / "pogo.urdf", body, *action, "env/task=walk", *overrides)
        env.reset(seed=0)
        return env

    return build


@on_each_engine
@pytest.mark.parametrize("delay", [(), DELAYED], ids=["prompt", "delayed"])
def test_a_foot_feels_each_landing_with_its_force(pogo, engine, delay):
    env = pogo(engine, "env.robot.feet=[foot]", "env/sensors=[foot_contact]", *delay)
    assert [env.step([0.0])[0]["foot_contact"][0] for _ in range(2)] == [0, 1]
    state = env.robot_state().each_copy[0]
    assert state.foot_heights > 0.05 and not state.contacts.ongoing.any() and not state.foot_slips.any()
    assert (np.abs(state.contacts.point[1]) < (0.1, 0.1, 0.01)).all() and state.contacts.point[1].any()
    momentum = 2.0 * state.world_velocity[2] + 0.1 * state.links.velocity[1, 2]
    assert state.contacts.force[1, 2] * 0.2 == pytest.approx(momentum + 2.1 * G * 0.4, rel=0.01)
    # The spring takes the body's energy: 3000 x² / 2 = 2 G (0.29 + x) at x = 0.0685.
    assert state.contacts.peak[1, 0] == pytest.approx(3000 * 0.0685, rel=0.1)
    assert [env.step([0.0])[0]["foot_contact"][0] for _ in range(3)] == [0, 0, 1]


@on_each_engine
def test_a_brief_touch_of_another_link_costs_and_terminates(pogo, engine):
    ending = "+env.task.endings.touch._target_=rl_lab.robots.terms.BodyContact"
    env = pogo(engine, "env.robot.feet=[body]", ending)
    first, second = (env.step([0.0])[4]["totals"] for _ in range(2))
    assert (first["ending/touch"], second["ending/touch"]) == (0, 1)
    assert first["reward/body_contacts"] == 0 > second["reward/body_contacts"]


@on_each_engine
def test_a_foot_feels_an_object_and_the_engine_tells_which(pogo, engine):
    far = "+env.objects.far={ball:0.05,position:[2,0]}"
    stool = "+env.objects.stool={box:[0.5,0.5,0.1],position:[0,0],fixed:true}"
    env = pogo(engine, "env.robot.feet=[foot]", "env/sensors=[foot_contact]", far, stool, height=0.6)
    assert [env.step([0.0])[0]["foot_contact"][0] for _ in range(2)] == [0, 1]
    state, bodies = env.robot_state().each_copy[0], ["ground", *env.robot.scene.objects]
    assert np.argwhere(state.contacts.peak).tolist() == [[1, bodies.index("stool")]]
    assert not state.grounded.any()
