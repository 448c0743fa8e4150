"""The training set as arrays, and the statistics that heads learn from it."""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor

from vqadata import Sample
from vqamodels.encoding import EncodedSamples, HostInputs
from vqamodels.heads.term import Batch
from vqamodels.vocabulary import Vocabulary

TYPES = ("yes/no", "number", "other", "color")
_ASKS_COLOR = re.compile(r"\b(what|which)\b.*\bcolou?rs?\b|\bcolou?r\b.*\bwhat\b", re.IGNORECASE)


def exposure_type(sample: Sample) -> int:
    """The sample's place in `TYPES`."""
    if sample.answer_type in TYPES[:2]:
        return TYPES.index(sample.answer_type)
    return TYPES.index("color" if _ASKS_COLOR.search(sample.question) else "other")


class HostBatch(NamedTuple):
    inputs: HostInputs
    labels: tuple[NDArray[np.generic], ...]
    target: HostInputs | None = None

    def to(self, device: torch.device, progress: float) -> Batch:
        scores, types, question_types, pairs = (
            torch.from_numpy(array).to(device, non_blocking=True) for array in self.labels
        )
        inputs, target = self.inputs.to(device), self.target and self.target.to(device)
        return Batch(inputs, scores, types, question_types, pairs, progress, target or None)


class TrainingSet:
    def __init__(
        self,
        samples: Sequence[Sample],
        vocabulary: Vocabulary,
        tokenizer: Tokenizer,
        inputs: EncodedSamples,
        programs: NDArray[np.int32] | None = None,
    ) -> None:
        self.vocabulary, self.tokenizer, self._programs = vocabulary, tokenizer, programs
        self.inputs = inputs
        self.types = np.array([exposure_type(sample) for sample in samples], np.int64)
        self.question_type_names = sorted({sample.question_type for sample in samples})
        number = {name: i for i, name in enumerate(self.question_type_names)}
        self.question_types = np.array([number[s.question_type] for s in samples], np.int64)
        row: dict[str | None, int] = {sample.question_id: i for i, sample in enumerate(samples)}
        self.parents = np.array([row.get(sample.parent_id, -1) for sample in samples], np.int64)

        # Sparse targets. Unused places point at one class past the end, which is cut off.
        targets = vocabulary.targets(samples)
        counts = np.array([len(target) for target in targets])
        used = np.arange(max(1, int(counts.max()))) < counts[:, None]
        self._classes = np.full(used.shape, len(vocabulary), np.int32)
        self._scores = np.zeros(used.shape, np.float32)
        self._classes[used] = [answer for target in targets for answer in target]
        self._scores[used] = [score for target in targets for score in target.values()]
        self._best = self._classes[np.arange(len(samples)), self._scores.argmax(1)]

    def read(self, rows: NDArray[np.int64]) -> HostBatch:
        """Rows 2i and 2i + 1 are a pair where the first is the second's parent."""
        scores = np.zeros((len(rows), len(self.vocabulary) + 1), np.float32)
        np.put_along_axis(scores, self._classes[rows], self._scores[rows], axis=1)
        pairs = np.arange(len(rows)).reshape(-1, 2)[self.parents[rows[1::2]] == rows[::2]]
        labels = (scores[:, :-1].copy(), self.types[rows], self.question_types[rows], pairs)
        programs = None if self._programs is None else self._programs[rows]
        return HostBatch(self.inputs.read(rows)._replace(programs=programs), labels)

    def type_masks(self) -> Tensor:
        """(types, A): whether an answer was ever the best one for a type. Unseen ones fit all."""
        masks = np.zeros((len(TYPES), len(self.vocabulary) + 1), bool)
        masks[self.types, self._best] = True
        return torch.from_numpy((masks | ~masks.any(0))[:, :-1])

    def priors(self) -> Tensor:
        """(question types, A): each answer's mean score."""
        totals = np.zeros((len(self.question_type_names), len(self.vocabulary) + 1))
        np.add.at(totals, (self.question_types[:, None], self._classes), self._scores)
        return torch.from_numpy(totals[:, :-1] / np.bincount(self.question_types)[:, None]).float()

    def balancing_weights(self) -> NDArray[np.float64]:
        """Probabilities that keep each question type's share, but even out its answers."""
        stride = len(self.vocabulary) + 1
        groups, group, size = np.unique(
            self.question_types * stride + self._best, return_inverse=True, return_counts=True
        )
        per_answer = np.bincount(self.question_types) / np.bincount(groups // stride)
        weights: NDArray[np.float64] = per_answer[self.question_types] / size[group]
        return weights / len(weights)

    def digest(self) -> str:
        """Changes whenever what the model would be shown does."""
        digest = hashlib.sha256(self.inputs.store.keys[self.inputs.images].tobytes())
        for array in (self.inputs.tokens, self._classes, self._scores, self.parents, self.types):
            digest.update(array.tobytes())
        if self._programs is not None:
            digest.update(self._programs.tobytes())
        return digest.hexdigest()
