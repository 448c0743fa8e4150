"""Twenty counts of style, after Gero et al. 2019, "Low-Level Linguistic Controls".

Sixteen are counts of words and marks. Gero et al. read the last four (S, SBAR, ADVP, FRAG) off
a constituency parse; here rules over function words approximate them, so no parser is needed.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

SYNTAX_COUNTS = (
    "length in words",
    "first-person pronouns",
    "second-person pronouns",
    "neutral third-person pronouns",
    "female third-person pronouns",
    "male third-person pronouns",
    "all third-person pronouns",
    "all pronouns",
    "simple prepositions",
    "positional prepositions",
    "all prepositions",
    "determiners",
    "conjunctions",
    "auxiliary verbs",
    "negations",
    "inner punctuation",
    "declarative clauses (approx.)",
    "subordinate and wh- clauses (approx.)",
    "adverb phrases (approx.)",
    "fragments (approx.)",
)

_CLASSES = {
    "first": "i i'd i'll i'm me mine my myself our ours we we'd we'll we're",
    "second": "you you'd you'll your yours yourself",
    "neutral": "it their theirs themself themselves they they'd they'll",
    "female": "her hers herself she she'd she'll she's",
    "male": "he he'd he'll he's him himself his",
    "simple": """about after as astride before beyond by despite during except for from into
        notwithstanding of off out past per sans since than through throughout till to unlike
        until upside versus via with within without""",
    "positional": """aboard above across against along alongside amid among around at atop behind
        below beneath beside besides between down in inside near on onto ontop opposite outside
        over toward towards under underneath up upon""",
    "determiner": "a an some that the this",
    "conjunction": "and but nor or so yet",
    "auxiliary": """am are be can could dare do had has have is may might must should was were
        will would""",
    "negation": "not",
    "wh": "how what when where which who whom whose why",
    "subordinator": "although because if though unless whereas whether while",
    "adverb": """again ago almost alone already also always anywhere away else ever here just maybe
        never now often once perhaps sometimes somewhere soon still together too twice""",
    "verb": "been being cannot did does shall",
}
_CLASS_OF = {word: name for name, words in _CLASSES.items() for word in words.split()}
_NOT_ADVERBS = frozenset(
    """assembly belly butterfly chilly curly elderly family fly friendly italy jelly july lily
    lonely lovely only silly supply ugly""".split()  # noqa: SIM905
)
_WORD = re.compile(r"\w+(?:'\w+)?")
_INNER_PUNCTUATION = re.compile(r"[,;:\-_(]")
_VERB_ENDINGS = ("'s", "'re", "'m", "'ve", "'ll", "'d", "ed")


def syntax_counts(texts: Sequence[str]) -> NDArray[np.float32]:
    """The raw counts, (len(texts), 20), in the order of `SYNTAX_COUNTS`."""
    counts = {text: _count(text.lower()) for text in {*texts}}
    return np.array([counts[text] for text in texts], np.float32).reshape(-1, len(SYNTAX_COUNTS))


def _classify(word: str) -> str:
    if word in _CLASS_OF:
        return _CLASS_OF[word]
    if word.endswith("n't"):
        return "negation"
    if word.endswith("ly") and word not in _NOT_ADVERBS:
        return "adverb"
    return "wh" if _CLASS_OF.get(word.partition("'")[0]) == "wh" else "other"


def _count(text: str) -> tuple[int, ...]:
    words = _WORD.findall(text)
    classes = [_classify(word) for word in words]
    n = Counter(classes)
    third = n["neutral"] + n["female"] + n["male"]
    verbs = [
        kind in ("auxiliary", "verb") or word.endswith("n't")
        for word, kind in zip(words, classes, strict=True)
    ]
    # A wh-word after the first place, or "that" before a verb, opens an embedded clause.
    relative = sum(word == "that" and verb for word, verb in zip(words, verbs[1:], strict=False))
    embedded = n["subordinator"] + relative + classes[2:].count("wh")
    wh_question = "wh" in classes[:2]
    has_verb = any(verbs) or any(word.endswith(_VERB_ENDINGS) for word in words)
    is_fragment = not has_verb and len(words) < 5
    is_statement = not (is_fragment or wh_question or any(verbs[:1]))
    return (
        len(text.split()),
        n["first"],
        n["second"],
        n["neutral"],
        n["female"],
        n["male"],
        third,
        n["first"] + n["second"] + third,
        n["simple"],
        n["positional"],
        n["simple"] + n["positional"],
        n["determiner"],
        n["conjunction"],
        n["auxiliary"],
        n["negation"],
        len(_INNER_PUNCTUATION.findall(text)),
        is_statement + embedded,
        wh_question + embedded,
        n["adverb"],
        is_fragment,
    )
