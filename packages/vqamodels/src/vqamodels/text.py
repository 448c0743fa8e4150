"""Questions as token ids. Every tokenizer starts with [CLS], pads at the end and knows [MASK]."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

MASK = "[MASK]"
PADDING = -1
_SPECIAL = ["[PAD]", "[UNK]", "[CLS]", MASK]
UNKNOWN = _SPECIAL.index("[UNK]")
_NORMALIZER = normalizers.Sequence(
    [normalizers.Lowercase(), normalizers.Replace("?", " "), normalizers.Replace(",", " ")]
)
_SPLITTER = pre_tokenizers.BertPreTokenizer()


def split_words(text: str) -> list[str]:
    """Lower-case words and marks, without commas and question marks."""
    return [word for word, _ in _SPLITTER.pre_tokenize_str(_NORMALIZER.normalize_str(text))]


def word_tokenizer(questions: Iterable[str], max_tokens: int) -> Tokenizer:
    """A tokenizer that knows the words of these questions."""
    words = _SPECIAL + sorted(_words_of(questions))
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = _NORMALIZER, _SPLITTER
    tokenizer.add_special_tokens(_SPECIAL)
    tokenizer.post_processor = processors.TemplateProcessing(
        single="[CLS] $A", special_tokens=[("[CLS]", words.index("[CLS]"))]
    )
    tokenizer.enable_truncation(max_tokens)
    return tokenizer


def add_words(tokenizer: Tokenizer, questions: Iterable[str]) -> int:
    """Teaches a `word_tokenizer` these questions; returns how many words were new to it."""
    if not isinstance(tokenizer.model, models.WordLevel):  # BERT's can spell any word
        return 0
    known = tokenizer.get_vocab()
    new = {w: i for i, w in enumerate(sorted(_words_of(questions) - known.keys()), len(known))}
    tokenizer.model = models.WordLevel(known | new, "[UNK]")
    return len(new)


def _words_of(questions: Iterable[str]) -> set[str]:
    chunks = {chunk for text in set(questions) for chunk in text.replace(MASK, " ").split()}
    return {word for chunk in chunks for word in split_words(chunk)}


def pretrained_tokenizer(source: str, max_tokens: int) -> Tokenizer:
    """The BERT-style tokenizer of a hub name or a folder."""
    from transformers import BertTokenizer

    from vqamodels.hub import from_hub

    try:
        tokenizer: Tokenizer = from_hub(BertTokenizer, source).backend_tokenizer
    except ValueError as error:
        raise ValueError(f"{error}; name a tokenizer with `tokenizer` under [model]") from None
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens)
    return tokenizer


def encode_questions(tokenizer: Tokenizer, questions: Sequence[str]) -> NDArray[np.int32]:
    """Token ids (N, max_tokens), filled up with `PADDING`."""
    row_of = {text: row for row, text in enumerate(dict.fromkeys(questions))}
    texts = list(row_of)
    longest = (tokenizer.truncation or {})["max_length"]
    table = np.full((len(texts), longest), PADDING, np.int32)
    for start in range(0, len(texts), 4096):
        for row, encoding in enumerate(tokenizer.encode_batch_fast(texts[start : start + 4096])):
            table[start + row, : len(encoding)] = encoding.ids
    return table[[row_of[text] for text in questions]]
