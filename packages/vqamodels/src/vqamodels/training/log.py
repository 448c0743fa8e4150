"""Scalars for TensorBoard. Its own writer has a thread, which dies loudly on a full disk."""

import time
from collections.abc import Mapping
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event  # type: ignore[import-untyped]
from tensorboard.summary.writer.record_writer import RecordWriter  # type: ignore[import-untyped]

from vqamodels.ranks import rank


class ScalarLog:
    """A new events file in `folder`, which only the first process writes."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"events.out.tfevents.{time.time_ns()}"

    def add(self, values: Mapping[str, float], step: int) -> None:
        if rank():
            return
        scalars = [{"tag": tag, "simple_value": value} for tag, value in values.items()]
        event = Event(wall_time=time.time(), step=step, summary={"value": scalars})
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab") as stream:
            records = RecordWriter(stream)
            if not stream.tell():
                records.write(Event(file_version="brain.Event:2").SerializeToString())
            records.write(event.SerializeToString())
