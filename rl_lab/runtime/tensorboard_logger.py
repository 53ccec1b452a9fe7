"""TensorBoard."""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rl_lab.core.errors import import_extra
from rl_lab.runtime.folder import METRICS, video_file
from rl_lab.runtime.loggers import RunInfo

FOLDER, SUFFIX = "tensorboard", ".rl-lab"
SECONDS, VIDEO = "time/time_elapsed", "eval/video"


class TensorBoardLogger:
    """Keeps the rows of metrics.jsonl as one event file, in the run's `tensorboard` folder."""

    def __init__(self, run: RunInfo, /) -> None:
        self._run = run
        self._writer: Any = None

    def log(self, row: Mapping[str, float]) -> None:
        if self._writer:
            self._write(row, time.time())
        else:
            self._begin()  # Only now has metrics.jsonl lost the steps that are redone. It holds `row` too.
        self._writer.flush()

    def close(self, result: Mapping[str, Any]) -> None:
        if not self._writer:
            self._begin()
        self._writer.close()

    def _begin(self) -> None:
        """Write the whole history anew, since a kill leaves rows that are redone and loses others."""
        from tensorboard.compat.proto.event_pb2 import Event, SessionLog
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        folder = self._run.folder / FOLDER
        for earlier in folder.glob(f"events.out.tfevents.*{SUFFIX}"):
            earlier.write_bytes(b"")  # An open TensorBoard would wait for a removed file for ever.
        self._writer = EventFileWriter(str(folder), filename_suffix=SUFFIX)
        # A TensorBoard that is already open forgets what it has read.
        self._writer.add_event(Event(step=0, session_log=SessionLog(status=SessionLog.START)))
        rows = [json.loads(line) for line in (self._run.folder / METRICS).read_bytes().splitlines()]
        began = time.time() - (rows[-1].get(SECONDS, 0) if rows else 0)
        for row in rows:
            self._write(row, began + row.get(SECONDS, 0))

    def _write(self, row: Mapping[str, float | None], wall_time: float) -> None:
        from tensorboard.compat.proto.event_pb2 import Event

        event = Event(wall_time=wall_time, step=int(row["step"] or 0))
        for name, value in row.items():
            if name != "step":
                event.summary.value.add(tag=name, simple_value=float("nan") if value is None else value)
        if (video := video_file(self._run.folder, event.step)).is_file():
            event.summary.value.add(tag=VIDEO, image=_as_gif(video))
        self._writer.add_event(event)


def _as_gif(video: Path) -> dict[str, Any]:
    """TensorBoard plays only GIFs, as images."""
    imageio = import_extra("imageio.v2", "video")
    with imageio.get_reader(video.resolve()) as reader:
        rate, frames = reader.get_meta_data()["fps"], list(reader.iter_data())
    gif = imageio.mimwrite("<bytes>", frames, format="GIF", duration=1000 / rate, loop=0)
    height, width, colours = frames[0].shape
    return {"height": height, "width": width, "colorspace": colours, "encoded_image_string": gif}
