import pytest
from lab_kit import ROOT, tiny

import rl_lab


@pytest.fixture(scope="session")
def pendulum(tmp_path_factory):
    run = tmp_path_factory.mktemp("pendulum") / "run"
    return rl_lab.train(tiny("eval.episodes=3", "model.normalize_observations=true", f"hydra.run.dir={run}"))


@pytest.fixture(scope="session")
def robot(tmp_path_factory):
    """An arm whose policy has a history and whose critic sees more."""
    run = tmp_path_factory.mktemp("robot") / "run"
    settings = [
        f"env.urdf='{ROOT}/examples/urdf/arm.urdf'",
        "env/sensors=[motor_angle,motor_velocity,command]",
    ]
    settings += ["env/sensors@env.privileged=[motor_torque]", "env.sensors.motor_angle.history=2"]
    return rl_lab.train(
        tiny(*settings, "model.normalize_observations=true", f"hydra.run.dir={run}", env="urdf")
    )
