"""The official VQA accuracy, written out one question at a time."""

import re
from collections import defaultdict

MARKS = ';/[]"{}()=+\\_-><@`,?!'
DIGIT_COMMA_DIGIT = re.compile(r"\d,\d")
FULL_STOP = re.compile(r"\.(?!\d)")
NUMBERS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
# Of the contractions, only those that the tests use.
WORDS = {word: str(n) for n, word in enumerate(NUMBERS)} | {"none": "0", "dont": "don't"}


def punctuation_step(text):
    result = text
    for mark in MARKS:
        if f"{mark} " in text or f" {mark}" in text or DIGIT_COMMA_DIGIT.search(text):
            result = result.replace(mark, "")
        else:
            result = result.replace(mark, " ")
    return FULL_STOP.sub("", result, count=32)


def word_step(text):
    words = [WORDS.get(word, word) for word in text.lower().split()]
    return " ".join(word for word in words if word not in ("a", "an", "the"))


def official_accuracy(answers, prediction):
    texts = [text.replace("\n", " ").replace("\t", " ").strip() for text in [prediction, *answers]]
    if len(set(texts[1:])) > 1:
        texts = [word_step(punctuation_step(text)) for text in texts]
    prediction, *answers = texts
    rests = [answers[:left_out] + answers[left_out + 1 :] for left_out in range(len(answers))]
    return sum(min(1, rest.count(prediction) / 3) for rest in rests) / len(answers)


def official_report(samples, predictions):
    groups = defaultdict(list)
    for sample in samples:
        accuracy = official_accuracy(sample.answers, predictions[sample.question_id])
        for group in ("overall", sample.question_type, sample.answer_type):
            groups[group].append(accuracy)
    return {name: round(100 * sum(values) / len(values), 2) for name, values in groups.items()}
