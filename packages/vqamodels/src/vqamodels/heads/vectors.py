"""Word vectors of answers, from a GloVe file or a sentence encoder."""

from collections.abc import Collection, Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from vqadata.files import PathLike
from vqamodels.backbones.layers import masked_mean
from vqamodels.text import split_words

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def answer_vectors(answers: Sequence[str], source: PathLike = DEFAULT_ENCODER) -> Tensor:
    """Unit vectors (A, d), from a GloVe text file or a sentence encoder (hub name or folder).

    With GloVe an answer is the mean of its known words. One with none gets a fixed random vector,
    since zeros would make all such answers the same.
    """
    if Path(source).is_file() or Path(source).suffix in (".txt", ".vec"):
        return F.normalize(_mean_word_vectors(answers, source))
    return F.normalize(_sentence_vectors(answers, str(source)))


def read_glove(path: PathLike, wanted: Collection[str]) -> dict[str, Tensor]:
    """The vectors of the wanted words that a file of `word 0.1 -0.2 ...` lines has."""
    vectors: dict[str, Tensor] = {}
    width = 0
    with Path(path).open("rb") as stream:
        for number, line in enumerate(stream, 1):
            try:
                word, *rest = line.decode("utf-8-sig").split(maxsplit=1) or [""]
                if word not in wanted or word in vectors or not rest:
                    continue
                values = rest[0].split()
                if len(values) == 1:  # word2vec's header: the numbers of words and of columns
                    continue
                if width and len(values) > width:  # glove.840B has words with spaces in them
                    continue
                if len(values) < width:
                    raise ValueError(f"{len(values)} numbers, where earlier lines have {width}")
                vectors[word], width = torch.tensor(list(map(float, values))), len(values)
            except ValueError as error:
                raise ValueError(f"{path}, line {number} is not a word vector: {error}") from None
    if not vectors:
        raise ValueError(f"{path} has none of the words; is it a GloVe text file?")
    return vectors


def _mean_word_vectors(answers: Sequence[str], path: PathLike) -> Tensor:
    phrases = [split_words(answer) for answer in answers]
    known = read_glove(path, {word for phrase in phrases for word in phrase})
    width = len(next(iter(known.values())))
    vectors = torch.randn(len(answers), width, generator=torch.Generator().manual_seed(0))
    for row, phrase in enumerate(phrases):
        if found := [known[word] for word in phrase if word in known]:
            vectors[row] = torch.stack(found).mean(0)
    return vectors


@torch.no_grad()
def _sentence_vectors(answers: Sequence[str], source: str) -> Tensor:
    from transformers import AutoModel, AutoTokenizer

    from vqamodels.hub import from_hub, load_pretrained

    model = load_pretrained(AutoModel, source)
    tokenizer = from_hub(AutoTokenizer, source)
    vectors = []
    for start in range(0, len(answers), 256):
        texts = list(answers[start : start + 256])
        tokens = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        vectors.append(masked_mean(model(**tokens).last_hidden_state, tokens["attention_mask"]))
    return torch.cat(vectors)
