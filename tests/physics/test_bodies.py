"""Frames, contacts and linkages."""

import numpy as np
import pytest
import trimesh
from physics_kit import ENGINES, STEP, UPRIGHT, G, a1, joint, link, minitaur, place, stand, start, vary
from pytest import approx

from rl_lab.physics.description import rotation_about
from rl_lab.physics.engine import Physics
from rl_lab.physics.rotations import to_matrices, to_quaternions

BOX = '<box size="0.4 0.3 0.1"/>'
CROOKED = (
    link("base", 2.0, (0.02, 0.03, 0.04), centre="0.1 -0.05 0.2", rpy="0.3 0.2 0.1"),
    link("arm", centre="0.1 0 0.05", rpy="1 0 0.5"),
    link("slide", centre="0 0.1 0"),
    '<link name="tip"/>',
    joint("base", "arm", axis="0 1 0", xyz="0.3 0 0", rpy=f"0 0 {np.pi / 2}"),
    joint(
        "arm", "slide", "prismatic", "1 0 0", "0.2 0 0", extra='<limit lower="-9" upper="9" velocity="9"/>'
    ),
    joint("slide", "tip", "fixed", xyz="0 0 0.1"),
)


def test_quaternions_and_matrices_agree():
    axis = np.array((2.0, -1.0, 2.0)) / 3
    angles = np.array((0.0, 0.7, 2.5, np.pi))
    quaternions = np.column_stack((np.cos(angles / 2), np.outer(np.sin(angles / 2), axis)))
    assert to_matrices(quaternions) == approx(rotation_about(axis, angles))
    assert abs((to_quaternions(rotation_about(axis, angles)) * quaternions).sum(axis=1)) == approx(1.0)


@pytest.mark.parametrize("fixed_base", [True, False])
def test_frames_are_the_links_and_not_their_centres_of_mass(engine, fixed_base):
    rig, quarter = start(engine, *CROOKED, fixed_base=fixed_base), rotation_about((0, 0, 1), np.pi / 2)
    place(rig, (1, 2, 3), quarter, (np.pi / 2, 0.3))
    # The arm's frame faces -x and then pitches down, so the slider hangs 0.5 below it and the tip juts to -x.
    tip, base = rig.links([3, 0]).position[0]
    assert base == approx((1, 2, 3)) and tip == approx((0.9, 2.3, 2.5))
    assert rig.links([0]).rotation[0, 0] == approx(quarter)
    assert rig.links([3]).rotation[0, 0] == approx(np.array([[0, 0, -1], [0, -1, 0], [-1, 0, 0]]), abs=1e-9)


@pytest.mark.parametrize("fixed_base", [True, False])
def test_velocities_are_those_of_the_frames(engine, fixed_base):
    rig = start(engine, *CROOKED, fixed_base=fixed_base, height=9, physics=Physics(time_step=1e-4))
    rig.step(300, torque=(3.0, 20.0))
    before = rig.links(range(4))
    rig.step(1)
    after = rig.links(range(4))
    assert abs(after.velocity[0, 3]).max() > 0.3
    assert after.velocity == approx((after.position - before.position) / 1e-4, abs=1e-3)
    turn = after.rotation @ before.rotation.swapaxes(2, 3) / 1e-4
    assert after.angular_velocity == approx(turn[..., [2, 0, 1], [1, 2, 0]], abs=1e-3)


def test_a_thrown_body_flies_a_parabola(engine):
    rig = start(engine, link("ball"), fixed_base=False, height=10, copies=2)
    rig.push((3.0, -4.0, 1.0), np.array([1]))
    assert rig.links([0]).velocity[:, 0] == approx(np.array([[0, 0, 0], [3, -4, 1]]))
    rig.step(200)
    assert rig.links([0]).velocity[1, 0] == approx((3, -4, 1 - G))
    assert rig.links([0]).position[1, 0] == approx((3, -4, 10 + 1 - G * (1 + STEP) / 2))


@pytest.mark.parametrize(
    ("shape", "height"),
    [
        (BOX, 0.05),
        ('<sphere radius="0.1"/>', 0.1),
        ('<cylinder radius="0.2" length="0.3"/>', 0.15),
        ('<capsule radius="0.1" length="0.2"/>', 0.2),
        ('<mesh filename="FILE" scale="0.4 0.4 0.2"/>', 0.2),
    ],
)
def test_a_shape_rests_on_the_ground_with_its_weight(engine, shape, height, tmp_path):
    corners = "".join(f"v {x} {y} -1\n" for x in (-1, 1) for y in (-1, 1))
    (tmp_path / "pyramid.obj").write_text(
        corners + "v 0 0 1\nf 1 2 4 3\nf 1 5 2\nf 2 5 4\nf 4 5 3\nf 3 5 1\n"
    )
    shape = shape.replace("FILE", str(tmp_path / "pyramid.obj"))
    parts = link("top", 1.0), link("foot", 2.0, shapes=[shape]), joint("top", "foot", "fixed")
    rig = start(engine, *parts, fixed_base=False)
    place(rig, (1, 2, height + 0.01), UPRIGHT, 0.0)
    assert not rig.contacts().force.any()
    rig.step(100)
    rig.clear_contacts()
    rig.step(5)
    force, point, peak, ongoing = rig.contacts()
    assert peak[0, :, 0] == approx([0, 3 * G], abs=0.2) and ongoing.tolist() == [[False, True]]
    assert rig.links([0]).position[0, 0] == approx((1, 2, height), abs=2e-3)
    assert force[0] == approx(np.array([[0, 0, 0], [0, 0, 3 * G]]), abs=0.1)
    assert point[0] == approx(np.array([[0, 0, 0], [1, 2, 0]]), abs=5e-3)
    place(rig, (1, 2, height), UPRIGHT, 0.0)
    assert not any(part.any() for part in rig.contacts())


