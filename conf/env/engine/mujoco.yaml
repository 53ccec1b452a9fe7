# MuJoCo: several times faster, and small enough for thousands of copies. It needs the `mujoco` extra.
_target_: rl_lab.physics.mujoco.MujocoEngine
