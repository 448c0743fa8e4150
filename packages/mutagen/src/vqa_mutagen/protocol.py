"""What a mutation is given, and what it gives back."""

from __future__ import annotations  # else `inspect.signature` needs the names imported for types

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import TYPE_CHECKING, Any, Literal, Protocol

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from vqa_mutagen.images.instances import Donor, ImageInstances
    from vqa_mutagen.questions.question import Question
    from vqadata import Sample

type Pixels = NDArray[np.uint8]
Effect = Literal["changes", "keeps", "category"]


class Skip(Exception):
    """Why no certain label could be given. Raise it to stop, or yield it and go on.

    Reasons are counted, so word them without ids or names.
    """


@dataclass(frozen=True, slots=True)
class EditedImage:
    """A new picture. `render` gives its RGB pixels, (height, width, 3), and may raise `Skip`.

    `name` stands for the edit: within one image, equal names must mean equal pixels. Questions
    that need the same edit then share one rendering and one file.
    """

    name: str
    render: Callable[[], Pixels]


@dataclass(frozen=True, slots=True)
class Edit:
    """One mutant: a new question, a new image or both.

    `answer` is the new answer, or the broad label; when the effect is "keeps" the parent's answers
    are copied instead. `details` are JSON values that say what was edited.
    """

    effect: Effect
    answer: str | None = None
    question: str | None = None
    image: EditedImage | None = None
    details: Mapping[str, Any] = field(default_factory=dict)


class Scene:
    """One image, shared by all the questions about it.

    Attributes:
        instances: its annotations, or None if there are none.
        donors: instances in other images, by category.
        memo: for whatever a mutation works out once an image, such as masks.
    """

    def __init__(
        self,
        decode: Callable[[], Pixels],
        instances: ImageInstances | None = None,
        donors: Mapping[str, Sequence[Donor]] | None = None,
    ) -> None:
        self.instances = instances
        self.donors = donors or {}
        self.memo: dict[Any, Any] = {}
        self._decode = decode
        self._pixels: Pixels | Skip | None = None

    @property
    def pixels(self) -> Pixels:
        """Read-only RGB, decoded at first use. Raises `Skip` if the image cannot be used."""
        if self._pixels is None:
            try:
                self._pixels = self._checked(self._decode())
            except Skip as skip:
                self._pixels = skip
        if isinstance(self._pixels, Skip):
            raise Skip(*self._pixels.args)
        return self._pixels

    def _checked(self, pixels: Pixels) -> Pixels:
        known = self.instances
        if known and pixels.shape[:2] != (known.height, known.width):
            raise Skip("the image's size differs from its annotation's")
        view = pixels.view()
        view.flags.writeable = False
        return view


@dataclass(frozen=True, slots=True)
class Case:
    """One sample, as a mutation sees it.

    Attributes:
        question: the analysed text.
        answer: the normalised answer that nine in ten people gave ("2", "yes"), or else None.
        random: seeded by the run's seed, the question's id and the mutation's kind alone.
    """

    sample: Sample
    question: Question
    answer: str | None
    scene: Scene
    random: Random

    def certain_answer(self) -> str:
        """`answer`. Raises `Skip` if people disagree on it."""
        if self.answer is None:
            raise Skip("people disagree on the answer")
        return self.answer

    def annotations(self) -> ImageInstances:
        """The image's annotations. Raises `Skip` if there are none."""
        if self.scene.instances is None:
            raise Skip("the image has no instance annotations")
        return self.scene.instances


class Mutation(Protocol):
    """A named way to make mutants. It must be picklable to run on several workers."""

    @property
    def kind(self) -> str:
        """The name recorded as `mutation["kind"]`."""

    def __call__(self, case: Case) -> Iterable[Edit | Skip]:
        """The mutants of one sample, drawing on no randomness but `case.random`."""