def test_mujoco_stands_still_on_a_flat_mesh_of_many_corners(tmp_path):
    circle = np.exp(2j * np.pi * np.arange(32) / 32).view(float).reshape(-1, 2)
    outline = np.sign(circle) * np.abs(circle) ** 0.25 * (0.1, 0.04)
    corners = [(x, y, z) for z in (-0.01, 0.01) for x, y in outline]
    trimesh.PointCloud(corners).convex_hull.export(tmp_path / "sole.stl")
    sole = link("sole", 0.5, [1e-3] * 3, shapes=[f'<mesh filename="{tmp_path / "sole.stl"}"/>'])
    top, ankle = link("top", 20.0, [0.5] * 3, centre="0 0 0.5"), joint("sole", "top", axis="1 0 0")
    rig = start(ENGINES["mujoco"], sole, top, ankle, fixed_base=False, height=0.011)
    rig.set_gains(400, 11, 100)
    rig.step(600)
    for _ in range(50):
        rig.step(1)
        assert np.abs(rig.links([0]).angular_velocity).max() < 1e-3


@pytest.mark.parametrize("heading", [0.0, np.pi / 4])
@pytest.mark.parametrize(("contact", "coefficient"), [("", 0.5), ('<lateral_friction value="0.8"/>', 0.8)])
def test_friction_is_the_grounds_times_the_links(engine, contact, coefficient, heading):
    box = link(
        "box", 2.0, (0.02, 0.03, 0.04), shapes=[(BOX, "0 0 0.01")], extra=f"<contact>{contact}</contact>"
    )
    rig = start(engine, box, fixed_base=False, height=0.04, copies=2, physics=Physics(friction=0.8))
    vary(rig, ground_friction=(0.8, 0.4))
    rig.step(20)
    direction = np.array((np.cos(heading), np.sin(heading), 0.0))
    rig.push(2.0 * direction)
    rig.clear_contacts()
    for steps in (100, 200):
        rig.step(steps)
    impulse = 300 * STEP * rig.contacts().force[:, 0]
    distances = 2.0**2 / (2 * G * coefficient * np.array((0.8, 0.4)))
    assert rig.links([0]).position[:, 0] @ direction == approx(distances, rel=0.05)
    assert impulse @ direction == approx(-2.0 * 2.0, rel=1e-2)


def test_a_cylinder_rolls_on_at_two_thirds_of_its_speed(engine):
    wheel = link("wheel", 1.0, (0.004, 0.004, 0.005), shapes=['<cylinder radius="0.1" length="0.15"/>'])
    rig = start(engine, wheel, fixed_base=False)
    place(rig, (0, 0, 0.1), rotation_about((1, 0, 0), np.pi / 2), 0.0)
    rig.step(10)
    rig.push((3.0, 0, 0))  # Much slower, and PyBullet's stale contact points push it on: see docs/engines.md.
    rig.step(400)
    assert rig.links([0]).velocity[0, 0, 0] == approx(2.0, rel=0.01)


def test_frames_do_not_count_against_pybullets_links(engine):
    parts = [f'<link name="{i}"/>' + joint(i - 1, i, "fixed", xyz="0 0 0.01") for i in range(2, 150)]
    foot = link("foot", shapes=[BOX]) + joint("0", "foot", "fixed")
    rig = start(engine, link("0"), link("1"), joint("0", "1"), *parts, foot, fixed_base=False, height=0.05)
    rig.step(20)
    assert rig.links([149]).position[0, 0] == approx((0, 0, 0.05 + 1.48), abs=2e-3)
    assert np.flatnonzero(rig.contacts().force[0, :, 2]).tolist() == [150]


def test_rays_meet_the_ground(engine):
    rig = start(engine, link("box", shapes=[BOX]), height=0.5)
    directions = np.array([[[0, 0, -1], [0.6, 0, -0.8], [0.96, 0, -0.28], [1, 0, 0], [0, 0, 1]]])
    assert rig.cast_rays((0, 0, 1.0), directions, 3.0)[0] == approx((1.0, 1.25, 3.0, 3.0, 3.0))


