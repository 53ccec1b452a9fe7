"""Exact replay and resume, divergence, limits and pictures."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from physics_kit import UPRIGHT, a1, describe, joint, link, minitaur, place, spinner, stand

from rl_lab.core.errors import UserError
from rl_lab.physics.bullet import BulletEngine, Viewer
from rl_lab.physics.engine import Body, Physics
from rl_lab.physics.mujoco import MujocoEngine


def crawler():
    """It has what the shipped robots lack: several shapes on a link, damping, friction and a mimic."""
    lumps = [('<box size="0.1 0.1 0.1"/>', "0.1 0 0"), ('<sphere radius="0.05"/>', "0.2 0 0")]
    extras = '<dynamics damping="2" friction="0.1"/>', "", '<mimic joint="to_1" multiplier="-1"/>'
    parts = [link(f"{index}", centre="0.1 0 0", shapes=lumps) for index in range(4)]
    parts += [joint(f"{i}", f"{i + 1}", axis="0 1 0", xyz="0.3 0 0", extra=e) for i, e in enumerate(extras)]
    return Body(description=describe(*parts), fixed_base=False, rest=np.zeros(3), self_collision=True)


BODIES = {
    "a1": a1,
    "a1 touching itself": lambda: a1(self_collision=True),
    "a1 bolted down": lambda: replace(a1(), fixed_base=True),
    "minitaur": minitaur,
    "crawler": crawler,
}


def readings(rig, copies=None):
    parts = *rig.joints(copies), *rig.links([0, 2], copies), *rig.contacts(copies)
    return np.hstack([part.reshape(len(part), -1) for part in parts])


def play(rig, seeds, steps=8, copies=None, reset=True):
    """A rough episode for each seed. Returns (seeds, steps, readings)."""
    rngs, rest = [np.random.default_rng(seed) for seed in seeds], rig.body.rest

    def draw(low, high, size=None):
        return np.array([rng.uniform(low, high, size) for rng in rngs])

    if reset:
        strength = draw(0.5, 2.5, len(rest))
        rig.set_gains(30.0 * strength, 2.0 * strength, 5.0 * strength, copies)
        rows = slice(None) if copies is None else copies
        rig.parameters.mass_factors[rows] = draw(0.8, 1.2, len(rig.body.description.links))
        rig.parameters.ground_friction[rows] = draw(0.5, 1.5)
        rig.parameters.added_armature[rows] = draw(0.0, 0.002, len(rest))
        rig.parameters.added_damping[rows] = draw(0.0, 0.05, len(rest))
        stand(rig, copies)
    seen = [readings(rig, copies)]
    for _ in range(steps):
        rig.clear_contacts(copies)
        rig.push(draw(-0.5, 0.5, 3), copies)
        assert not rig.step(10, position=rest + draw(-1.5, 1.5, len(rest)), env_ids=copies).any()
        seen.append(readings(rig, copies))
    return np.stack(seen, axis=1)


@pytest.mark.parametrize("body", BODIES)
def test_an_episode_depends_on_no_other_episode_copy_or_thread(engine, body):
    body = BODIES[body]()
    alone = play(engine(body, Physics(), 1), [7])[0]
    crowd = engine(body, Physics(), 3, 2)
    play(crowd, [1, 2, 3])
    assert np.array_equal(play(crowd, [4, 7, 5])[1], alone)
    left_alone = readings(crowd)[1]
    assert np.array_equal(play(crowd, [6, 7], copies=np.array([0, 2]))[1], alone)
    assert np.array_equal(readings(crowd)[1], left_alone)


def test_steps_in_one_call_or_many_are_the_same(engine):
    whole, parts = (stand(engine(a1(), Physics(), 1)) for _ in range(2))
    for rig in (whole, parts):
        rig.set_gains(60.0, 2.0, 33.5)
    whole.step(30, position=1.2 * whole.body.rest)
    for _ in range(30):
        parts.step(1, position=1.2 * whole.body.rest)
        readings(parts)
    assert np.array_equal(whole.joints(), parts.joints())
    assert readings(whole) == pytest.approx(
        readings(parts), abs=1e-9
    )  # The forces are summed in another order.


def test_readings_are_the_callers_to_keep(engine):
    rig = stand(engine(a1(), Physics(), 2))
    rig.step(10)
    held = *rig.joints(), *rig.links([0]), *rig.contacts()
    kept = [part.copy() for part in held]
    rig.step(10, torque=1.0)
    stand(rig)
    assert all(map(np.array_equal, held, kept))


@pytest.mark.parametrize("body", BODIES)
def test_mujoco_resumes_exactly_from_its_state(body):
    first, second = (MujocoEngine(BODIES[body](), Physics(), 2, threads) for threads in (1, 2))
    play(first, [1, 2])
    second.load_state_dict(first.state_dict())
    first.clear_contacts()
    assert np.array_equal(play(first, [3, 4], reset=False), play(second, [3, 4], reset=False))


@pytest.mark.parametrize("blow", ["not a number", "thrown"])
def test_divergence_is_reported_and_leaves_no_trace(engine, blow, tmp_path, monkeypatch, caplog, capfd):
    monkeypatch.chdir(tmp_path)
    rig = engine(a1(), Physics(), 2)
    sound = play(rig, [1, 2], steps=2)
    if blow == "thrown":
        rig.push((0, 0, 1e12), np.array([1]))
    assert rig.step(3, torque=[[0.0], [0.0 if blow == "thrown" else np.nan]]).tolist() == [False, True]
    assert np.array_equal(readings(rig)[1], sound[1, 0])
    assert np.array_equal(play(rig, [1, 2], steps=2), sound)
    assert "diverged" in caplog.text and "env.physics.time_step=0.0025" in caplog.text
    assert capfd.readouterr() == ("", "") and not list(tmp_path.iterdir())


def test_a_spring_too_stiff_for_the_step_is_a_divergence(engine):
    wheel = spinner(engine, 1e-4, '<limit effort="1e9" velocity="1e9"/>')
    wheel.set_gains(1e3, 0.0, 1e9)
    assert wheel.step(10, position=1.0).all() and not np.any(wheel.joints())


def test_too_many_copies_are_refused(engine):
    with pytest.raises(UserError, match=r"env\.num_envs=1000000000"):
        engine(a1(), Physics(), 10**9)


def test_pybullet_refuses_more_joints_than_it_can_report():
    parts = [link(f"{index}") for index in range(122)] + [joint("0", f"{i}") for i in range(1, 122)]
    body = Body(description=describe(*parts), fixed_base=True, rest=np.zeros(121))
    with pytest.raises(UserError, match=r"120 movable joints.*env/engine=mujoco"):
        BulletEngine(body, Physics(), 1)
    rig = MujocoEngine(body, Physics(), 1)
    place(rig, (0, 0, 1), UPRIGHT, 0.0)
    rig.step(1, torque=1.0)
    assert rig.joints().velocity == pytest.approx(0.005 / 0.01)


def test_a_missing_mujoco_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    for name in ("", ".engine", ".model", ".parts"):
        monkeypatch.delitem(sys.modules, f"rl_lab.physics.mujoco{name}")
    with pytest.raises(UserError, match=r"\[mujoco\]"):
        __import__("rl_lab.physics.mujoco")


def test_the_viewer_draws_the_pose_and_the_markers(capfd):
    def paint(rgba, shape):
        material = f'<material name="{rgba}"><color rgba="{rgba}"/></material>'
        return f"<visual><geometry>{shape}</geometry>{material}</visual>"

    base = link("base", centre="0 0 0.4", rpy="1 0 0", extra=paint("0 1 0 1", '<box size="0.2 0.2 0.2"/>'))
    ball = link("ball", extra=paint("1 0 1 1", '<sphere radius="0.1"/>'))
    slide = joint("base", "ball", "prismatic", "1 0 0", extra='<limit lower="-1" upper="1"/>')
    viewer = Viewer(describe(base, ball, slide))
    viewer.show(np.array([(5.0, 0, 1)]), UPRIGHT[None], np.array([0.5]), [((5, 0, 1.5), 0.1)])
    red, green, blue = np.moveaxis(viewer.photograph((5, 0, 1), 3.0, 0, 0, 160, 120).astype(int), 2, 0)
    viewer.close()
    half_a_metre = 0.5 / (3.0 * np.tan(np.pi / 8)) * 60
    for pixels, centre in (
        (green > red + blue + 50, (60, 80)),
        (np.minimum(red, blue) > green + 50, (60, 80 + half_a_metre)),
        (red > green + blue + 30, (60 - half_a_metre, 80)),
    ):
        assert np.argwhere(pixels).mean(axis=0) == pytest.approx(centre, abs=2)
    assert capfd.readouterr() == ("", "")
