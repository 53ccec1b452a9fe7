"""A log as a Minari dataset, read with Minari's own library."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from rl_lab.core.errors import UserError, import_extra
from rl_lab.core.system.machine import require_memory
from rl_lab.data.logs.datasets import MINARI_METADATA
from rl_lab.data.logs.header import given_names
from rl_lab.data.logs.npz_file import read_arrays
from rl_lab.data.logs.table import Key, LogLayout, Table, printable

DATA_FORMATS = {"hdf5": "h5py", "arrow": "pyarrow", "parquet": "pyarrow"}
"""Each with the module that reads it."""


def read_minari(folder: Path, layout: LogLayout, given: Mapping[str, Any] | None, repeat: int) -> Table:
    """`given` is `data.columns`, and `repeat` is `env.repeat`."""
    metadata = _read_metadata(folder)
    import_extra(DATA_FORMATS[metadata["data_format"]], "datasets")
    storage = import_extra("minari.dataset.minari_storage", "datasets").MinariStorage
    columns = layout[Key.OBSERVATIONS]
    require_memory(2 * metadata["total_steps"] * len(columns.names), f"its {metadata['total_steps']:,} steps")
    pictures = _picture_shapes(layout, given)
    arrays, resized = defaultdict(list), set()
    try:
        for episode in storage.read(folder / "data").get_episodes(range(metadata["total_episodes"])):
            for name, rows in _episode_arrays(episode):
                if name in pictures and _differs_in_size_alone(rows, pictures[name]):
                    resized.add(f"{name} is resized from {rows.shape[1:]} to {pictures[name]}.")
                    rows = _resized(rows, pictures[name])
                arrays[name].append(rows)
    except (OSError, KeyError, ValueError, TypeError, AssertionError, NotImplementedError) as error:
        raise UserError(
            f"a file or an episode of this Minari dataset is missing or damaged ({error}). Copy it again."
        ) from None
    table = read_arrays({name: np.concatenate(arrays.pop(name)) for name in list(arrays)}, layout, given)
    table.notes += sorted(resized)
    if repeat > 1:
        table.doubts.append(
            f"Minari records no rate, and env.repeat={repeat} makes one step here several of the env's. "
            "Remove that, unless the dataset was made so too."
        )
    return table


def _read_metadata(folder: Path) -> dict[str, Any]:
    try:
        metadata = json.loads((folder / MINARI_METADATA).read_bytes())
        data_format, episodes, _ = (
            metadata["data_format"],
            int(metadata["total_episodes"]),
            int(metadata["total_steps"]),
        )
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{MINARI_METADATA} is not as Minari writes it ({error!r}). Copy it again.") from None
    if data_format not in DATA_FORMATS:
        raise UserError(
            f"its data_format is {printable(str(data_format))}. Save it as {', '.join(DATA_FORMATS)}."
        )
    if not {"observation_space", "action_space"} <= metadata.keys():
        raise UserError(
            f"{MINARI_METADATA} lacks the spaces, and Minari would run the code that it names to find them. "
            "Save it again with its observation_space and action_space."
        )
    if not episodes:
        raise UserError("it holds no episode. Record some.")
    return metadata


def _episode_arrays(episode: dict[str, Any]) -> Iterator[tuple[str, np.ndarray]]:
    """Named as in an .npz. Each has a row for the final observation too."""
    steps = len(episode["rewards"])
    if not steps:
        raise UserError(f"its episode {episode['id']} is empty. Save the dataset without it.")
    for key in (Key.OBSERVATIONS, Key.ACTIONS, Key.REWARDS, Key.TERMINATIONS, Key.TRUNCATIONS):
        expected = steps + 1 if key == Key.OBSERVATIONS else steps
        for name, rows in _leaves(str(key), episode[key]):
            if len(rows) != expected:
                raise UserError(
                    f"its episode {episode['id']} has {len(rows):,} {printable(name)} for {steps:,} steps, "
                    f"where Minari has {expected:,}. Save the dataset again."
                )
            if key == Key.OBSERVATIONS:
                yield name, rows
            else:
                final = np.full((1, *rows.shape[1:]), np.nan, np.float32)
                yield name, np.concatenate([rows, final], dtype=np.float32)
    yield "episode_starts", np.arange(steps + 1) == 0


def _leaves(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    """The arrays of numbers in a Dict or a Tuple. Text, such as a mission, is left out."""
    if isinstance(value, dict | tuple):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(f"{name}.{key}", inner)
    elif (array := np.asarray(value)).dtype.kind in "biuf":
        yield name, array


def _picture_shapes(layout: LogLayout, given: Mapping[str, Any] | None) -> dict[str, tuple[int, ...]]:
    """The env's shape for each of the dataset's arrays that holds a picture with its colours last."""
    columns, names = layout[Key.OBSERVATIONS], given_names(given)
    shapes = {}
    for part, picture in columns.pictures.items():
        if picture.before == 1:
            name = f"{Key.OBSERVATIONS}.{part}"
            shapes[names.get(name) or name] = columns.parts[part]
            if len(columns.parts) == 1:
                shapes[names.get(Key.OBSERVATIONS) or Key.OBSERVATIONS] = columns.parts[part]
    return shapes


def _differs_in_size_alone(rows: np.ndarray, shape: tuple[int, ...]) -> bool:
    same_kind = rows.dtype == np.uint8 and rows.ndim == len(shape) + 1 and rows.shape[3:] == shape[2:]
    return same_kind and rows.shape[1:] != shape


def _resized(pictures: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    height, width, colours = *shape[:2], math.prod(shape[2:])
    planes = pictures.reshape(*pictures.shape[:3], colours).transpose(0, 3, 1, 2)
    small = [
        [
            np.asarray(Image.fromarray(plane).resize((width, height), Image.Resampling.BOX))
            for plane in picture
        ]
        for picture in planes
    ]
    return np.array(small).transpose(0, 2, 3, 1).reshape(len(pictures), *shape)
