"""The files of a LeRobot dataset of version 3.0: its description, its rows and its videos."""

import contextlib
import io
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from rl_lab.core.errors import UserError, import_extra
from rl_lab.data.logs.datasets import LEROBOT_INFO, SUBFOLDERS
from rl_lab.data.logs.table import printable

VERSION = "v3.0"
CONVERTER = "python -m lerobot.datasets.v30.convert_dataset_v21_to_v30 --repo-id=NAME --push-to-hub=false"
BOOKKEEPING = ("timestamp", "frame_index", "episode_index", "index", "task_index")
COPY_AGAIN = "Copy or download the whole dataset again."


class Dataset:
    """Each array that it gives has a row for each frame, one episode after another.

    features: The names of each numeric feature's columns; numbers where the dataset gives none.
    cameras: The features that are pictures.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        with _explained(LEROBOT_INFO):
            self._info = info = json.loads((folder / LEROBOT_INFO).read_bytes())
            _check_version(str(info["codebase_version"]))
            self.fps, total = float(info["fps"]), int(info["total_episodes"])
            if not 0 < self.fps < math.inf:
                raise ValueError(f"fps is {self.fps}")
            kinds = {name: each["dtype"] for name, each in info["features"].items()}
            self.cameras = [name for name, kind in kinds.items() if kind in ("video", "image")]
            self.features = {
                name: _column_names(info["features"][name])
                for name, kind in kinds.items()
                if re.match("float|u?int|bool", kind) and name not in BOOKKEEPING
            }
        self._parquet = import_extra("pyarrow.parquet", "datasets")
        self._episodes = self._read_episodes(total)
        self.lengths = np.array([episode["length"] for episode in self._episodes])

    def _read_episodes(self, total: int) -> list[dict[str, Any]]:
        if not total:
            raise UserError("it holds no episode. Record some.")
        episodes = []
        for file in sorted(self._folder.glob("meta/episodes/*/[!.]*.parquet")):
            with _explained(file.relative_to(self._folder)):
                names = [
                    name for name in self._parquet.read_schema(file).names if not name.startswith("stats/")
                ]
                for episode in self._parquet.read_table(file, columns=names).to_pylist():
                    if episode["length"] < 1:
                        raise UserError(
                            f"its episode {episode['episode_index']} is empty. Delete it with "
                            "lerobot-edit-dataset."
                        )
                    episodes.append(episode)
        if len(episodes) != total:
            raise UserError(
                f"meta/episodes describes {len(episodes):,} of its {total:,} episodes. {COPY_AGAIN} "
                "If you are recording it, call its finalize() first."
            )
        return sorted(episodes, key=lambda episode: episode["episode_index"])

    def numbers(self, feature: str) -> np.ndarray:
        """Shaped (frames, columns)."""
        parts, width = [], 1 if feature in BOOKKEEPING else len(self.features[feature])
        for file, column in self._column_by_episode(feature):
            with _explained(file):
                values = np.array(column.to_pylist(), np.float32)
                parts.append(values.reshape(len(column), width))
        return np.concatenate(parts)

    def pictures(self, camera: str, height: int, width: int) -> np.ndarray:
        """RGB bytes, shaped (frames, height, width, 3). Each frame is resized as it is read."""
        is_video = self._info["features"][camera]["dtype"] == "video"
        frames = (
            self._video_frames(camera, height, width) if is_video else self._images(camera, height, width)
        )
        return np.fromiter(frames, np.dtype((np.uint8, (height, width, 3))), self.lengths.sum())

    def _images(self, camera: str, height: int, width: int) -> Iterator[np.ndarray]:
        for file, column in self._column_by_episode(camera):
            with _explained(file):
                for cell in column.to_pylist():
                    image = Image.open(io.BytesIO(cell["bytes"])).convert("RGB")
                    yield np.asarray(image.resize((width, height), Image.Resampling.BOX))

    def _video_frames(self, camera: str, height: int, width: int) -> Iterator[np.ndarray]:
        av = import_extra("av", "datasets")
        for episode in self._episodes:
            file = self._file("video_path", episode, f"videos/{camera}", video_key=camera)
            with _explained(file, av.FFmpegError), av.open(str(self._folder / file), format="mp4") as video:
                start, stream = episode[f"videos/{camera}/from_timestamp"], video.streams.video[0]
                video.seek(int(start / stream.time_base), stream=stream)  # To the key frame before.
                count = 0
                for frame in video.decode(stream):
                    if round((frame.time - start) * self.fps) == count:
                        yield frame.to_ndarray(
                            width=width, height=height, format="rgb24", interpolation="AREA"
                        )
                        count += 1
                    if count == episode["length"]:
                        break
                else:
                    raise ValueError(f"it lacks frame {count} of episode {episode['episode_index']}")

    def _column_by_episode(self, name: str) -> Iterator[tuple[Path, Any]]:
        """Each episode's file, and its cells in the order of its frames."""
        file = None
        for episode in self._episodes:
            earlier, file = file, self._file("data_path", episode, "data")
            with _explained(file):
                if file != earlier:
                    columns = ["episode_index", "frame_index", name]
                    table = self._parquet.read_table(self._folder / file, columns=columns)
                    episodes, frames = (table[column].to_numpy() for column in columns[:2])
                [rows] = np.nonzero(episodes == episode["episode_index"])
                rows = rows[np.argsort(frames[rows])]
                if not np.array_equal(frames[rows], np.arange(episode["length"])):
                    raise ValueError(
                        f"it has {len(rows):,} rows for the {episode['length']:,} frames of episode "
                        f"{episode['episode_index']}, or not one for each"
                    )
            yield file, table[name].take(rows)

    def _file(self, template: str, episode: dict[str, Any], prefix: str, **fields: str) -> Path:
        with _explained("meta/episodes"):
            place = {key: int(episode[f"{prefix}/{key}"]) for key in ("chunk_index", "file_index")}
        with _explained(LEROBOT_INFO):
            file = Path(self._info[template].format(**place, **fields))
            if file.parts[0] not in SUBFOLDERS or ".." in file.parts:
                raise ValueError(f"its {template} leads out of {', '.join(SUBFOLDERS)}")
        if not (self._folder / file).is_file():
            raise UserError(f"{_shown(file)} is missing. {COPY_AGAIN}")
        return file


