"""Keeping the code that a run has imported, and its digest, by which a report tells runs apart."""

import dataclasses
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rl_lab.app.runs.assets.code import edited_code, imported_code, write_code
from rl_lab.app.runs.origin import Origin
from rl_lab.runtime.digests import code_digest, read_code, read_source
from rl_lab.runtime.folder import KEPT_CODE


def keep_code(origin: Origin, config: Mapping[str, Any]) -> None:
    """As the run starts, since code may be edited while a job waits. Its objects must have been built."""
    assert origin.run
    if not origin.trusted or not (code := imported_code(config, origin.project_folders())):
        return
    kept = origin.run / KEPT_CODE
    kept.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=kept.parent) as staging:
        write_code(code, staged := Path(staging, kept.name))
        digest = code_digest(read_code(staged))
        origin.mark(code=digest)
        origin.mark(code="")  # For the moment in between.
        shutil.rmtree(kept, ignore_errors=True)
        staged.rename(kept)
    _record(origin, digest)


def record_edits(origin: Origin) -> None:
    """A run that goes on with edited code is like neither those before the edit, nor those after."""
    assert origin.run
    if origin.trusted and (edited := edited_code(origin.run)):
        now = {Path("edited", file): read_source(place) for file, place in edited.items()}
        _record(origin, code_digest(read_code(origin.run / KEPT_CODE) | now))


def _record(origin: Origin, digest: str) -> None:
    assert origin.run
    dataclasses.replace(origin, kept=origin.kept | {"code": digest}).write(origin.run)
