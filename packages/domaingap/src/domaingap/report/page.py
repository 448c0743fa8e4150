"""The HTML report."""

import base64
import io
from functools import cache

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import ImageOps

from domaingap._comparison import LEVEL, Comparison, Gaps
from domaingap.inputs.images import Picture
from domaingap.report.notes import sample_kind

_THUMBNAIL = (128, 128)
_MEANINGS = {
    "syntax": "How the texts are built: their length and 19 other counts.",
    "semantic": "What the texts say, according to a language model.",
    "appearance": "How the images look, from a middle layer: colour and texture.",
    "content": "What the images show, from the last layer.",
    "vectors": "The arrays, as given.",
}


def render(comparison: Comparison) -> str:
    """The page, in which every text from a dataset is escaped."""
    typical = (
        item
        for gaps in comparison.gaps.values()
        for pair in gaps.pairs
        for side in pair.typical
        for item in side
    )
    # An image may be typical in many pairs, so it is stored once, as a CSS class.
    pictures = {item.digest: item for item in typical if isinstance(item, Picture)}
    environment = Environment(
        loader=PackageLoader("domaingap.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["picture"] = lambda item: isinstance(item, Picture)
    return environment.get_template("report.html").render(
        comparison=comparison,
        names=comparison.datasets,
        level=LEVEL,
        meanings=_MEANINGS,
        sample_kind=sample_kind,
        axis=cache(_axis),
        largest_first=lambda gaps: sorted(gaps.pairs, key=lambda pair: -gaps.mmd2[pair.datasets]),
        thumbnails=[(digest, _thumbnail(picture)) for digest, picture in pictures.items()],
    )


def _axis(gaps: Gaps) -> tuple[float, float, float]:
    """The ends of a scale that holds zero and every interval, and the largest gap."""
    low, high = min(0.0, np.nanmin(gaps.low)), max(1e-9, np.nanmax(gaps.high))
    return float(low), float(high), float(max(1e-9, np.nanmax(gaps.mmd2)))


def _thumbnail(picture: Picture) -> str:
    stream = io.BytesIO()
    ImageOps.fit(picture.open(), _THUMBNAIL).save(stream, "JPEG", quality=80)
    return base64.b64encode(stream.getvalue()).decode()
