"""The one objective: a backbone, MUTANT's heads and any further terms."""

from collections.abc import Callable, Mapping
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqadata import QUESTION_TYPES
from vqamodels.backbones.base import Backbone
from vqamodels.config import Config
from vqamodels.heads.css import Counterfactuals
from vqamodels.heads.debiasing import AdversarialRegularizer, LearnedMixin, Rubi
from vqamodels.heads.mutant import MutantLoss, answer_loss
from vqamodels.heads.term import Batch, Term
from vqamodels.heads.vectors import answer_vectors
from vqamodels.text import MASK
from vqamodels.training.dataset import TrainingSet
from vqamodels.training.target import forward_together


class Objective(nn.Module):
    """Maps a batch to its losses by name. Originals and mutants share one forward pass."""

    def __init__(
        self,
        backbone: Backbone,
        mutant: MutantLoss,
        terms: Mapping[str, Term],
        counterfactuals: Counterfactuals | None = None,
        loss: Callable[[Tensor, Tensor], Tensor] = answer_loss,
    ) -> None:
        super().__init__()
        self.backbone, self.mutant, self.terms = backbone, mutant, nn.ModuleDict(terms)
        self.counterfactuals, self._answer_loss = counterfactuals, loss

    def train(self, mode: bool = True) -> Self:
        """A frozen BatchNorm layer keeps its statistics too."""
        super().train(mode)
        for module in self.backbone.modules():
            weights = [weight.requires_grad for weight in module.parameters(recurse=False)]
            if getattr(module, "track_running_stats", False) and weights and not any(weights):
                module.eval()
        return self

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        losses = self._losses(batch)
        if self.counterfactuals is not None:
            counterfactual = self._losses(self.counterfactuals(self.backbone, batch))
            losses["css"] = torch.stack(list(counterfactual.values())).sum()
        return losses

    def _losses(self, batch: Batch) -> dict[str, Tensor]:
        if batch.target is None:
            features = self.backbone.forward_features(batch.inputs)
        else:
            features = forward_together(self.backbone, batch.inputs, batch.target)
        logits = self.backbone.forward_head(features.fused)
        logits, losses = self.mutant.terms(
            features.fused, logits, batch.scores, batch.types, batch.pairs
        )
        by_terms = [term(batch, features, logits) for term in self.terms.values()]
        for added in (features.losses, *by_terms):
            if twice := losses.keys() & added.keys():
                raise ValueError(f"two terms both give the loss {twice.pop()!r}")
            losses |= added
        if "answer" not in losses:
            losses["answer"] = self._answer_loss(logits, batch.scores)
        return losses


def build_objective(
    config: Config, backbone: Backbone, data: TrainingSet, own_terms: Mapping[str, Term]
) -> Objective:
    heads, debias, num_answers = config.heads, config.debias, len(data.vocabulary)
    if heads.pairwise and data.parents.max() < 0:
        raise ValueError("pairwise consistency needs mutants; name them in data.mutants")
    if not backbone.takes_heads and (heads.projection or heads.type_exposure or heads.pairwise):
        raise ValueError(f"{config.model.name} has no fused representation for MUTANT's heads")
    if "css" in debias.methods and data.inputs.store.extractor.kind == "pixels":
        raise ValueError("css hides regions, so it needs stored features, not pixels")
    vectors = None
    if heads.projection or heads.pairwise:
        vectors = answer_vectors(data.vocabulary.descriptions, heads.answer_vectors)
    mutant = MutantLoss(
        backbone.fused_dim,
        vectors,
        data.type_masks(),
        projection=heads.projection,
        type_exposure=heads.type_exposure,
        pairwise=heads.pairwise,
        temperature=heads.temperature,
    )
    terms: dict[str, Term] = {}
    if "lmh" in debias.methods:
        terms["lmh"] = LearnedMixin(backbone.fused_dim, data.priors(), debias.lmh_entropy)
    if "rubi" in debias.methods:
        terms["rubi"] = Rubi(backbone.question_dim, num_answers)
    if "areg" in debias.methods:
        terms["areg"] = AdversarialRegularizer(
            backbone.question_dim, num_answers, debias.areg_reversal, debias.areg_entropy
        )
    counterfactuals = _counterfactuals(data) if "css" in debias.methods else None
    loss = answer_loss if config.training.answer_loss == "sigmoid" else _softmax_loss
    return Objective(backbone, mutant, {**terms, **own_terms}, counterfactuals, loss).train()


def _softmax_loss(logits: Tensor, scores: Tensor) -> Tensor:
    return F.cross_entropy(logits.float(), scores)


def _counterfactuals(data: TrainingSet) -> Counterfactuals:
    tokenizer = data.tokenizer
    prefixes = set(QUESTION_TYPES) - {"none of the above"}
    lengths = [
        len(tokenizer.encode(name, add_special_tokens=False)) if name in prefixes else 0
        for name in data.question_type_names
    ]
    special = list(tokenizer.get_added_tokens_decoder())
    return Counterfactuals(
        torch.tensor(lengths), torch.tensor(special), tokenizer.get_vocab()[MASK]
    )