def _check_version(version: str) -> None:
    if re.match(r"v[12]\.", version):
        raise UserError(
            f"it is a LeRobot dataset of version {printable(version)}, and only {VERSION} is read. "
            f"LeRobot converts v2.1 with:\n{CONVERTER}"
        )
    if version != VERSION:
        raise UserError(
            f"its codebase_version is {printable(version)}, and only LeRobot's {VERSION} is read. "
            "Give a dataset of that version."
        )


def _column_names(feature: dict[str, Any]) -> list[str]:
    """LeRobot's names are a list, a list within a list or a mapping, or the names of the axes."""
    size, names = math.prod(feature["shape"]), feature.get("names") or []
    if isinstance(names, dict):
        groups = [value for value in names.values() if isinstance(value, list)]
        names = (
            [name for group in groups for name in group] if groups else sorted(names, key=names.__getitem__)
        )
    names = np.ravel(names).tolist()
    return list(map(str, names if len(set(names)) == len(names) == size else range(size)))


def _shown(file: Path | str) -> str:
    return ascii(str(file))[1:-1]


@contextlib.contextmanager
def _explained(file: Path | str, *others: type[Exception]) -> Iterator[None]:
    faults: tuple[type[Exception], ...] = (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        *others,
    )
    try:
        yield
    except faults as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise UserError(f"{_shown(file)} is not as LeRobot writes it: {cause}\n{COPY_AGAIN}") from None
