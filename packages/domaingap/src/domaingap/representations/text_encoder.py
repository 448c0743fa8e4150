"""The semantic representation: the last layer's [CLS] vector."""

from collections.abc import Generator, Iterator, Sequence
from itertools import groupby
from typing import Any

import torch
import transformers
from torch import Tensor

from domaingap.representations.embedding import Batch, Model
from domaingap.representations.packed_bert import PackedBert
from domaingap.representations.runtime import (
    best_device,
    has_onednn,
    load_network,
    load_part,
    run_batches,
    turn_on,
)

_MAX_TOKENS = 512
_MAX_CHARACTERS = 32 * _MAX_TOKENS  # spares tokenizing a book to keep its first page
_CPU_BATCH_TOKENS = 512
_GPU_BATCH_TOKENS = 16_384


class TextEncoder:
    """Embeds texts without padding. A model with no [CLS] token gives its mean token instead."""

    def __init__(self, model: Model) -> None:
        self.device = best_device()
        network = load_network(model, "text_model", "input_ids").to(self.device)
        self.tokenizer = load_part(transformers.AutoTokenizer, model)
        # Without its files a tokenizer loads all the same, and reads every word as unknown.
        if len(self.tokenizer) <= len(self.tokenizer.all_special_tokens):
            raise ValueError(f"{model.name!r} lacks its tokenizer's files")
        positions = getattr(network.config, "max_position_embeddings", _MAX_TOKENS)
        self.max_tokens = min(_MAX_TOKENS, positions, self.tokenizer.model_max_length)
        packs = has_onednn(self.device) and PackedBert.supports(network)
        self.network: Any = PackedBert(network) if packs else network

    def __call__(self, texts: Sequence[str]) -> Generator[Batch]:
        clipped = [text[:_MAX_CHARACTERS] for text in texts]
        ids = self.tokenizer(clipped, truncation=True, max_length=self.max_tokens)["input_ids"]

        def embed(rows: list[int]) -> Batch:
            runs = [torch.tensor([*run]) for _, run in groupby((ids[row] for row in rows), key=len)]
            with turn_on(self.device):
                vectors = self._forward([run.to(self.device) for run in runs]).cpu().numpy()
            return dict(zip(rows, vectors, strict=True))

        return run_batches(embed, self._batches(ids))

    def _batches(self, ids: Sequence[Sequence[int]]) -> Iterator[list[int]]:
        budget = _CPU_BATCH_TOKENS if self.device.type == "cpu" else _GPU_BATCH_TOKENS
        rows: list[int] = []
        tokens = 0
        for row in sorted(range(len(ids)), key=lambda row: len(ids[row])):
            if rows and tokens + len(ids[row]) > budget:
                yield rows
                rows, tokens = [], 0
            rows.append(row)
            tokens += len(ids[row])
        yield rows

    def _forward(self, runs: Sequence[Tensor]) -> Tensor:
        """Each run is (texts, tokens), of texts with the same number of tokens."""
        if isinstance(self.network, PackedBert):
            return self.network(runs)
        states = (self.network(input_ids=run).last_hidden_state for run in runs)
        has_cls = self.tokenizer.cls_token_id is not None
        return torch.cat([each[:, 0] if has_cls else each.mean(1) for each in states])
