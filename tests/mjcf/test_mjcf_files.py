"""Reading, refusing and keeping MJCF files, and a run on one from start to end."""

import importlib
import json
import shutil

import mujoco
import numpy as np
import pytest
from lab_kit import ROOT, resolved, tiny
from mjcf_kit import DOG, EXAMPLES, SCENE, TETRAHEDRON, arm, started, written

import rl_lab
from rl_lab.app import cli
from rl_lab.app.gym import make_vector
from rl_lab.core.errors import UserError
from rl_lab.robots.model.mjcf.copy import copy_mjcf
from rl_lab.robots.model.mjcf.reader import read_mjcf


@pytest.mark.parametrize(
    ("inside", "message"),
    [
        ("<worldbody>", "not valid XML"),
        ('\n<asset><mesh file="gone.stl"/></asset>', "line 2: <mesh file=.gone.stl.> is not at"),
        ('<asset><mesh file="typo.xml"/></asset>', "Convert it to STL or OBJ"),
        ('<include file="gone.xml"/>', "gone.xml"),
        (
            '<include file="other.xml"/>',
            r"other.xml, line 1: robot.xml is included twice, or includes itself",
        ),
        ('<asset><model file="robot.xml"/></asset>', "attaches itself"),
        ('<include file="typo.xml"/>', r"typo.xml, line 3: MuJoCo refuses it .*sise"),
        ('<worldbody><body><joint/>\n<geom size="-1"/></body></worldbody>', "line 2: MuJoCo refuses it"),
        (
            '<worldbody><replicate count="999"><body/><body/></replicate></worldbody>',
            "1,024",
        ),
        ("<worldbody>" + "<body>" * 5000 + "</body>" * 5000 + "</worldbody>", "nested at most"),
        (" " * 2**23, "8 MiB"),
        ('<worldbody><geom size="1"/></worldbody>', "no actuator, hinge or slide"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, inside, message):
    written(tmp_path, '<mujoco><include file="./robot.xml"/></mujoco>', "other.xml")
    written(tmp_path, '<mujoco>\n<worldbody>\n<geom sise="1"/></worldbody></mujoco>', "typo.xml")
    with pytest.raises(UserError, match=f"env.mjcf=.*{message}"):
        read_mjcf(written(tmp_path, f"<mujoco>{inside}</mujoco>"))


def test_a_urdf_is_sent_to_its_own_env():
    with pytest.raises(UserError, match=r"env=urdf env\.urdf=PATH"):
        started(ROOT / "examples/urdf/arm.urdf")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_reads_the_same(tmp_path, encoding):
    text = f'\n<?xml version="1.0"?>\n<!-- é -- a comment --->\n{DOG.read_text()}'.replace("\n", "\r\n")
    (tmp_path / "my dog.MJCF").write_bytes(text.encode(encoding))
    assert read_mjcf(tmp_path / "my dog.MJCF").joints == read_mjcf(DOG).joints


def test_a_copy_holds_includes_attached_models_and_meshes_from_anywhere(tmp_path):
    own = tmp_path / "own"
    written(own, TETRAHEDRON, "shared/part.obj")
    written(own, TETRAHEDRON.replace("0.1", "0.2"), "tool/meshes/part.obj")
    tool = '<asset><mesh file="part.obj"/></asset>'
    tool += '<worldbody><body name="tip"><joint/><geom type="mesh" mesh="part"/>'
    written(own, f'<mujoco><compiler meshdir="meshes"/>{tool}</body></worldbody></mujoco>', "tool/tool.xml")
    assets = '<asset><mesh file="part.obj"/><model name="tool" file="../tool/tool.xml"/></asset>'
    written(own, f"<mujocoinclude>{assets}</mujocoinclude>", "main/parts/assets.xml")
    body = '<body><joint/><geom type="mesh" mesh="part"/><attach model="tool" body="tip" prefix="t_"/></body>'
    head = f'<compiler meshdir="{own}/shared"/><include file="parts/assets.xml"/>'
    main = written(own, f"<mujoco>{head}<worldbody>{body}</worldbody></mujoco>", "main/scene.xml")
    masses = [1000 * side**3 / 6 for side in (0.1, 0.2)]
    assert [link.inertial.mass for link in read_mjcf(main).links[1:]] == pytest.approx(masses)

    copy_mjcf(main, tmp_path / "copy")
    shutil.rmtree(own)
    moved = (tmp_path / "copy").rename(tmp_path / "moved") / "scene.xml"
    assert [link.inertial.mass for link in read_mjcf(moved).links[1:]] == pytest.approx(masses)
    assert mujoco.MjModel.from_xml_path(str(moved)).body_mass[1:] == pytest.approx(masses)


def test_recipes_keep_their_control_rate_and_the_files_physics():
    on_file = resolved("experiment=rough", "env=mjcf", f"env.mjcf='{SCENE}'")["env"]
    assert on_file["physics"] == {"time_step": 0.004, "iterations": 100, "gravity": 9.81, "friction": 1.0}
    assert on_file["action"]["repeat"] == 10
    on_a1 = resolved("experiment=rough")["env"]
    assert (on_a1["physics"]["time_step"], on_a1["physics"]["friction"], on_a1["action"]["repeat"]) == (
        0.01,
        1.6,
        4,
    )


def test_inspect_takes_a_scene_and_its_experiment_gives_the_same_robot(here, capsys):
    file = arm(here, more='<keyframe><key qpos="0.2 0.1 -0.3 0 0" ctrl="-0.3 0.4 0.05 0"/></keyframe>')
    assert cli.run(["inspect", "robot.xml", "+env.camera={width:64,height:48}", "--out", "out"]) == 0
    assert "Objects: stick" in capsys.readouterr().out
    assert (here / "out/robot.png").exists()
    env = resolved("experiment=my_robot", folders=[here / "out"])["env"]
    keys = [f"env.robot.{key}={json.dumps(env['robot'][key])}".replace('"', "") for key in ("pose", "rpy")]
    assert env["mjcf"] == str(file)
    for action in (started(file).deployment["action"], started(file, *keys).deployment["action"]):
        assert action["offset"] == pytest.approx([-0.3, 0.2, 0.05 - 0.5 / 80, 0])


@pytest.mark.slow
def test_a_run_outlives_its_files_and_its_export_drives_plain_mujoco(here, monkeypatch):
    shutil.copytree(EXAMPLES, here / "mine")
    settings = "experiment=joystick", "env.mjcf=mine/scene.xml", "env.num_envs=2", "steps=64"
    rl_lab.train(
        tiny(*settings, "env.task.forward=[0.2,0.7]", "hydra.run.dir=run", algorithm="ppo", env="mjcf")
    )
    shutil.rmtree(here / "mine")
    for command in ("resume run steps=128", "export run"):
        assert cli.run(command.split()) == 0
    manifest = json.loads((here / "run/export/policy.json").read_text())
    command = next(port for port in manifest["inputs"] if port["name"] == "command")
    assert [(each["low"], each["high"]) for each in command["channels"]] == [(0, 0.7), (-0.5, 0.5), (-1, 1)]

    monkeypatch.syspath_prepend(ROOT / "examples/onnx")
    example = importlib.import_module("joystick")
    pilot, env = example.Pilot(here / "run/export"), rl_lab.load_env(here / "run", ["env/randomisers=[]"])
    robot = example.Robot(SCENE, pilot.side)
    env.reset(seed=0)
    for step in range(15):
        action = np.tile([0.3, 0.1, 0], 4) * np.sin(step / 3)
        seen = env.step(action)[0]
        robot.hold(pilot.controller.motor_targets(action), pilot.controller.period)
    for name in ("motor_angle", "projected_gravity"):
        assert robot.measure()[name] == pytest.approx(seen[name], abs=0.01)


def test_the_example_opens_a_turned_urdf_with_meshes_in_a_package(tmp_path, monkeypatch):
    written(tmp_path, TETRAHEDRON, "dog_description/meshes/part.obj")
    mesh = '<collision><geometry><mesh filename="package://dog_description/meshes/part.obj"/></geometry></collision>'
    text = (ROOT / "examples/urdf/dog.urdf").read_text().replace("</link>", mesh + "</link>", 1)
    file = written(tmp_path, text, "dog_description/urdf/dog.urdf")
    env = make_vector("urdf", [f"env.urdf='{file}'", "env/engine=mujoco", "env.robot.rpy=[0,0,1.5707963]"])
    monkeypatch.syspath_prepend(ROOT / "examples/onnx")
    robot = importlib.import_module("plain_mujoco").Robot(file, env.deployment)
    assert robot.model.nmesh == 1
    robot.data.qvel[:3] = 1, 0, 0  # The robot starts as the policy knows it, facing the world's x.
    assert robot.measure()["base_velocity"] == pytest.approx([1, 0, 0], abs=1e-6)
