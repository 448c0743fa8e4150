import pytest

from domaingap.inputs.wording import find_prompts, uniform
from domaingap.representations.syntax import SYNTAX_COUNTS, syntax_counts
from tests.domaingap.samples import long_questions, short_questions


@pytest.mark.parametrize(
    "typed",
    [
        "Isn't the man's t-shirt red, or (at 2:50) blue?",
        "ISN’T THE MAN’S T-SHIRT RED,OR (AT 2:50) BLUE",
        "  is n't the man 's t - shirt red , or ( at 2 : 50 ) blue ? ",
        "Isn't\u00a0the  man's\tt-shirt red, or (at 2:50) blue?!\n",
        "Isn't the man's t-shirt red, or (at 2:50) blue\uff1f",
    ],
)
def test_typing_is_made_uniform(typed):
    assert uniform(typed) == "isn't the man's t-shirt red, or (at 2:50) blue?"


def test_a_prompt_on_nearly_every_row_is_found():
    texts = short_questions(60) + long_questions(35)
    prompted = [f"<image>\nQ: {text}\nAnswer with one word." for text in texts] + texts[:5]
    assert find_prompts(prompted) == {"prefix": "<image> Q:", "suffix": "Answer with one word."}
    assert find_prompts(prompted + texts[:20]) == {}


def test_ordinary_openings_are_not_prompts():
    assert find_prompts([f"Wh{rest} it?" for rest in ["o is", "y is", "at was"] * 9]) == {}
    assert find_prompts([f"What {n} cats ?" for n in range(20)]) == {}


def test_syntax_counts():
    rows = syntax_counts(
        [
            "Why didn't she put my cup on top of it, and not inside?",
            "The box that is here slowly fell.",
            "Expiry date",
        ]
    )
    counts = [{n: c for n, c in zip(SYNTAX_COUNTS, row, strict=True) if c} for row in rows]
    assert rows.shape == (3, 20)
    assert counts[0] == {
        "length in words": 13,
        "first-person pronouns": 1,
        "neutral third-person pronouns": 1,
        "female third-person pronouns": 1,
        "all third-person pronouns": 2,
        "all pronouns": 3,
        "simple prepositions": 1,
        "positional prepositions": 2,
        "all prepositions": 3,
        "conjunctions": 1,
        "negations": 2,
        "inner punctuation": 1,
        "subordinate and wh- clauses (approx.)": 1,
    }
    assert rows[1, 16:].tolist() == [2, 1, 2, 0]
    assert counts[2] == {"length in words": 2, "fragments (approx.)": 1}
