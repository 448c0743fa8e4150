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
        (DOG, "There is a dog with no collar.", "yes"),
        (DOG, "There is neither a dog nor a cat.", "no"),
        (DOG, "Is there a dog? No.", "no"),
        (DOG, "To determine whether there is a dog, I looked closely. There is none.", "no"),
        (DOG, "I'm sorry, but there is no dog.", "no"),
        (DOG, "<answer>Yes</answer>", "yes"),
        (DOG, "Looking closely. " * 200 + "Answer: no", "no"),
        ("Is the room empty?", "No one is in the room, so yes.", "yes"),
        ("Is the sky clear?", "It is not clear.", "no"),
        ("Are there cars or buses?", "Yes there are cars.", "yes"),
        (DOGS, "There are 2 cats and 3 dogs.", "3"),
        (DOGS, "There are no dogs, but there are two cats.", "0"),
        (DOGS, "One black dog and two white dogs, for a total of three.", "3"),
        (DOGS, "There are not two but three dogs.", "3"),
        (DOGS, "1. A poodle\n2. A pug\nSo there are 2 dogs.", "2"),
        (DOGS, "It's hard to tell, but there are about two dozen.", "24"),
        ("How many people wear hats?", "Two of the five people wear hats.", "2"),
        ("How many people wear hats?", "There are 5 people, and 3 of them wear hats.", "3"),
        (CAR, "Next to the green tree, the car is blue.", "blue"),
        (CAR, "The car is not green, it is blue.", "blue"),
        (CAR, "A blue car.", "blue"),
        ("What color is the orange?", "The orange is green.", "green"),
        (HOLDING, "The man in the blue shirt is holding a bat.", "bat"),
        ("What room is this?", "This is a living room.", "living room"),
        ("What does the sign say?", 'The sign says "No Parking".', "no parking"),
        ("Is this a cat or a dog?", "It is not a cat, it is a dog.", "dog"),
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
        (DOG, "No idea.", "refused"),
        (DOGS, "The exact number is not clear.", "refused"),
        (DOG, "There might be a dog behind the fence.", "unparsed"),
        (DOG, "<think>There is a dog, or perhaps", "unparsed"),
        ("Is the car red?", "The car is blue and the bus is red.", "unparsed"),
        ("Is the man taller than the boy?", "The boy is taller than the man.", "unparsed"),
        ("Is the room empty?", "No people are visible.", "unparsed"),
        (DOGS, "There are 2-3 dogs.", "unparsed"),
        (DOGS, "There are more than 10 dogs.", "unparsed"),
        (DOGS, "There are 2 black dogs and 1 white dog.", "unparsed"),
        (DOGS, "There is a group of dogs.", "unparsed"),
        (DOGS, "There are many dogs, not all visible.", "unparsed"),
        (CAR, "The car is parked on a green lawn.", "unparsed"),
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
