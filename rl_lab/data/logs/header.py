"""Finds a file's columns, or its arrays, by their names."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from rl_lab.core.errors import UserError, suggest
from rl_lab.core.settings import flatten
from rl_lab.data.logs.table import BOUNDARIES, Key, Table, listed

SCALARS = {
    Key.REWARDS: ("reward", "rewards"),
    Key.TERMINATIONS: ("terminated", "termination", "terminations", "terminal", "terminals"),
    Key.TRUNCATIONS: ("truncated", "truncation", "truncations", "timeout", "timeouts", "is_last"),
    Key.STARTS: ("episode_start", "episode_starts", "is_first"),
    Key.EPISODE: ("episode", "episodes", "episode_id", "ep", "trajectory_id", "traj_id"),
    Key.TIME: (
        "time",
        "timestamp",
        "time_s",
        "t",
        "timestamps",
        "time_stamp",
        "stamp",
        "datetime",
        "date_time",
    ),
    Key.NANOSECONDS: ("nanoseconds",),
    Key.STEP: ("step", "frame_index"),
}
"""Each with its usual names, the best first. The first is also its key under `data.columns`."""
FILLERS = {"is", "id", "idx", "index", "number", "num", "header", "field", "sim", "elapsed", "unix", "utc"}
"""Words that a usual name may be joined with, as in `is_terminal`, `Episode number` or `header.stamp`."""
SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nsec", "nanos", "nanoseconds"), 1e-9),
}
AMBIGUOUS_ENDS = {"done", "dones"}
BOUNDARY_WORDS = re.compile(
    r"time|stamp|clock|episode|trial|traj|rollout|terminal|truncat|reset|done"
    r"|\b(date|run|take|seq|step|frame|millis|seconds)\b"
)
"""A name with one of these may well be that of a column which tells episodes apart."""


def words(name: str) -> list[str]:
    """The same for `Observation[01]` and `observation.1`."""
    return [word.lstrip("0") or "0" for word in re.findall(r"[^\W\d_]+|\d+", name.casefold())]


def plain(name: str) -> str:
    return " ".join(words(name))


def _camel_words(name: str) -> list[str]:
    """Its words, those of camelCase too."""
    return words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def time_unit(name: str) -> float | None:
    """In seconds, if the name states one."""
    return next((SECONDS_PER_UNIT[word] for word in _camel_words(name) if word in SECONDS_PER_UNIT), None)


def given_names(columns: Mapping[str, Any] | None) -> dict[str, str | None]:
    """`data.columns` by dotted key: Hydra nests a key that has dots in it, such as `imu.roll`."""
    return {key: None if name is None else str(name) for key, name in flatten(columns or {}).items()}


class Header:
    """Hands out each of a file's names once. `kind` is column or array, and `given` is `data.columns`."""

    def __init__(self, names: Sequence[str], kind: str, given: Mapping[str, Any] | None) -> None:
        self.names, self._kind, self._given = list(names), kind, given_names(given)
        self._free = {index for index, name in enumerate(names) if name.strip()}
        self._asked: set[str] = set()
        self._indices: dict[str, list[int]] = {}
        for index, name in enumerate(names):
            self._indices.setdefault(plain(name), []).append(index)

    def given(self, name: str) -> str | None:
        """What `data.columns` says that the file calls `name`."""
        self._asked.add(name)
        return self._given.get(name)

    def take(self, name: str, *aliases: str) -> int | None:
        """The index of what we call `name`, and the file may call by one of `aliases`."""
        theirs = self.given(name)
        if name in self._given:
            index = None if theirs is None else self._find(theirs)
        else:
            index = next(
                (found for each in (name, *aliases) if (found := self._find(each)) is not None), None
            )
        if index is None and theirs:
            raise UserError(
                f"data.columns.{name}={theirs}: it has no such {self._kind}. {suggest(theirs, self.unused())}"
            )
        self._free -= {index}
        return index

    def use(self, index: int) -> None:
        """Hand out a name that was found by its place."""
        self._free.discard(index)

    def _find(self, name: str) -> int | None:
        alike = self._indices.get(plain(name), [])
        if len(alike) > 1:
            alike = [index for index in alike if self.names[index].strip() == name]
            if len(alike) != 1:
                raise UserError(f"more than one {self._kind} is named {name}. Keep one.")
        return alike[0] if alike else None

    def take_scalars(self) -> dict[Key, int]:
        """Call it last, so that no channel is taken for one of these."""
        found = {key: self.take(names[0]) for key, names in SCALARS.items() if names[0] in self._given}
        for key in SCALARS:
            if key not in found and key != Key.NANOSECONDS:
                found[key] = self._take_usual(key)
        if (seconds := found[Key.TIME]) is not None and Key.NANOSECONDS not in found:
            found[Key.NANOSECONDS] = self._take_nanoseconds(self.names[seconds])
        self.refuse_unknown_keys([names[0] for names in SCALARS.values()])
        return {key: index for key in SCALARS if (index := found.get(key)) is not None}

    def refuse_unknown_keys(self, others: Sequence[str] = ()) -> None:
        """Those of `data.columns` that nothing has asked for. `others` are valid too."""
        if unknown := self._given.keys() - self._asked:
            valid = [*self._asked, *others]
            raise UserError(f"data.columns.{min(unknown)}: unknown key. {suggest(min(unknown), valid)}")

    def _take_usual(self, key: Key) -> int | None:
        """A usual name exactly, or else one with fillers or a unit of time around it."""
        extra = FILLERS | SECONDS_PER_UNIT.keys() if key == Key.TIME else FILLERS
        matches = [self._find(usual) for usual in SCALARS[key]]
        spelled = {index: _camel_words(self.names[index]) for index in sorted(self._free)}
        for usual in map(words, SCALARS[key]):
            for index, own in spelled.items():
                if set(usual) <= set(own) <= extra.union(usual):
                    matches.append(index)
        found = next((index for index in matches if index in self._free), None)
        self._free -= {found}
        return found

    def _take_nanoseconds(self, seconds: str) -> int | None:
        """ROS splits a stamp in two: `sec` and `nanosec`, or `secs` and `nsecs`."""
        name = re.sub(r"\bsecs$", "nsecs", re.sub(r"\bsec$", "nanosec", plain(seconds)))
        return self.take(name) if name != plain(seconds) else None

    def unused(self) -> list[str]:
        return [self.names[index] for index in sorted(self._free)]

    def account_for_unused(self, table: Table) -> None:
        """Notes them, and doubts the log where what tells its episodes apart may be among them."""
        unused = self.unused()
        if unused:
            kind = self._kind if len(unused) == 1 else f"{self._kind}s"
            table.notes.append(f"Not used: the {kind} {listed(unused)}.")
        ends = [name for name in unused if AMBIGUOUS_ENDS.intersection(_camel_words(name))]
        if ends and Key.TERMINATIONS not in table.arrays:
            table.doubts.append(
                f"the {self._kind} {listed(ends[:1])} may mark terminations or time limits. "
                f"If the task ended there, set {_override('terminated', ends[0])}; "
                f"if not, {_override('truncated', ends[0])}."
            )
        marks = [name for name in unused if BOUNDARY_WORDS.search(" ".join(_camel_words(name)))]
        if marks and not BOUNDARIES & table.arrays.keys():
            table.doubts.append(
                f"its episodes would be joined, and {listed(marks)} may tell them apart. Say what it is, as "
                f"in {_override('episode', marks[0])}, or as its time, step, terminated or truncated."
            )


def _override(ours: str, theirs: str) -> str:
    """The override, quoted for Hydra and the shell where it needs that."""
    name = listed([theirs])
    if re.fullmatch(r"[\w./]+", name, re.ASCII):
        return f"+data.columns.{ours}={name}"
    return f"'+data.columns.{ours}=\"{name}\"'"
