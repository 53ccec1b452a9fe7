"""The folder that a verb writes into. It replaces and removes only files that the same verb wrote there."""

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from rl_lab.core.errors import UserError
from rl_lab.runtime.folder import read_record, write_record

PROBE_BYTES = 65536
ELSEWHERE = "write elsewhere with --out DIR"


class OutputFolder:
    """Make it before the work: that checks that the files `names` can be written, and changes nothing.

    A hidden list holds the hash of each file written. One that is not listed, or was edited, is the user's.
    """

    def __init__(
        self, folder: Path, verb: str, names: Iterable[str], way_out: str = ELSEWHERE, flag: str = ""
    ) -> None:
        """The files that a verb writes for a `flag` are listed apart, and stay beside later ones."""
        self.folder, self.verb, self.way_out, self.flag = folder.absolute(), verb, way_out, flag
        self.listing = self.folder / f".rl-lab-{flag or verb}.json"
        names = list(names)
        for parent in dict.fromkeys([folder, *((folder / name).parent for name in names)]):
            check_writable(parent, way_out)
        with explained(folder, way_out):
            self._refuse_foreign(names, self._own())

    @contextlib.contextmanager
    def staged(self) -> Iterator[Path]:
        """An empty folder to write into. If that succeeds, its files replace the verb's earlier ones."""
        with explained(self.folder, self.way_out):
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".rl-lab-", dir=self.folder) as staging:
                yield Path(staging)
                self._publish(Path(staging))

    def _publish(self, staging: Path) -> None:
        old = self._own()
        new = {str(file.relative_to(staging)): _hash(file) for file in staging.rglob("*") if file.is_file()}
        self._refuse_foreign(new, old)
        # Both are listed meanwhile, so that an interruption leaves no file that seems to be the user's.
        write_record(self.listing, {"files": [*old.items(), *new.items()]})
        for name in new:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(staging / name, self.folder / name)
        if self.flag:
            new = old | new
        for name in old.keys() - new.keys():
            (self.folder / name).unlink()
        write_record(self.listing, {"files": sorted(new.items())})

    def _own(self) -> dict[str, str]:
        """The name and hash of each file that is as the verb left it."""
        try:
            listed = [(Path(name), digest) for name, digest in read_record(self.listing)["files"]]
        except (UserError, KeyError, TypeError, ValueError):
            return {}
        inside = [(name, digest) for name, digest in listed if not name.anchor and ".." not in name.parts]
        return {
            str(name): digest for name, digest in inside if digest and _hash(self.folder / name) == digest
        }

    def _refuse_foreign(self, names: Iterable[str], own: dict[str, str]) -> None:
        if foreign := [name for name in names if name not in own and os.path.lexists(self.folder / name)]:
            it = "them" if foreign[1:] else "it"
            raise UserError(
                f"{self.folder} holds {', '.join(foreign)}, which `rl-lab {self.verb}` did not write, "
                f"or which changed since. Nothing was touched. Move {it} away, or {self.way_out}."
            )


@contextlib.contextmanager
def replacing(file: Path, way_out: str) -> Iterator[Path]:
    """Where to write a file that the user named. What stood under that name stays until this succeeds."""
    with explained(file, way_out):
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".rl-lab-", dir=file.parent) as staging:
            yield Path(staging, file.name)
            Path(staging, file.name).replace(file)


def check_writable(folder: Path, way_out: str) -> None:
    """Tries it with a nameless file, since permissions tell nothing of a full or read-only disk."""
    with explained(folder, way_out):
        nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
        with tempfile.TemporaryFile(dir=nearest) as probe:
            probe.write(bytes(PROBE_BYTES))
            probe.flush()


@contextlib.contextmanager
def explained(place: Path, way_out: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"{place} cannot be written: {error.strerror or error}. Mend that, or {way_out}."
        ) from None


def _hash(file: Path) -> str:
    """Empty for all but a plain file."""
    if file.is_symlink() or not file.is_file():
        return ""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
