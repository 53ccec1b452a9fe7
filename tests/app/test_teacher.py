"""`teacher=RUN`."""

import shutil

import numpy as np
import pytest
import torch
from lab_kit import ROOT, assert_same_run, contents, rows, tiny
from robot_kit import robot

import rl_lab
from rl_lab.app import cli
from rl_lab.app.runs.build import assemble
from rl_lab.app.runs.schema import plan
from rl_lab.app.runs.transfer.teacher import give_teacher
from rl_lab.core.errors import UserError
from rl_lab.results.runs import find_runs
from rl_lab.runtime.checkpoints import Checkpoints
from rl_lab.runtime.execution import Execution
from rl_lab.runtime.folder import read_config

pytestmark = pytest.mark.usefixtures("here")
A1 = "env/engine=mujoco", "env/randomisers=[]"


def train(folder, *more, **choices):
    return rl_lab.train(tiny("steps=60", f"hydra.run.dir={folder}", *more, **choices))


def imitate(folder, *more, **choices):
    """With those of the tiny settings that a student takes."""
    unused = ("model.critic", "algorithm.warmup", "algorithm.update")
    kept = [line for line in tiny(**choices) if not line.startswith(unused)]
    own = ["teacher=teacher", f"hydra.run.dir={folder}", "++algorithm.rollout_steps=32", *more]
    return rl_lab.train(list({line.lstrip("+").partition("=")[0]: line for line in kept + own}.values()))


def student_of(weights, algorithm, env):
    """Its teacher's outputs are the observation times these weights."""
    linear = "steps=1", "model.policy.hidden=[]", "model.normalize_observations=false"
    checkpoints = Checkpoints(train("teacher", *linear, algorithm="ppo", env=env))
    state = checkpoints.load("latest")
    state["actor"]["policy.output.weight"][:] = torch.tensor(weights)
    checkpoints.save_latest(state)
    settings = "++algorithm.lr=0.02", "algorithm.batch_size=32", "++algorithm.epochs=6", "eval.every=1000"
    settings += "steps=640", "model.policy.hidden=[16]", "++algorithm.final_lr_fraction=0.1"
    return rl_lab.load_policy(imitate("student", *settings, algorithm=algorithm, env=env))


@pytest.mark.parametrize("algorithm", ["sac", "ppo"])
def test_a_student_learns_its_teachers_torque(algorithm):
    student = student_of([[0.0], [0.8], [0.0]], algorithm, "pendulum")
    for angle in np.linspace(-3, 3, 7):  # An action of 1 is 2 N m.
        assert student([np.cos(angle), np.sin(angle), 0]) == pytest.approx([1.6 * np.sin(angle)], abs=0.25)


@pytest.mark.parametrize("algorithm", ["dqn", "ppo"])
def test_a_student_learns_its_teachers_choice(algorithm):
    student = student_of([[0.0, 0], [0, 0], [0, 1], [0, 0]], algorithm, "cartpole")
    assert [student([0, 0, angle, 0]) for angle in (-0.1, -0.03, 0.03, 0.1)] == [0, 0, 1, 1]


@pytest.mark.parametrize("layout", ["dict", "flat"])
def test_the_teacher_reads_its_own_sensors_and_the_student_neither_sees_nor_needs_them(layout):
    rich = *A1, f"env.observation={layout}", "env/sensors=[base_velocity,imu,motor_angle]"
    teacher = train("teacher", *rich, "env.sensors.imu.history=2", env="a1")
    few = (
        "env/sensors=[motor_angle]",
        "env.sensors.motor_angle.noise=0.5",
        "env.sensors.motor_angle.history=3",
    )
    student = imitate("student", *A1, *few, "steps=40", env="a1")
    assert rows(student)[-1]["train/imitation_loss"] > 0
    assert rl_lab.load_policy(student)({"motor_angle": np.zeros(36)}).shape == (12,)
    assert cli.run(["export", str(student)]) == 0

    training = assemble(plan(read_config(student)), Execution("cpu", "float32", False, 1))
    give_teacher(training.agent, training.env.codec, teacher)
    own = robot("a1", *rich, "env.sensors.imu.history=2")
    own.reset(seed=int(training.env.seeds[0]))
    for action in np.random.default_rng(0).uniform(-1, 1, (3, 1, 12)).astype(np.float32):
        seen, step = own.step(action[0])[0], training.env.step(action)
    label = training.agent.teacher(step.next_observation)[0]
    np.testing.assert_allclose(label, rl_lab.load_policy(teacher)(seen), atol=1e-6)


