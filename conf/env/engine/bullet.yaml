# PyBullet. It needs no extra.
_target_: rl_lab.physics.bullet.BulletEngine
drag: 0.0
always_brake: false
