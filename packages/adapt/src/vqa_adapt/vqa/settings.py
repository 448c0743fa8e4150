"""How a VQA model is adapted. docs/adaptation.md describes every key."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

Method = Literal["dann", "moments", "mmd", "two-stage"]
Side = Literal["image", "question"]
Sides = Literal["auto", "image", "question", "both"]
SIDES: tuple[Side, ...] = ("image", "question")


class Adaptation(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A method, and where it acts.

    Attributes:
        side: "auto" takes those that have a significant gap.
        strength: multiplies the weight that each side's gap gives it.
        share: of the source-only run's steps or epochs, for each stage of adaptation.
    """

    method: Method = "dann"
    side: Sides = "auto"
    strength: Annotated[float, Meta(ge=0, le=1e6)] = 1.0
    share: Annotated[float, Meta(gt=0, le=100)] = 0.25
