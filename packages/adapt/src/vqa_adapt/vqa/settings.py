"""How a VQA model is adapted. docs/adaptation.md describes every key."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

Method = Literal["moments", "mmd", "dann", "two-stage"]
Side = Literal["image", "question"]
Sides = Literal["auto", "image", "question", "both"]
SIDES: tuple[Side, ...] = ("image", "question")


class Adaptation(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A method, and where it acts.

    Attributes:
        side: with "auto", each side is weighted by its gap, and one without a gap is left alone.
        strength: multiplies the loss's own default weight.
        share: of the source-only run's steps or epochs, for each stage of adaptation.
    """

    method: Method = "moments"
    side: Sides = "auto"
    strength: Annotated[float, Meta(ge=0, le=1e6)] = 1.0
    share: Annotated[float, Meta(gt=0, le=100)] = 0.5


def parse_adaptation(table: dict[str, Any]) -> Adaptation:
    """Settings from a dictionary. Unknown keys and wrong values raise ValueError."""
    try:
        return msgspec.convert(table, Adaptation)
    except msgspec.ValidationError as error:
        raise ValueError(str(error).replace("`$.", "`")) from None
