"""Minari and LeRobot datasets, as those libraries wrote them. See lerobot/record.py for the arm's."""

import json
import shutil
import tarfile
from functools import partial
from pathlib import Path

import gymnasium
import h5py
import numpy as np
import pyarrow as pa
import pytest
import toys
from gymnasium import spaces
from lab_kit import result, tiny
from minari import create_dataset_from_buffers
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage
from pyarrow import parquet
from robot_kit import joint, link, robots, urdf

import rl_lab
from rl_lab.app import cli
from rl_lab.core.errors import UserError
from rl_lab.data.logs.settings import DataSettings
from rl_lab.data.replay import TERMINATED, TRUNCATED

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore:.*is set to None")]

FRAMES = np.array([0, 1, 2, 3, 4, 5, 7, 8, 9, 10, 12, 13, 14, 15, 16, 17])
"""Those of the arm's 19 that have another after them."""
ROWS, EPISODES = "arm/data/chunk-000/file-000.parquet", "arm/meta/episodes/chunk-000/file-000.parquet"
VIDEO = "arm/videos/observation.images.front/chunk-000/file-000.mp4"
NUMBERS = spaces.Box(-100, 100, (2,))
SO101_UNITS = {"all": "degrees", "gripper": [0, 100]}


class Spaces(gymnasium.Env):
    def __init__(self, render_mode=None, *, observation=NUMBERS, action=NUMBERS, rate=30):
        self.observation_space, self.action_space, self.dt = observation, action, 1 / rate

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}


