"""The whole way to a robot with heavy, sticky, late motors: log it, fit it, train, export and drive it.

    python benchmarks/identify.py outputs/identify-benchmark

The robot is a stand-in: examples/urdf/dog.urdf in plain MuJoCo, with values that rl-lab is not told.
`experiment=sim2real` trains on the bare URDF and on `env=identified`, for the same number of steps.
Both take symmetry and SOAP: without them, this budget is too short for so sluggish a robot.
What the folder holds already is not done again.
"""

import argparse
import json
import sys
from collections import deque
from pathlib import Path

import mujoco
import numpy as np
import pandas as pd

from rl_lab.app import cli

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "examples/onnx"))  # First, as this folder has a joystick.py too.
from joystick import Pilot, Robot  # noqa: E402

URDF = ROOT / "examples/urdf/dog.urdf"
KP, KD, MAX_TORQUE = 9.3, 0.2, 15.0
"""The gains that rl-lab guesses for it."""
HIDDEN = {"armature": (0.01, 0.02), "damping": (0.1, 0.2), "friction": (0.2, 0.4)}
"""Each joint's value is drawn from these ranges."""
DELAY, TIME_STEP = 0.025, 0.001
NOISE = {"motor_angle": 0.002, "motor_velocity": 0.2, "imu": 0.05, "projected_gravity": 0.01}
ARMS = ("unfitted", "identified")
RECIPE = "experiment=sim2real", "algorithm.symmetric=true", "algorithm.optimizer=soap"
EPISODES, COMMANDS, SECONDS = 10, 4, 5.0


class StandIn(Robot):
    def __init__(self, joints, pose, seed):
        gains = {"kp": KP, "kd": KD, "max_torque": MAX_TORQUE}
        motor = {name: [value] * len(joints) for name, value in gains.items()}
        action = {"mode": "position", "joints": joints, "rest_pose": pose, "motor": motor}
        frame = {"link": "trunk", "rpy": [0, 0, 0], "origin": [0, 0, 0]}
        super().__init__(URDF, {"action": action, "base_frame": frame})
        model, draws = self.model, np.random.default_rng(0)
        self.hidden = {name: draws.uniform(*span, len(joints)) for name, span in HIDDEN.items()}
        dofs = [model.joint(name).dofadr[0] for name in joints]
        model.dof_armature[dofs], model.dof_damping[dofs], model.dof_frictionloss[dofs] = self.hidden.values()
        model.opt.timestep = TIME_STEP
        mujoco.mj_setConst(model, mujoco.MjData(model))
        self.on_their_way = deque([np.array(pose)] * round(DELAY / TIME_STEP))
        self.noise = np.random.default_rng(seed)

    def hang(self):
        """Put the base back in the air, and make it so heavy that it stays for a few steps."""
        self.data.qpos[:7], self.data.qvel[:6] = (0, 0, 1, 1, 0, 0, 0), 0
        self.model.dof_armature[:6] = 1e3  # Far more, and the solver's tolerance would swallow the joints.

    def sense(self):
        true = self.measure()
        return {name: self.noise.normal(true[name], size) for name, size in NOISE.items()}

    def hold(self, targets, seconds):
        for _ in range(round(seconds / TIME_STEP)):
            self.on_their_way.append(targets)
            super().hold(self.on_their_way.popleft(), TIME_STEP)


def rl_lab(*words):
    if cli.run([str(word) for word in words]):
        sys.exit(f"Failed: rl-lab {words}")


def identify(folder):
    robot_words = f"env.urdf='{URDF}'", f"env.robot.motor.kp={KP}", f"env.robot.motor.kd={KD}"
    if not (folder / "excitation.csv").exists():
        rl_lab("identify", *robot_words, "--out", folder)
    table = pd.read_csv(folder / "excitation.csv")
    targets = table.drop(columns="time")
    joints = [name.removeprefix("target.") for name in targets]
    robot = StandIn(joints, targets.iloc[0].tolist(), seed=0)
    if not (folder / "identified.json").exists():
        positions = []
        for row in targets.to_numpy():
            robot.hang()
            positions.append(robot.sense()["motor_angle"])
            robot.hold(row, table.time[1])
        table[[f"position.{name}" for name in joints]] = positions
        table.to_csv(folder / "log.csv", index=False)
        rl_lab("identify", *robot_words, f"data.path='{folder / 'log.csv'}'", "--out", folder)
    fit = json.loads((folder / "identified.json").read_text())
    for name, hidden in robot.hidden.items():
        found = np.array([fit["joints"][joint][name] for joint in joints])
        print(f"The worst joint's {name} is off by {np.abs(found / hidden - 1).max():.1%}")
    print(f"The delay is off by {abs(fit['delay'] / DELAY - 1):.1%}")


def drive(export):
    """The mean errors until a fall, the share of falls, and the errors of standing still."""
    errors, standing, falls = [], [], 0
    for episode in range(EPISODES):
        pilot = Pilot(export)
        action, period = pilot.side["action"], pilot.controller.period
        robot = StandIn(action["joints"], action["rest_pose"], episode)
        commands = np.random.default_rng(episode).uniform(-1, 1, (COMMANDS, 3)) * (1.0, 0.5, 1.0)
        for command in np.repeat(commands, round(SECONDS / period), axis=0):
            robot.hold(pilot.targets(robot.sense(), command), period)
            true = robot.measure()
            if true["projected_gravity"][2] > -np.cos(1.0):
                falls += 1
                break
            missed = np.array([*true["base_velocity"][:2], true["imu"][2]]) - command
            errors.append((np.hypot(*missed[:2]), abs(missed[2])))
            standing.append((np.hypot(*command[:2]), abs(command[2])))
    return *np.mean(errors, axis=0), falls / EPISODES, *np.mean(standing, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=819_200, help="of each run")
    parser.add_argument("--arms", nargs="*", choices=ARMS, default=ARMS)
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2])
    options = parser.parse_args()
    fit = options.folder / "fit"
    identify(fit)

    envs = {
        "unfitted": ["env=urdf", f"env.urdf='{URDF}'"],
        "identified": ["--config-dir", fit, "env=identified"],
    }
    budget = f"steps={options.steps}", f"eval.every={options.steps}", "eval.episodes=1", "threads=1"
    rows = []
    for arm in options.arms:
        for seed in options.seeds:
            run = options.folder / f"{arm}-{seed}"
            if not run.exists():
                rl_lab(*RECIPE, *envs[arm], *budget, f"seed={seed}", f"hydra.run.dir='{run}'")
            if not (run / "export/policy.onnx").exists():
                rl_lab("export", run)
            rows.append((arm, seed, *drive(run / "export")))
    figures = "velocity_error", "yaw_rate_error", "fall_rate", "standing/velocity", "standing/yaw_rate"
    print(pd.DataFrame(rows, columns=["arm", "seed", *figures]).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
