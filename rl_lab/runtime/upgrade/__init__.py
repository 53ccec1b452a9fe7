"""From what an earlier release stored to what this one reads. Nothing else knows an old name.

Format 2: Dyna's keys are flat, and a run keeps its robot and the user's code.
Format 3: A run keeps all its inputs and a record of its env's meaning, and bears its owner's mark.
"""

from pathlib import Path
from typing import Any

from rl_lab.runtime.upgrade.format_1_to_2 import config as configs
from rl_lab.runtime.upgrade.format_2_to_3 import config as format2_learning
from rl_lab.runtime.upgrade.format_2_to_3 import logs as format2_logs
from rl_lab.runtime.upgrade.format_2_to_3 import physics as format2_physics
from rl_lab.runtime.upgrade.format_2_to_3 import robots as format2_robots
from rl_lab.runtime.upgrade.format_2_to_3 import records as origins
from rl_lab.runtime.upgrade.format_1_to_2 import robots

FORMAT = 3


def upgrade_config(
    config: dict[str, Any], stored: int, run: Path, origin: dict[str, Any], notes: list[str]
) -> dict[str, Any]:
    """`stored` is its format, and `origin` what origin.json holds.

    notes: Gains what someone who simulates the run again should be told.
    """
    config = configs.with_current_targets(config)
    if stored < 2:
        config = configs.with_found_urdf(configs.with_flat_learner(config), run, str(origin.get("cwd", "")))
        config = robots.with_explicit_robot(config, notes)
    if stored < 3:
        config = format2_robots.upgrade_config(config, run, notes)
        config = format2_physics.upgrade_config(config, run, notes)
        config = format2_learning.upgrade_config(config, notes)
        config = format2_logs.upgrade_config(config, run)
        config, _ = origins.without_variables(config, origin.get("overrides", ()))
    return config