def picture(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


def load(path, factory=Spaces, **settings):
    codec = toys.log_codec(toys.batched(factory))
    return codec.read(DataSettings(path=str(path), **settings), np.random.default_rng(0))


def columns(log):
    return [column.numpy() for column in log.steps(np.arange(len(log)))]


@pytest.fixture
def arm():
    with tarfile.open(Path(__file__).parent / "lerobot/arm.tar.xz") as archive:
        archive.extractall(filter="data")


def edit_json(file, change):
    content = json.loads(Path(file).read_text())
    change(content)
    Path(file).write_text(json.dumps(content))


def edit_info(**values):
    edit_json("arm/meta/info.json", lambda info: info.update(values))


def edit_column(file, name, values):
    table = parquet.read_table(file)
    parquet.write_table(table.set_column(table.schema.get_field_index(name), name, pa.array(values)), file)


def arm_overrides(*more):
    """Its joints come in the other order than the dataset's, and rest off the middle."""
    limit = '<limit lower="{}" upper="{}" effort="5" velocity="5"/>'
    Path("arm.urdf").write_text(
        urdf(
            *(link("base"), link("upper"), link("lower")),
            joint("gripper", "revolute", "base", "upper", limit.format(-0.5, 1.5)),
            joint("shoulder_pan", "revolute", "upper", "lower", limit.format(-2, 2)),
        )
    )
    return [
        *("env.robot.fixed_base=true", "env.robot.pose=0.5", "env.robot.travel=1.0"),
        *("env/sensors=[motor_angle]", "env.action.low_pass=null", "env.action.repeat=5"),
        *(f"env.physics.time_step={1 / 150}", *more),
    ]


def arm_env(*more):
    return lambda render_mode=None, num_envs=1: robots(num_envs, Path("arm.urdf"), *arm_overrides(*more))


def test_lerobots_rows_become_transitions(arm):
    log = load("arm")
    observation, action, reward, following, _ = columns(log)
    assert observation.tolist() == np.outer(FRAMES, [3, 5]).tolist()
    assert following.tolist() == np.outer(FRAMES + 1, [3, 5]).tolist()
    assert 100 * action == pytest.approx(following)
    # Only the short episode ended by itself. Its last reward moves to the step before.
    assert reward.tolist() == [21 if frame == 10 else frame for frame in FRAMES]
    assert log.done[[5, 9, 15]].tolist() == [TRUNCATED, TERMINATED, TRUNCATED] and log.done.sum() == 4
    assert "in this order: shoulder_pan.pos, gripper.pos" in log.summary()
    assert not (load("arm", columns={"truncated": "next.done"}).done == TERMINATED).any()
    assert not load("arm", columns={"reward": None}).has_rewards


def test_each_row_gets_its_own_frame_at_the_policys_size(arm):
    seen = spaces.Dict(front=picture(16, 24, 6), state=NUMBERS, wrist=picture(3, 32, 32))
    log = load("arm", partial(Spaces, observation=seen))
    front, state, wrist = np.split(columns(log)[0], [16 * 24 * 6, 16 * 24 * 6 + 2], 1)
    front, wrist = front.reshape(-1, 16, 24, 6), wrist.reshape(-1, 3, 32, 32)
    before = np.where(np.isin(FRAMES, [0, 7, 12]), FRAMES, FRAMES - 1)
    assert front[:, 2, 5, 4] == pytest.approx(20 + 12 * FRAMES, abs=5)  # The video is lossy.
    assert front[:, 2, 5, 1] == pytest.approx(20 + 12 * before, abs=5)
    assert front[0, 13, 3, 3:] == pytest.approx([200, 0, 0], abs=12)
    assert wrist[:, 0, 4, 4].tolist() == (235 - 12 * FRAMES).tolist()
    assert wrist[0, :, 24, 4].tolist() == [55, 255, 255] and state[:, 1].tolist() == (5 * FRAMES).tolist()

    grey = partial(Spaces, observation=picture(16, 16))
    with pytest.raises(UserError, match=r"Its cameras are: .*front.*\n.*\+data.columns.observation="):
        load("arm", grey)
    log = load("arm", grey, columns={"observation": "observation.images.wrist"})
    assert columns(log)[0][0, -16] == round(0.299 * 55 + 0.701 * 255)


def test_a_robot_takes_its_joints_by_name_in_its_own_units_and_actions(arm):
    log = load("arm", arm_env("env.sensors.motor_angle.history=2"), units=SO101_UNITS)
    observation, action, *_ = columns(log)

    def angles(frames):
        return np.column_stack([-0.5 + 2 * 5 * frames / 100, np.radians(3 * frames)])

    assert observation[:, :2] == pytest.approx(angles(FRAMES), abs=1e-6)
    assert observation[5:8, 2:] == pytest.approx(angles(np.array([4, 7, 7])), abs=1e-6)
    assert action == pytest.approx(angles(FRAMES + 1) - 0.5, abs=1e-6)


@pytest.mark.parametrize(
    ("overrides", "settings", "message"),
    [
        ([], {}, r"target of gripper comes to 95 .* \+data.units=degrees"),
        (["env.robot.travel=0.3"], {"units": SO101_UNITS}, "widen env.robot.travel"),
        (["env.action.low_pass=4"], {"units": SO101_UNITS}, "env.action.low_pass=null"),
        (["env/sensors=[motors]"], {}, "no column is named motor_.*\n.*leave out the env's sensors"),
        ([], {"units": {"griper": "degrees"}}, "Did you mean 'gripper'"),
        ([], {"units": "grads"}, "give degrees, radians"),
        ([], {"columns": {"motor_angle": {"gripper": "jaw.pos"}}}, "it has no such column"),
    ],
)
def test_a_robot_refuses_what_it_would_misread(arm, overrides, settings, message):
    with pytest.raises(UserError, match=message):
        load("arm", arm_env(*overrides), **settings)


def test_targets_that_are_not_named_so_are_found_out(arm):
    names = ["shoulder_pan", "gripper"]
    edit_json("arm/meta/info.json", lambda info: info["features"]["action"].update(names={"motors": names}))
    for name, lead in (("observation.state", 0), ("action", 1)):
        edit_column(ROWS, name, [[0.03 * (frame + lead)] * 2 for frame in range(19)])
    with pytest.raises(UserError, match=r"\+data.joint_targets=true"):
        load("arm", arm_env())
    assert columns(load("arm", arm_env(), joint_targets=True))[1][0] == pytest.approx([-0.47, -0.47])
    assert columns(load("arm", arm_env(), joint_targets=False))[1][0] == pytest.approx([0.03, 0.03])


def test_units_convert_any_log():
    np.savez("log.npz", observations=[[90, 1000], [180, 2000]], actions=[[0, 10]])
    units = {"observation": {0: "degrees", 1: 0.001}, "action": {1: [0, 20]}}
    observation, action, _, following, _ = columns(load("log.npz", units=units))
    assert [*observation[0], *following[0], *action[0]] == pytest.approx([np.pi / 2, 1, np.pi, 2, 0, 0])
    with pytest.raises(UserError, match="converts none"):
        load("log.npz", units="degrees")


def test_another_rate_is_refused_or_resampled(arm):
    edit_column(ROWS, "observation.state", [[frame + 0.25, frame] for frame in range(19)])
    slower = partial(Spaces, rate=20)
    with pytest.raises(UserError, match=r"30 Hz, and this env acts at 20 Hz. Set \+data.resample=true"):
        load("arm", slower)
    observation, action, reward, *_ = columns(load("arm", slower, resample=True))
    assert observation[:6].T.tolist() == [[0.25, 1.75, 3.25, 4.75, 7.25, 8.75], [0, 1, 3, 4, 7, 8]]
    assert 100 * action[:4, 0] == pytest.approx([3, 6, 12, 15])
    assert reward[:4].tolist() == [0 + 1 / 2, 1 / 2 + 2, 3 + 4 / 2, 4 / 2 + 5]


def test_episodes_may_lie_in_several_files(arm):
    expected = [column.tolist() for column in columns(load("arm"))]
    table = parquet.read_table(ROWS)
    parquet.write_table(table[:12], ROWS)
    parquet.write_table(table[12:], ROWS.replace("file-000", "file-001"))
    edit_column(EPISODES, "data/file_index", [0, 0, 1])
    assert [column.tolist() for column in columns(load("arm"))] == expected


def cut(file):
    Path(file).write_bytes(Path(file).read_bytes()[:500])


LEROBOT_FAULTS = {
    "convert_dataset_v21_to_v30": lambda: edit_info(codebase_version="v2.1"),
    "codebase_version is v4.0": lambda: edit_info(codebase_version="v4.0"),
    "info.json is not as LeRobot writes it": lambda: cut("arm/meta/info.json"),
    "data/chunk-000/file-000.parquet is missing": lambda: Path(ROWS).unlink(),
    "file-000.parquet is not as LeRobot writes it": lambda: cut(ROWS),
    "file-000.mp4 is missing": lambda: Path(VIDEO).unlink(),
    "file-000.mp4 is not as LeRobot writes it": lambda: cut(VIDEO),
    "describes 0 of its 3 episodes": lambda: Path(EPISODES).unlink(),
    "episode 1 is empty": lambda: edit_column(EPISODES, "length", [7, 0, 7]),
    "5 rows for the 6 frames of episode 1": lambda: edit_column(EPISODES, "length", [7, 6, 7]),
    "lacks frame 4 of episode 2": lambda: edit_column(
        EPISODES, "videos/observation.images.front/from_timestamp", [0, 7 / 30, 15 / 30]
    ),
    "leads out of": lambda: edit_info(data_path="data/../../log.parquet"),
    "neither Minari's": lambda: shutil.rmtree("arm/meta"),
}


@pytest.mark.parametrize("message", LEROBOT_FAULTS)
def test_a_faulty_lerobot_dataset_is_refused_with_its_cause(arm, message):
    LEROBOT_FAULTS[message]()
    with pytest.raises(UserError, match=f"data.path=arm: (?s:.*){message}"):
        load("arm", partial(Spaces, observation=spaces.Dict(front=picture(16, 16, 3), state=NUMBERS)))


def test_a_robot_is_cloned_from_its_camera_and_the_run_keeps_the_dataset(arm):
    sensors = [
        "env/sensors=[motor_angle,camera]",
        "env.sensors.camera.width=16",
        "env.sensors.camera.height=16",
    ]
    data = ["data.path=arm", "+data.units={all:degrees,gripper:[0,100]}", "data.updates=2"]
    small = [
        "model/preprocessor=conv",
        "algorithm.batch_size=4",
        "eval.episodes=1",
        "env.max_episode_steps=2",
    ]
    camera = "+data.columns.camera=observation.images.front"
    robot = ["env=urdf", "env.urdf=arm.urdf", *arm_overrides(*sensors)]
    run = rl_lab.train([*robot, "algorithm=bc", *data, camera, *small, "hydra.run.dir=run"])
    shutil.rmtree("arm")
    assert cli.run(["resume", "run", "data.updates=4"]) == 0 and result(run)["step"] == 4


def test_a_model_is_compared_with_its_own_dataset_as_the_run_read_it(arm):
    data = ["steps=0", "data.path=arm", "+data.units={all:degrees,gripper:[0,100]}", "data.updates=2"]
    robot = ["env.urdf=arm.urdf", *arm_overrides(), "env.max_episode_steps=2", "hydra.run.dir=run"]
    rl_lab.train(tiny(*robot, *data, algorithm="dyna", env="urdf"))
    assert cli.run(["eval", "run", "--against", "arm"]) == 0
    assert json.loads(Path("run/eval/model_against_log.json").read_text())["fitted"]


@pytest.mark.parametrize("data_format", ["hdf5", "arrow", "parquet"])
def test_minaris_episodes_become_transitions(data_format, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path.cwd()))
    env, played, buffers = gymnasium.make("CartPole-v1", max_episode_steps=12), [], []
    for seed, plan in enumerate([[1] * 12, [0, 1] * 6]):
        observations, steps = [env.reset(seed=seed)[0]], []
        for action in plan:
            following, reward, terminated, truncated, _ = env.step(action)
            played.append([*observations[-1], action, reward, *following, 2 if terminated else truncated])
            observations.append(following)
            steps.append((action, reward, terminated, truncated))
            if terminated:
                break
        buffers.append(EpisodeBuffer(seed, seed, None, observations, *map(list, zip(*steps, strict=True))))
    create_dataset_from_buffers("poles-v0", buffers, env, data_format=data_format)
    log = load("poles-v0", lambda render_mode=None: gymnasium.make("CartPole-v1"))
    assert np.column_stack([*columns(log)[:4], log.done]).tolist() == np.array(played).tolist()
    assert log.summary() == f"{len(played)} transitions in 2 episodes, with 1 termination."


