import pytest

import vqadata
from tests.vqadata.files import sample

DOG, DOGS = "Is there a dog?", "How many dogs are near the two chairs?"
CAR, HOLDING = "What color is the car beside the red bus?", "What is the man holding?"


@pytest.mark.parametrize(
    ("question", "reply", "answer"),
    [
        (DOG, "Yes, there is a dog.", "yes"),
        (DOG, "**No**. I cannot see one.", "no"),
        (DOG, "There is no dog in the image.", "no"),
        (DOG, "I don't see a dog.", "no"),
        (DOG, "There is a dog, but no cat.", "yes"),
        (DOG, "<think>Yes? Perhaps not.</think> The answer is no.", "no"),
        ("Is the boy sleeping?", "The boy isn't sleeping.", "no"),
        ("Is the light on?", "The light is on.", "yes"),
        (DOGS, "Near the two chairs there are three dogs.", "3"),
        (DOGS, "There are two dogs.", "2"),
        (DOGS, "I count twenty-one dogs.", "21"),
        (DOGS, "There are no dogs near the two chairs.", "0"),
        (DOGS, "There is a single dog.", "1"),
        (CAR, "The car beside the red bus is blue.", "blue"),
        (CAR, "The car beside the red bus is red.", "red"),
        (CAR, "It is black and white, with a green roof.", "black and white"),
        (CAR, "Light blue.", "light blue"),
        (HOLDING, "The man is holding a tennis racket in his hand.", "tennis racket"),
        (HOLDING, "In the picture, it appears to be an umbrella.", "umbrella"),
        (HOLDING, "It is a cup of tea.", "cup of tea"),
        ("Is this a cat or a dog?", "This is a dog.", "dog"),
        ("What time is it?", "It is 2:50 pm.", "2:50 pm"),
        ("What does the sign say?", "no parking", "no parking"),
    ],
)
def test_extracts(question, reply, answer):
    extracted = vqadata.extract_answer(question, reply)
    assert (vqadata.normalize_answer(extracted.answer), extracted.status) == (answer, "answered")


@pytest.mark.parametrize(
    ("question", "reply", "status"),
    [
        (DOG, "I'm sorry, I can’t help with that.", "refused"),
        (DOGS, "It is not possible to determine the number.", "refused"),
        (DOG, "Yes and no, depending on the breed.", "unparsed"),
        (DOG, "Parks are popular with many people.", "unparsed"),
        (DOGS, "There are two or three dogs.", "unparsed"),
        (CAR, "The car is not blue.", "unparsed"),
        (HOLDING, "", "unparsed"),
    ],
)
def test_gives_no_answer(question, reply, status):
    assert vqadata.extract_answer(question, reply).status == status


def test_refusals_and_unparsed_answers_are_counted_apart():
    samples = [sample(key, ["yes"] * 10, DOG) for key in range(4)]
    replies = ["Yes, there is.", "yes", "I cannot tell from here.", "What a lovely park this is!"]
    report = vqadata.score(samples, dict(enumerate(replies)), "generative")
    assert (report.overall, report.refusals, report.unparsed) == (50, 1, 1)


def test_short_human_answers_lose_almost_nothing(data):
    samples = vqadata.load(data / "vqa_accuracy")
    predictions = vqadata.load_results(data / "vqa_accuracy/results_one_annotator.json")
    plain, extracted = (vqadata.score(samples, predictions, m) for m in ("vqa", "generative"))
    assert extracted.overall > plain.overall - 0.3