@pytest.mark.parametrize("self_collision", [False, True])
@pytest.mark.parametrize("fixed_base", [True, False])
def test_links_collide_when_asked_but_never_neighbours(engine, self_collision, fixed_base):
    ball, stops = ['<sphere radius="0.1"/>'], '<limit lower="-2" upper="2" velocity="1"/>'
    parts = [link(name, shapes=ball) for name in ("base", "cap", "a", "b")]
    joints = (
        joint("base", "cap", "fixed"),
        joint("base", "a", "prismatic", "1 0 0", "0.05 0 0", extra=stops),  # Inside both.
        joint("base", "b", "prismatic", "1 0 0", "0.5 0 0", extra=stops),
    )
    rig = start(engine, *parts, *joints, fixed_base=fixed_base, height=99, self_collision=self_collision)
    rig.set_gains(100.0, 10.0, 5.0)
    for _ in range(2):
        place(rig, (0, 0, 99), UPRIGHT, 0.0)
        rig.step(500, position=(0.225, -0.225))
        a, b = rig.joints().position[0]
        assert 0.45 + b - a == approx(0.2 if self_collision else 0.0, abs=2e-3)
    assert not rig.contacts().force.any()


@pytest.mark.parametrize(("force", "slides"), [(0.8 * 0.4 * G, False), (1.2 * 0.4 * G, True)])
def test_two_links_rub_with_the_product_of_their_frictions_whatever_the_grounds(engine, force, slides):
    shelf = link(
        "shelf",
        shapes=['<box size="2 0.3 0.1"/>'],
        extra='<contact><lateral_friction value="0.8"/></contact>',
    )
    pad, stops = (
        link("pad", 1.0, shapes=['<box size="0.1 0.1 0.1"/>']),
        '<limit lower="-9" upper="9" velocity="9"/>',
    )
    along = joint("shelf", "carriage", "prismatic", "1 0 0", extra=stops)
    down = joint("carriage", "pad", "prismatic", xyz="0 0 0.1", extra=stops)
    rig = start(engine, shelf, link("carriage", 1.0), pad, along, down, self_collision=True)
    vary(rig, ground_friction=0.1)
    rig.step(20)
    rig.step(200, torque=(force, 0.0))
    # Against a friction of 0.8 * 0.5 times the pad's weight, 2 kg gain this speed in a second.
    assert rig.joints().velocity[0, 0] == approx(0.2 * 0.4 * G / 2 if slides else 0.0, abs=0.04)


def minitaur_standing(engine):
    body = minitaur()
    motors = np.array([joint.name.startswith("motor") for joint in body.description.movable])
    rig = stand(engine(body, Physics(time_step=0.002), 1))
    rig.set_gains(8.0 * motors, 0.2 * motors, 3.5)
    rig.step(500, position=body.rest)
    return rig


def test_the_minitaurs_linkages_stay_closed(engine):
    rig = minitaur_standing(engine)
    for loop in rig.body.loops:
        state = rig.links([loop.link, loop.other_link])
        ends = state.position[0] + np.einsum("kij,kj->ki", state.rotation[0], [loop.point, loop.other_point])
        assert np.linalg.norm(ends[0] - ends[1]) < 1e-3
    rig.clear_contacts()
    rig.step(1, position=rig.body.rest)
    assert rig.contacts().force.sum(axis=1)[0, 2] == approx(G * rig.body.description.mass, rel=0.02)


def test_the_engines_agree_on_how_the_minitaur_stands():
    first, second = (minitaur_standing(engine).links([0]).position[0, 0, 2] for engine in ENGINES.values())
    assert first == approx(second, abs=4e-3)


def test_the_engines_agree_on_the_a1_doing_squats():
    rigs = [stand(engine(a1(), Physics(), 1)) for engine in ENGINES.values()]
    for rig in rigs:
        rig.set_gains(60.0, 2.0, 33.5)
    for time in 0.05 * np.arange(30):
        for rig in rigs:
            rig.step(10, position=rig.body.rest * (1 + 0.2 * np.sin(5 * time)))
        first, second = rigs
        assert first.joints().position == approx(second.joints().position, abs=0.03)
        assert first.links([0]).position == approx(second.links([0]).position, abs=5e-3)


def test_the_engines_agree_on_a_tumbling_arm():
    physics = Physics(time_step=2e-4)
    rigs = [
        start(engine, *CROOKED, fixed_base=False, height=9, physics=physics) for engine in ENGINES.values()
    ]
    for rig in rigs:
        rig.set_gains((3.0, 50.0), (0.05, 2.0), 5.0)
        rig.step(2000, position=(2.0, 0.2))
    for first, second in zip(*(rig.links(range(4)) for rig in rigs), strict=True):
        assert first == approx(second, abs=0.02)
