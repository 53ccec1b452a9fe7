"""The keys under `data`."""

from dataclasses import dataclass
from typing import Any

from rl_lab.core.errors import UserError
from rl_lab.core.settings import Count, Fraction, NonNegative

DEFAULT_SHARE, DEFAULT_UPDATES = 0.5, 5000


@dataclass(frozen=True, kw_only=True)
class DataSettings:
    """Logged transitions to learn from.

    path: An .npz, a CSV or a .csv.gz file, or the folder of a Minari or a LeRobot 3.0 dataset. The run keeps
        a copy.
    share: The log's share of the real rows of each batch, the model's too; null is 0.5. At 0 nothing is
        learnt from it, and the model is only compared with it.
    updates: With `steps=0`, how many updates to make from the log alone; null is 5,000.
    cloning: How hard logged actions pull the policy's, as a multiple of how hard the critic does. Null is 0;
        but with `steps=0` it goes from 0, for a random log, to 86 for one whose actions the policy can
        predict. `train/cloning_weight` shows it.
    columns: The file's names for ours, as in `+data.columns.time=Zeit`. A null name reads no such column.
    units: The log's units where they are not the env's: `degrees`; a factor, such as 0.001 for millimetres;
        or its two values at a joint's lower and upper limits, such as [-100,100]. One for all joints
        (`degrees`: for all angles), or by the name of a joint or a channel, with `all` for the others.
    joint_targets: The log's actions are targets for a robot's joints, and become the actions that give those.
        Null takes them so where a LeRobot dataset names them JOINT.pos.
    resample: Bring a LeRobot dataset to the env's rate. States are interpolated, actions and pictures held,
        and rewards summed.
    strict: Refuse a log that disagrees with the env, as in its rate or its units. If false, only say so.
    """

    path: str | None = None
    share: Fraction | None = None
    updates: Count | None = None
    cloning: NonNegative | None = None
    columns: dict[str, Any] | None = None
    units: Any = None
    joint_targets: bool | None = None
    resample: bool = False
    strict: bool = True

    def __post_init__(self) -> None:
        given = {
            "data.cloning": self.cloning is not None,
            "data.columns": self.columns,
            "data.units": self.units is not None,
            "data.joint_targets": self.joint_targets is not None,
            "data.resample": self.resample,
            "data.strict=false": not self.strict,
        }
        for key, is_given in given.items():
            if is_given and self.path is None:
                raise UserError(f"{key}: there is no log. Add data.path=FILE, or remove this.")
