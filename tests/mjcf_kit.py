"""Small MJCF files, and envs on them."""

from pathlib import Path

import numpy as np

from rl_lab.app.gym import make_vector

EXAMPLES = Path(__file__).parents[1] / "examples" / "mjcf"
SCENE, DOG = EXAMPLES / "scene.xml", EXAMPLES / "dog.xml"
TETRAHEDRON = "v 0 0 0\nv 0.1 0 0\nv 0 0.1 0\nv 0 0 0.1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"

# Degrees, a turned mount, a `ref`, an anchor, two joints in one body, a spring, a coupled pair and a stick.
ARM = """<mujoco>
  <option timestep="0.0025" gravity="0 0 -5" iterations="40"/>
  <default>
    <joint damping="0.5" armature="0.02"/>
    <geom type="capsule" size="0.02" fromto="0 0 0 0.2 0 0" contype="1" conaffinity="0"/>
  </default>
  <worldbody>
    <geom name="table" type="box" size="1 0.25" fromto="0 0 0 0 0 0.5" conaffinity="1"/>
    <body name="mount" pos="0.1 0.2 0.9" euler="0 0 30">
      <body name="upper">
        <joint name="pan" axis="0 0 1" range="-90 90" ref="10"/>
        <joint name="lift" axis="0 1 0" range="-60 60"/>
        <geom/>
        <body name="lower" pos="0.25 0 0">
          <joint name="elbow" axis="0 1 0" pos="-0.05 0 0" range="-90 90" stiffness="0.3"/>
          <geom/>
          <site name="tool" pos="0.2 0 0.01"/>
          <body name="left" pos="0.2 0 0">
            <joint name="left" type="slide" axis="0 1 0" range="0 0.04"/>
            <geom fromto="0 0 0 0.05 0 0"/>
          </body>
          <body name="right" pos="0.2 0 0">
            <joint name="right" type="slide" axis="0 -1 0" range="0 0.04"/>
            <geom fromto="0 0 0 0.05 0 0"/>
          </body>
        </body>
      </body>
    </body>
    <body name="stick" pos="-0.4 0 0.52"><freejoint/><geom/></body>
  </worldbody>
  <tendon>
    <fixed name="both"><joint joint="left" coef="0.5"/><joint joint="right" coef="0.5"/></fixed>
    <fixed name="cable"><joint joint="lift" coef="0.1"/><joint joint="elbow" coef="0.1"/></fixed>
  </tendon>
  <equality><joint joint1="right" joint2="left"/></equality>
  <actuator>{}</actuator>
  {}
</mujoco>"""
SERVOS = """
  <position joint="elbow" kp="40" kv="1"/>
  <position joint="pan" kp="10" gear="2" timeconst="0.02" forcerange="-1 3"/>
  <general joint="lift" gainprm="80" biastype="affine" biasprm="-0.5 -80 -2"/>
  <general tendon="both" gainprm="0.04" biastype="affine" biasprm="0 -100 -5" ctrlrange="0 100"/>"""


def written(folder, text, name="robot.xml"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)
    return folder / name


def arm(folder, actuators=SERVOS, more=""):
    return written(folder, ARM.format(actuators, more))


def started(file, *overrides, count=1, render_mode=None):
    env = make_vector(
        "mjcf", [f"env.mjcf='{file}'", "env.action.low_pass=null", *overrides], count, render_mode
    )
    env.reset(np.arange(count), list(range(count)))
    return env


def rested(env, steps=20):
    for _ in range(steps):
        env.step(np.zeros((env.num_envs, len(env.action_channels))))
    return env.robot_state()
