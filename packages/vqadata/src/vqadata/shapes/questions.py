"""Chooses what to ask about a scene."""

from collections.abc import Callable, Iterator
from random import Random
from typing import Any, NamedTuple

from vqadata.shapes.executor import NoAnswerError, Scene, execute
from vqadata.shapes.grammar import Question, Things, program, wording
from vqadata.shapes.scenes import COLORS, RADII, RELATIONS, SHAPES, Priors

_ATTEMPTS = 12
_CLEAR_GAP = 0.08  # of the image's side: closer than this, "left of" is a matter of opinion
_COLORS, _SIZES, _RELATIONS = tuple(COLORS), tuple(RADII), tuple(RELATIONS)


class Asked(NamedTuple):
    """A question with its answer."""

    family: str
    text: str
    program: list[dict[str, Any]]
    answer: str


class _Asker:
    """Proposes questions about one scene. A proposal is None when the scene does not allow it."""

    def __init__(self, scene: Scene, rng: Random, size: int) -> None:
        self.objects, self.rng, self.gap = scene["objects"], rng, _CLEAR_GAP * size
        self.fitting: dict[Things, list[int]] = {}
        for index, thing in enumerate(self.objects):
            for size_name in ("", thing["size"]):
                for color in ("", thing["color"]):
                    for shape in ("", thing["shape"]):
                        things = Things(size_name, color, "", shape)
                        self.fitting.setdefault(things, []).append(index)
        self.definite = [
            things
            for things, found in self.fitting.items()
            if len(found) == 1 and not (things.size and things.color)
        ]

    def some(self) -> Things:
        """A description that may fit any number of objects; mostly a bare shape."""
        rng, kind = self.rng, self.rng.random()
        if kind < 0.68:
            return Things(shape=rng.choice(SHAPES))
        if kind < 0.72:
            return Things(size=rng.choice(_SIZES))
        if kind < 0.78:
            return Things(size=rng.choice(_SIZES), shape=rng.choice(SHAPES))
        thing = rng.choice(self.objects)
        color = thing["color"] if rng.random() < 0.6 else rng.choice(_COLORS)
        return Things(color=color, shape=thing["shape"] if kind < 0.9 else "")

    def one(self, hidden: str = "material") -> Things | None:
        """A description of exactly one object that leaves out `hidden`; mostly a bare shape."""
        options = [things for things in self.definite if not getattr(things, hidden)]
        bare = [things for things in options if not things.size and not things.color]
        options = bare if bare and self.rng.random() < 0.85 else options
        return self.rng.choice(options) if options else None

    def count(self) -> Question | None:
        kind = self.rng.random()
        if kind < 0.4:  # the shape of a random object, which favours the rarer large counts
            return Question("count", Things(shape=self.rng.choice(self.objects)["shape"]))
        return Question("count", Things() if kind < 0.48 else self.some())

    def existence(self) -> Question | None:
        return Question("exist", self.some())

    def color(self) -> Question | None:
        if (subject := self.one("color")) is None:
            return None
        return Question("query_color", subject)

    def shape(self) -> Question | None:
        if (subject := self.one("shape")) is None:
            return None
        return Question("query_shape", subject)

    def verification(self) -> Question | None:
        name, values = ("color", _COLORS) if self.rng.random() < 0.75 else ("size", _SIZES)
        if (subject := self.one(name)) is None:
            return None
        actual = self.objects[self.fitting[subject][0]][name]
        value = actual if self.rng.random() < 0.4 else self.rng.choice(values)
        return Question("is", subject, Things(**{name: value}))

    def comparison(self) -> Question | None:
        form = self.rng.choice(
            ("greater_than", "less_than", "equal_integer", "equal_color", "equal_size")
        )
        if form in ("equal_color", "equal_size"):
            first, second = (self.one(form.removeprefix("equal_")) for _ in "12")
            if first is None or second is None or self.fitting[first] == self.fitting[second]:
                return None
        else:
            first, second = (Things(shape=shape) for shape in self.rng.sample(SHAPES, 2))
        return Question(form, first, second)

    def spatial(self) -> Question | None:
        form = self.rng.choice(("is", "is", "exist", "count", "query_color", "query_shape"))
        relation, anchor = self.rng.choice(_RELATIONS), self.one()
        if form == "is":
            subject = self.one()
        else:
            subject = Things(shape="" if form == "query_shape" else self.rng.choice(("", *SHAPES)))
        if anchor is None or subject is None:
            return None
        others = set(self.fitting.get(subject, ())) - set(self.fitting[anchor])
        axis = RELATIONS[relation][0]
        origin = self.objects[self.fitting[anchor][0]]["pixel_coords"][axis]
        gaps = [abs(self.objects[i]["pixel_coords"][axis] - origin) for i in others]
        if not gaps or min(gaps) < self.gap:
            return None
        return Question(form, subject, anchor, relation)


# Each family's proposer and its share of the questions.
_FAMILIES: dict[str, tuple[Callable[[_Asker], Question | None], float]] = {
    "count": (_Asker.count, 0.25),
    "existence": (_Asker.existence, 0.22),
    "color": (_Asker.color, 0.23),
    "shape": (_Asker.shape, 0.08),
    "verification": (_Asker.verification, 0.07),
    "comparison": (_Asker.comparison, 0.07),
    "spatial": (_Asker.spatial, 0.08),
}


def random_questions(
    scene: Scene, rng: Random, priors: Priors, total: int, size: int
) -> Iterator[Asked]:
    """`total` questions of different meaning; fewer only if the scene runs out of them."""
    asker = _Asker(scene, rng, size)
    asked: set[Question] = set()
    shares = [share for _, share in _FAMILIES.values()]
    for _ in range(total * _ATTEMPTS):
        if len(asked) == total:
            return
        (family,) = rng.choices(tuple(_FAMILIES), shares)
        biased = rng.random() < priors.strength
        yes_no = priors.yes_no if biased else rng.choice(("yes", "no"))
        for _ in range(_ATTEMPTS):
            question = _FAMILIES[family][0](asker)
            if question is None or question in asked:
                continue
            steps = program(question)
            try:
                answer = execute(steps, scene)
            except NoAnswerError:
                continue
            if answer in ("yes", "no") and answer != yes_no:
                continue
            if answer.isdigit() and biased and answer != str(priors.count):
                continue
            asked.add(question)
            yield Asked(family, wording(question, rng), steps, answer)
            break
