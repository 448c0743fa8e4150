"""What decides a comparison's result. Light to import, since `--help` reads the defaults."""

import math
from dataclasses import dataclass

FEATURES = ("syntax", "semantic", "appearance", "content", "vectors")


@dataclass(frozen=True)
class Settings:
    """The keywords of `compare` that change its numbers; that function describes them."""

    features: tuple[str, ...] | None = None
    field: str = "question"
    group_by: str | None = None
    max_samples: int = 10_000
    as_typed: bool = False
    text_model: str = "google-bert/bert-base-uncased"
    image_model: str = "microsoft/resnet-50"
    bandwidth: float | None = None
    biased: bool = False
    permutations: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.features is not None and not (self.features and {*self.features} <= {*FEATURES}):
            asked = ",".join(self.features)
            raise ValueError(f"features must be among {', '.join(FEATURES)}; got {asked!r}")
        for name, least in [("max_samples", 2), ("permutations", 1), ("seed", 0)]:
            value = getattr(self, name)
            if value is not None and value < least:
                raise ValueError(f"{name} must be at least {least}, got {value}")
        if self.bandwidth is not None and not 0 < self.bandwidth < math.inf:
            raise ValueError(f"bandwidth must be a positive number, got {self.bandwidth}")
        if not self.field.strip():
            raise ValueError("field must name the field that holds the text")

    def allows(self, *features: str) -> bool:
        """Whether any of `features` may be computed."""
        return self.features is None or any(name in self.features for name in features)