def save_minari(*lengths):
    """A camera of 32 by 48, whose left half shows the step."""
    seen = spaces.Dict(speed=NUMBERS, camera=picture(32, 48, 3), mission=spaces.Text(9))
    Path("seen-v0").mkdir()
    storage = MinariStorage.new(Path.cwd() / "seen-v0/data", seen, NUMBERS)
    for steps in lengths:
        pictures = np.zeros((steps + 1, 32, 48, 3), np.uint8)
        pictures[:, :, :24] = 50 * np.arange(steps + 1)[:, None, None, None]
        speeds = np.float32([[step, 0.5] for step in range(steps + 1)])
        observations = {"speed": speeds, "camera": pictures, "mission": ["go"] * (steps + 1)}
        ends = [False] * steps
        buffer = EpisodeBuffer(None, None, None, observations, speeds[1:], [1.0] * steps, ends, ends, {})
        storage.update_episodes([buffer])


SEEING = partial(Spaces, observation=spaces.Dict(camera=picture(16, 16, 3), speed=NUMBERS))


def test_minaris_pictures_are_resized_and_its_keys_matched():
    save_minari(3, 2)
    log = load("seen-v0", SEEING)
    observation, _, _, following, _ = columns(log)
    assert observation[:, -2:].tolist() == [[step, 0.5] for step in (0, 1, 2, 0, 1)]
    pictures = following[:, :-2].reshape(5, 16, 16, 3)
    assert (
        pictures[:, 8, 2, 0] == pytest.approx([50, 100, 150, 50, 100], abs=2) and pictures[:, :, 12].max() < 3
    )
    assert "resized from (32, 48, 3) to (16, 16, 3)" in log.summary()


def empty_first_episode():
    with h5py.File("seen-v0/data/main_data.hdf5", "a") as file:
        file["episode_0/rewards"].resize((0,))


METADATA = "seen-v0/data/metadata.json"
MINARI_FAULTS = {
    "missing or damaged.*No data found": lambda: Path("seen-v0/data/main_data.hdf5").unlink(),
    "missing or damaged.*episode_1": lambda: edit_json(METADATA, lambda data: data.update(total_episodes=2)),
    "episode 0 is empty": empty_first_episode,
    "holds no episode": lambda: edit_json(METADATA, lambda data: data.update(total_episodes=0)),
    "data_format is zarr": lambda: edit_json(METADATA, lambda data: data.update(data_format="zarr")),
    "would run the code": lambda: edit_json(METADATA, lambda data: data.pop("action_space")),
    "not as Minari writes it": lambda: cut(METADATA),
}


@pytest.mark.parametrize("message", MINARI_FAULTS)
def test_a_faulty_minari_dataset_is_refused_with_its_cause(message):
    save_minari(2)
    MINARI_FAULTS[message]()
    with pytest.raises(UserError, match=message):
        load("seen-v0", SEEING)
