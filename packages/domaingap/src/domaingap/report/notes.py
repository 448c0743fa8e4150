"""What a reader must know before trusting the numbers."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice
from math import comb

from domaingap._comparison import LEVEL, Gaps
from domaingap._gaps import Side
from domaingap.inputs.dataset import Dataset

_NAMED_IMAGES = 10
_PLENTY = 32  # units a side; counting the splits of larger samples exactly takes seconds
_SAMPLES = {"syntax": "texts", "semantic": "texts", "appearance": "images", "content": "images"}


def sample_kind(feature: str) -> str:
    """What the samples of a representation are: texts, images or vectors."""
    return _SAMPLES.get(feature, feature)


def about_dataset(dataset: Dataset) -> Iterator[str]:
    yield from dataset.notes
    single_words = sum(len(text.split()) == 1 for text in dataset.texts)
    if single_words > 0.9 * len(dataset.texts):
        yield (
            f"{dataset.name}: nearly every text is a single word; if these are tokens, join them, "
            "since each item of a list is read as a text of its own."
        )
    for place, prompt in dataset.prompts.items():
        yield (
            f'{dataset.name}: nearly every row has the {place} "{prompt}"; if that is a prompt, '
            "remove it, since it counts towards this dataset's gaps."
        )
    if skipped := dataset.skipped_images:
        named = [f"{name} ({why})" for name, why in islice(skipped.items(), _NAMED_IMAGES)]
        more = "; the JSON and the report name the rest" if len(skipped) > len(named) else ""
        listing = ", ".join(named) + more
        yield f"{dataset.name}: skipped {len(skipped):,} unreadable image(s): {listing}"


def about_table(
    feature: str, sides: Mapping[int, Side], gaps: Gaps, names: Sequence[str]
) -> Iterator[str]:
    kind = sample_kind(feature)
    for index, name in enumerate(names):
        if index not in sides:
            yield f"{name}: has fewer than two {kind}, so it is left out of their gaps."
    if len(gaps.pairs) / (gaps.permutations + 1) > LEVEL:
        yield (
            f"{gaps.permutations} permutations cannot show a gap among {len(gaps.pairs)} pair(s); "
            f"that takes {len(gaps.pairs) / LEVEL:.0f}."
        )
    for (i, x), (j, y) in combinations(sides.items(), 2):
        shared = len(x.identities & y.identities)
        if shared and shared >= 0.01 * min(len(x.rows), len(y.rows)):
            yield (
                f"{names[i]} and {names[j]} share {shared:,} of their sampled {kind}, which lowers "
                "their gap and raises its p-value."
            )
        units = gaps.groups[i], gaps.groups[j]
        # Swapping two sides of equal size gives the same statistic.
        splits = comb(sum(units), min(*units, _PLENTY)) // (2 if units[0] == units[1] else 1)
        if splits < len(gaps.pairs) / LEVEL:
            yield (
                f"{names[i]} and {names[j]} have too few independent {kind} ({units[0]} and "
                f"{units[1]}) for any gap to be told from none."
            )
