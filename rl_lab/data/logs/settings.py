"""The keys under `data`."""

from dataclasses import dataclass
from typing import Any

from rl_lab.core.errors import UserError
from rl_lab.core.settings import Count, Fraction

DEFAULT_SHARE, DEFAULT_UPDATES = 0.5, 5000


@dataclass(frozen=True, kw_only=True)
class DataSettings:
    """Logged transitions to learn from.

    path: An .npz, a CSV or a .csv.gz file, in the env's own units. The run keeps a copy.
    share: The log's share of the real rows of each batch, the model's too; null is 0.5. At 0 nothing is
        learnt from it, and the model is only compared with it.
    updates: With `steps=0`, how many updates to make from the log alone; null is 5,000.
    columns: The file's names for ours, as in `+data.columns.time=Zeit`. A null name reads no such column.
    strict: Refuse a log that disagrees with the env, as in its rate or its units. If false, only say so.
    """

    path: str | None = None
    share: Fraction | None = None
    updates: Count | None = None
    columns: dict[str, Any] | None = None
    strict: bool = True

    def __post_init__(self) -> None:
        if self.path is None and (self.columns or not self.strict):
            key = "data.columns" if self.columns else "data.strict=false"
            raise UserError(f"{key}: there is no log. Add data.path=FILE, or remove this.")
