"""`rl_lab.train`."""

from collections.abc import Sequence
from pathlib import Path

from rl_lab.app.hydra.flags import composer_for, parse_flags
from rl_lab.app.runs.rerun import prepare_rerun
from rl_lab.app.runs.trust import TRUST, trusting
from rl_lab.app.verbs.train import launch
from rl_lab.core.errors import UserError


def train(overrides: Sequence[str] = ()) -> Path:
    """Train as `rl-lab` would with these arguments, and return the run's folder, or the sweep's.

    Raises what the run raises. Interrupted, it saves first.
    """
    if isinstance(overrides, str):
        raise UserError(f"Give the overrides as a list, such as {overrides.split()}.")
    flags = parse_flags([word for word in overrides if word != TRUST])
    with trusting(TRUST in overrides):
        composer = composer_for(flags)
        prepare_rerun(composer)
        return launch(composer, flags.overrides, flags.multirun)
