import pytest

from vqa_mutagen import check_paraphrase


def rows(text):
    return [tuple(line.strip().split(" | ")) for line in text.strip().splitlines()]


@pytest.mark.parametrize(
    ("original", "rewrite"),
    rows("""
    What color is the tram? | What's the tram's colour?
    How many goats are on the roof? | What is the number of goats on the roof?
    How many wheels does the cart have? | The cart has how many wheels?
    Is there a kite in the photo? | Can you see any kites?
    Is the kid on the couch? | Is the child on the sofa?
    Are there two ducks on the pond? | Can you see 2 ducks on the pond?
    Are there more cubes than cones? | Are there fewer cones than cubes?
    Is the cube the same size as the cone? | Do the cube and the cone have the same size?
    There is a cone behind the cube; what is its size? | How big is the cone behind the cube?
    Why isn't the woman running? | For what reason is not the lady running?
    What is the hut made of? | What material is the hut?
    """),
)
def test_accepts_the_same_question_in_other_words(original, rewrite):
    assert check_paraphrase(original, rewrite) is None


@pytest.mark.parametrize(
    ("original", "rewrite", "change"),
    rows("""
    What color is the tram? | What is the color of the bus? | an object
    Is the goat on the roof? | Is it on the roof? | an object
    What color is his scarf? | What is the color of her scarf? | an object
    What color is the goat? | What is the color of the goats? | an object
    Is the goat in the picture? | Is this a goat? | an object
    What does the man do? | What is the man? | an action
    Is there a cube? | Can you see a sphere? | an object
    Is there a small red cube? | Can you see a small cube? | an attribute
    Is there a red cube? | Can you see a big red cube? | an attribute
    What color is the cone? | What is the size of the cone? | an attribute
    Are there two goats? | Can you see three goats? | a number
    Are all the lamps lit? | Are the lamps lit? | a number
    Is the goat on the cart? | Is the goat under the cart? | a relation
    Is the cube left of the cone? | Is the cube to the right of the cone? | a relation
    Is it on the left of the lane? | Is it to the left of the lane? | a relation
    How many things are red or small? | Count the things that are red and small. | a relation
    Is the goat asleep? | Isn't the goat asleep? | a negation
    Is there no goat? | Can you see a goat? | a negation
    Is the goat running? | Is the goat jumping? | an action
    Is the cube left of the cone? | Is the cone left of the cube? | the order of arguments
    Are there more cubes than cones? | Are there fewer cubes than cones? | the order of arguments
    Is the red cube on the blue cone? | Is the blue cube on the red cone? | the order of arguments
    What is the goat chasing? | What is chasing the goat? | the order of arguments
    What is on the cart? | The cart is on what? | the order of arguments
    How many goats are there? | Are there goats? | the kind of question
    Is this a goat? | Is there a goat? | the kind of question
    Is the goat asleep? | The goat is asleep. | the kind of question
    What is the man holding? | Which man is holding? | the kind of question
    Where is the goat running? | Why is the goat running? | the kind of question
    Is there wind? | Can you see wind? | the kind of question
    What is in this tin? | What can be seen in this tin? | the kind of question
    What number of tram is this? | How many tram is this? | the kind of question
    Is the lamp lit? | Was the lamp lit? | the tense or mood
    Is it a couch or a bed? | Is it a sofa or a bed? | an object
    Does the sign say "big sale"? | Does the sign say "large sale"? | an attribute
    """),
)
def test_names_what_a_rewrite_changes(original, rewrite, change):
    assert check_paraphrase(original, rewrite) == f"changes {change}"


@pytest.mark.parametrize(
    "rewrite",
    [
        "what colour is the tram",
        "What color is a tram?",
        "Which color is this tram?",
        "Paraphrase: What is the color of the tram?",
        "Please tell me, what color is the tram?",
        "Can you tell me what color is the tram?",
        "Can you tell me what color the tram is?",
        "What color is the tram in the picture?",
    ],
)
def test_case_punctuation_and_additions_are_no_rewording(rewrite):
    assert check_paraphrase("What color is the tram?", rewrite) is not None


@pytest.mark.parametrize("rewrite", ["", " ? ", "What is the the color of the tram?"])
def test_garbled_output(rewrite):
    assert check_paraphrase("What color is the tram?", rewrite) == "garbled"