def test_it_resumes_exactly_without_the_teacher_and_can_be_trained_further():
    teacher, constant = train("teacher"), "++algorithm.final_lr_fraction=1"
    whole, cut = imitate("whole", constant, "steps=120"), imitate("cut", constant, "steps=60")
    shutil.rmtree(teacher)
    again = rl_lab.train(["--config-path", str(whole), "hydra.run.dir=again"])
    assert cli.run(["resume", str(cut), "steps=120"]) == 0
    assert_same_run(whole, cut)
    assert_same_run(whole, again)
    train("further", "init=whole")

    assert [run.folder for run in find_runs(cut)] == [cut]
    (kept := cut / "kept/teacher/checkpoints/latest.pt").chmod(0o644)
    kept.write_bytes(kept.read_bytes()[:100])
    before = contents(cut)
    with pytest.raises(UserError, match=r"kept/teacher should hold the teacher .* and is changed"):
        cli.run(["resume", str(cut), "steps=200"])
    assert contents(cut) == before


def test_a_mismatch_is_explained_before_there_is_a_folder(here):
    train("teacher", *A1, "env/task=velocity", env="a1")
    train("planner", algorithm="mpc")
    same = *A1, "env/task=velocity"
    for more, env, message in (
        (["teacher=nowhere"], "pendulum", "teacher=.*nowhere is not a run"),
        (["teacher=planner"], "pendulum", "plans its actions"),
        (["teacher=planner"], "cartpole", "env.id is Pendulum-v1 there and CartPole-v1 here"),
        (A1, "a1", "it sees command.forward, .* which this env lacks"),
        ([*same, "env.action.scale=2"], "a1", r"the travel of FR_hip_joint is [\d.]+ there and"),
        ([*same, "env.action.repeat=5"], "a1", "the control rate in Hz is 20 there and 40 here"),
        ([*same, "algorithm.gamma=0.9"], "a1", "algorithm.gamma=0.9 would have no effect"),
        ([*same, "env/sensors@env.privileged=[full]"], "a1", "would have no effect"),
        ([*same, "data.path=log.npz"], "a1", "takes no log"),
    ):
        with pytest.raises(UserError, match=message):
            imitate("student", *more, env=env)
    assert not (here / "student").exists()


def test_a_teachers_joints_are_found_by_name_and_a_moved_rest_pose_is_refused(here):
    (urdf := here / "arm.urdf").write_text((ROOT / "examples/urdf/arm.urdf").read_text())
    arm = "env.urdf=arm.urdf", "env/sensors=[motor_angle]"
    teacher = train("teacher", *arm, env="urdf")
    joints = [channel.name for channel in rl_lab.load_policy(teacher).codec.meaning.actions]
    student = imitate("student", *arm, f"env.robot.joints=[{','.join(joints[::-1])}]", "steps=1", env="urdf")
    training = assemble(plan(read_config(student)), Execution("cpu", "float32", False, 1))
    give_teacher(training.agent, training.env.codec, teacher)
    angles = np.float32([0.1, -0.4, 0.3])
    label = training.agent.teacher(np.concatenate([angles[::-1]] * 2)[None])[0]
    np.testing.assert_allclose(label[::-1], rl_lab.load_policy(teacher)({"motor_angle": angles}), atol=1e-6)

    urdf.write_text(urdf.read_text().replace('upper="1.4"', 'upper="2.8"'))
    with pytest.raises(UserError, match=r"would mean something else here: the (rest pose|travel) of"):
        imitate("other", *arm, env="urdf")
