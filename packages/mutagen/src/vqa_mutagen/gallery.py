"""report.html: a run's counts, and a sample of its output beside the originals."""

import heapq
import os
import zlib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from vqa_mutagen.summary import ShiftSummary, Summary
from vqadata import Sample, atomic_write, most_common_answer

PAIRS_A_KIND = 100
_Entry = tuple[int, str, Sample, Sample, Mapping[str, Any]]


class Gallery:
    """Keeps the same pseudo-random pairs of each kind, in whatever order they are offered."""

    def __init__(self) -> None:
        self._pairs: dict[str, list[_Entry]] = defaultdict(list)

    def offer(self, before: Sample, after: Sample, edit: Mapping[str, Any]) -> None:
        """Considers one pair. `edit` holds its "kind", and whatever else is to be shown."""
        kept = self._pairs[edit["kind"]]
        entry = (zlib.crc32(after.question_id.encode()), after.question_id, before, after, edit)
        if len(kept) < PAIRS_A_KIND:
            heapq.heappush(kept, entry)
        else:
            heapq.heappushpop(kept, entry)

    def write(self, path: Path, title: str, summary: Summary | ShiftSummary) -> None:
        """The page links to the images, so that none is decoded again or copied."""
        from jinja2 import Environment, PackageLoader

        environment = Environment(
            loader=PackageLoader("vqa_mutagen", "."), autoescape=True, trim_blocks=True
        )
        environment.filters["link"] = lambda image: quote(
            Path(os.path.relpath(image, path.parent)).as_posix()
        )
        environment.filters["commonest"] = most_common_answer
        entries = sorted(entry for kept in self._pairs.values() for entry in kept)
        page = environment.get_template("report.html.jinja").render(
            title=title,
            summary=summary,
            limit=PAIRS_A_KIND,
            kinds=sorted(self._pairs),
            pairs=[entry[2:] for entry in reversed(entries)],
        )
        with atomic_write(path) as temporary:
            temporary.write_text(page, encoding="utf-8")
