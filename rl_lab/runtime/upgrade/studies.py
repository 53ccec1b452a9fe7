"""A search's study.db, from the tables of an earlier Optuna to those of the installed one."""

import contextlib
import logging
import os
import shutil
import sqlite3
import tempfile
from pathlib import Path

from optuna.storages import RDBStorage

from rl_lab.runtime.upgrade.format_1_to_2.config import current_spelling


def upgrade_study(file: Path) -> None:
    """Optuna's migration is no transaction, so it works on a copy, which replaces the file when whole."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "study.db")
        # Unlike a copy of the file, a backup leaves out a write that a kill cut short.
        with _opened(file) as source, _opened(copy) as target:
            source.backup(target)
        _migrate(copy)
        with _opened(copy) as database, database:
            database.create_function("current_spelling", 1, current_spelling)
            database.execute("UPDATE trial_params SET param_name = current_spelling(param_name)")
        partial = file.with_name(f".{file.name}.partial")
        with copy.open("rb") as upgraded, partial.open("wb") as stream:
            shutil.copyfileobj(upgraded, stream)
            stream.flush()
            os.fsync(stream.fileno())
        shutil.copymode(file, partial)
        partial.replace(file)


def _opened(file: Path) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(file))


def _migrate(file: Path) -> None:
    storage = RDBStorage(f"sqlite:///{file}", skip_compatibility_check=True, skip_table_creation=True)
    # If the root logger has no handler, the migration sets up logging anew and disables every logger.
    logging.getLogger().addHandler(handler := logging.NullHandler())
    try:
        storage.upgrade()
    finally:
        logging.getLogger().removeHandler(handler)
        storage.remove_session()
        storage.engine.dispose()
