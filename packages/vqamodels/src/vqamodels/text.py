"""Questions as token ids. Every tokenizer starts with [CLS], pads at the end and knows [MASK]."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

MASK = "[MASK]"
PADDING = -1
_SPECIAL = ["[PAD]", "[UNK]", "[CLS]", MASK]
_NORMALIZER = normalizers.Sequence(
    [normalizers.Lowercase(), normalizers.Replace("?", " "), normalizers.Replace(",", " ")]
)
_SPLITTER = pre_tokenizers.BertPreTokenizer()


def split_words(text: str) -> list[str]:
    """Lower-case words and marks, without commas and question marks."""
    return [word for word, _ in _SPLITTER.pre_tokenize_str(_NORMALIZER.normalize_str(text))]


def word_tokenizer(questions: Iterable[str], max_tokens: int) -> Tokenizer:
    """A tokenizer that knows the words of these questions."""
    chunks = {chunk for text in set(questions) for chunk in text.replace(MASK, " ").split()}
    words = _SPECIAL + sorted({word for chunk in chunks for word in split_words(chunk)})
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = _NORMALIZER, _SPLITTER
    tokenizer.add_special_tokens(_SPECIAL)
    tokenizer.post_processor = processors.TemplateProcessing(
        single="[CLS] $A", special_tokens=[("[CLS]", words.index("[CLS]"))]
    )
    tokenizer.enable_truncation(max_tokens)
    return tokenizer


def pretrained_tokenizer(source: str, max_tokens: int) -> Tokenizer:
    """The BERT-style tokenizer of a hub name or a folder."""
    from transformers import BertTokenizer

    tokenizer: Tokenizer = BertTokenizer.from_pretrained(source).backend_tokenizer
    if tokenizer.get_vocab_size() <= len(tokenizer.get_added_tokens_decoder()):
        raise ValueError(f"{source} has no tokenizer; name one with `tokenizer` under [model]")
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
