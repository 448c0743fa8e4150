"""NSCL: Mao et al. 2019, "The Neuro-Symbolic Concept Learner"."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from vqadata import Sample, normalize_answer, soft_scores
from vqadata.shapes.executor import ATTRIBUTES
from vqamodels.backbones.base import Backbone, Features, Inputs, Rate, Size
from vqamodels.programs.executor import Executor, Scenes
from vqamodels.programs.parser import Parser
from vqamodels.programs.vocabulary import (
    CLEVR_FUNCTIONS,
    CLEVR_LITERALS,
    ProgramVocabulary,
    Token,
    functions_of,
    tokens_of,
)
from vqamodels.vocabulary import is_category

CLEVR_ANSWERS = (
    "yes",
    "no",
    *map(str, range(11)),
    *(value for name in ATTRIBUTES for value in CLEVR_LITERALS[f"filter_{name}"]),
)
_MARGIN, _TEMPERATURE = 0.85, 0.25
_OBJECTS_AT_FIRST = 4


class ConceptSpace(nn.Module):
    """An attribute's operator and the embeddings of its concepts."""

    def __init__(self, width: int, concept_dim: int, concepts: int) -> None:
        super().__init__()
        self.operator = nn.Linear(width, concept_dim)
        self.concepts = nn.Parameter(torch.randn(concepts, concept_dim) / concept_dim**0.5)

    def forward(self, features: Tensor) -> Tensor:
        """Logits (n, concepts, R) of features (n, R, d): (cosine − 1 + margin) / (margin × τ)."""
        cosines = F.linear(F.normalize(self.operator(features), dim=2), F.normalize(self.concepts))
        return (cosines.float().mT - 1 + _MARGIN) / (_MARGIN * _TEMPERATURE)


class Nscl(Backbone):
    """Sees objects and their concepts, and reasons about them by the question's program.

    Only answers teach it what a concept looks like, and which regions are objects: a detector's
    spare boxes and a grid's empty cells learn to weigh 0, and the cells of one object to sum to 1.
    """

    takes_heads = False
    shares_images = True

    def __init__(
        self,
        *,
        num_answers: int,
        vocab_size: int,
        feature_dim: int,
        width: Size = 256,
        concept_dim: Size = 64,
        parser_width: Size = 256,
        word_dim: Size = 300,
        word_dropout: Rate = 0.1,
        functions: Sequence[str] = CLEVR_FUNCTIONS,
        answers: Sequence[str] = CLEVR_ANSWERS,
    ) -> None:
        super().__init__()
        self.fused_dim, self.question_dim = num_answers, parser_width
        vocabulary = ProgramVocabulary(functions)
        self.parser = Parser(vocabulary, vocab_size, word_dim, parser_width, word_dropout)
        self.executor = Executor(vocabulary, [*answers, *[""] * num_answers][:num_answers])
        self.objects = nn.Sequential(nn.Linear(feature_dim, width), nn.ReLU())
        self.objectness = nn.Linear(width, 1)
        self.attributes = nn.ModuleDict(
            {
                name: ConceptSpace(width, concept_dim, len(values))
                for name, values in self.executor.concepts.items()
            }
        )
        self.pairs = nn.Sequential(nn.Linear(8, width), nn.ReLU())
        self.relations = ConceptSpace(width, concept_dim, len(self.executor.relations))

    @classmethod
    def data_options(cls, samples: Sequence[Sample], answers: Sequence[str]) -> dict[str, Any]:
        """A concept is any value that a program filters by, or that answers a query."""
        functions = functions_of(samples)
        queried = {
            (tokens[0].signature.output, answer)
            for sample in samples
            if (tokens := tokens_of(sample)) and not is_category(sample)
            for answer in soft_scores(sample)
        }
        filters = {
            Token(f"filter_{kind}", answer)
            for kind, answer in queried
            if kind in ATTRIBUTES and answer
        }
        known = ProgramVocabulary(functions).tokens
        filters -= {Token(function, normalize_answer(literal)) for function, literal in known}
        return {"functions": sorted([*functions, *map(str, filters)]), "answers": list(answers)}

    def encode_programs(self, samples: Sequence[Sample]) -> NDArray[np.int32]:
        return self.parser.vocabulary.encode(samples)

    def forward_visual(self, inputs: Inputs) -> Tensor:
        features: Tensor = self.objects(inputs.regions)
        return features

    def forward_features(self, inputs: Inputs) -> Features:
        parsed = self.parser(inputs.tokens, inputs.token_mask, inputs.programs)
        visual = self.forward_visual(inputs)
        logits = self.executor(self._scenes(visual, inputs), parsed.programs, inputs.images)
        return Features(logits, parsed.question, visual, losses=parsed.losses)

    def forward_head(self, fused: Tensor) -> Tensor:
        return fused

    def _scenes(self, visual: Tensor, inputs: Inputs) -> Scenes:
        mask = inputs.region_mask
        crowding = (mask.sum(1, keepdim=True) / _OBJECTS_AT_FIRST).log()
        objects = (self.objectness(visual).squeeze(2).float() - crowding).sigmoid() * mask
        # An attribute's values compete, with each other and with a logit of 0 for "none of them".
        concepts = [
            F.pad(space(visual), (0, 0, 0, 1)).softmax(1)[:, :-1]
            for space in self.attributes.values()
        ]
        none = objects.unsqueeze(1)[:, :0]
        return Scenes(
            objects, torch.cat([none, *concepts], 1), partial(self._related, inputs.boxes)
        )

    def _related(self, boxes: Tensor, images: Tensor, anchor: Tensor, relations: Tensor) -> Tensor:
        boxes = boxes[images]
        origin = (anchor.unsqueeze(2) * boxes).sum(1, keepdim=True).expand_as(boxes)
        logits: Tensor = self.relations(self.pairs(torch.cat([8 * (boxes - origin), origin], 2)))
        return logits[torch.arange(len(logits), device=logits.device), relations].sigmoid()
