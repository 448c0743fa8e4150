"""MUTANT's three heads (Gokhale et al. 2020, section 2.2), over plain tensors."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqamodels.backbones.layers import two_layer_head
from vqamodels.nce import NO_TARGET, nce_loss

_TINY = 1e-12


def answer_loss(logits: Tensor, scores: Tensor) -> Tensor:
    """Binary cross-entropy on soft scores (B, A), summed over answers and averaged over rows."""
    return F.binary_cross_entropy_with_logits(logits.float(), scores, reduction="sum") / len(scores)


class TypeExposure(nn.Module):
    """Predicts the kind of answer that is wanted, and holds down answers of other kinds.

    `masks` (types, A) says which answers each type allows; an answer may belong to several.
    """

    masks: Tensor

    def __init__(self, fused_dim: int, masks: Tensor) -> None:
        super().__init__()
        self.register_buffer("masks", masks.float())
        self.classifier = two_layer_head(fused_dim, 2 * fused_dim, len(masks))

    def forward(self, fused: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of sigmoid(logits) × P(the type allows the answer), and the type's logits."""
        type_logits = self.classifier(fused).float()
        with torch.autocast(fused.device.type, enabled=False):
            types = type_logits.softmax(1) + _TINY
            allowed = types @ (self.masks + _TINY)
            barred = types @ (1 - self.masks + _TINY)
        # logit(sigmoid(l) g) = log g - log(exp(-l) + 1 - g), which is stable for any l.
        return allowed.log() - torch.logaddexp(-logits.float(), barred.log()), type_logits


class MutantLoss(nn.Module):
    """The answer loss plus answer projection, type exposure and pairwise consistency.

    Each of the three weights switches its head off at 0. The heads have parameters, so give them
    to the optimiser.

    Args:
        fused_dim: the width of the model's joint representation of image and question.
        answer_vectors: (A, d) word vectors of the answers, for projection and pairwise. Frozen.
        type_masks: (types, A), true where a type allows an answer, for type exposure.
    """

    answer_vectors: Tensor

    def __init__(
        self,
        fused_dim: int,
        answer_vectors: Tensor | None = None,
        type_masks: Tensor | None = None,
        *,
        projection: float = 1.0,
        type_exposure: float = 1.0,
        pairwise: float = 1.0,
        temperature: float = 1.0,
    ) -> None:
        super().__init__()
        self.projection, self.type_exposure, self.pairwise = projection, type_exposure, pairwise
        self.temperature = temperature
        self.exposure: TypeExposure | None = None
        if type_exposure:
            if type_masks is None:
                raise ValueError("type exposure needs type_masks; or set type_exposure=0")
            self.exposure = TypeExposure(fused_dim, type_masks)
        if projection or pairwise:
            if answer_vectors is None:
                raise ValueError("projection and pairwise need answer_vectors; or set both to 0")
            dim = answer_vectors.shape[1]
            self.register_buffer("answer_vectors", answer_vectors.detach().float())
            self.project_features = two_layer_head(fused_dim, 2 * fused_dim, dim)
            # Without the NCE nothing would train a projection of the answers.
            self.project_answers = (
                two_layer_head(dim, fused_dim, dim) if projection else nn.Identity()
            )

    def forward(
        self,
        fused: Tensor,
        logits: Tensor,
        scores: Tensor,
        types: Tensor | None = None,
        pairs: Tensor | None = None,
    ) -> Tensor:
        """The total loss.

        Args:
            fused: (B, fused_dim). logits, scores: (B, A), the model's and the soft targets.
            types: (B,) rows of `type_masks`. They are only ever a target, never a mask.
            pairs: (P, 2) row numbers of an original and its mutant.
        """
        logits, losses = self.terms(fused, logits, scores, types, pairs)
        return sum(losses.values(), answer_loss(logits, scores))

    def predict(self, fused: Tensor, logits: Tensor) -> Tensor:
        """The logits to answer from: masked by the predicted type, as in training."""
        return logits if self.exposure is None else self.exposure(fused, logits)[0]

    def terms(
        self,
        fused: Tensor,
        logits: Tensor,
        scores: Tensor,
        types: Tensor | None,
        pairs: Tensor | None,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The masked logits, and each head's weighted loss by name.

        Sums are divided by the batch's rows (or half of them, for pairs) and not by how many have
        a target or a partner, so that a batch's loss is the mean of its parts' on several ranks.
        """
        losses = {}
        if self.exposure is not None:
            if types is None:
                raise ValueError("type exposure needs each row's type")
            logits, type_logits = self.exposure(fused, logits)
            losses["type"] = self.type_exposure * F.cross_entropy(type_logits, types)
        if self.projection or self.pairwise:
            best, gold = scores.max(1)
            gold = gold.masked_fill(best <= 0, NO_TARGET)
            predicted = self.project_features(fused)
            answers = self.project_answers(self.answer_vectors).to(predicted.dtype)
            if self.projection:
                total = nce_loss(predicted, answers, gold, self.temperature, reduction="sum")
                losses["projection"] = self.projection * total / len(gold)
            if self.pairwise:
                pairs = gold.new_empty(0, 2) if pairs is None else pairs
                total = _pairwise_distance(predicted[pairs], answers.detach(), gold[pairs])
                losses["pairwise"] = self.pairwise * total / (len(gold) / 2)
        return logits, losses


def _pairwise_distance(predicted: Tensor, answers: Tensor, gold: Tensor) -> Tensor:
    """The sum over pairs of |cos(gold, gold') - cos(predicted, predicted')|."""
    vectors, predicted = answers[gold.clamp(min=0)].float(), predicted.float()
    wanted = F.cosine_similarity(vectors[:, 0], vectors[:, 1])
    found = F.cosine_similarity(predicted[:, 0], predicted[:, 1])
    return ((wanted - found).abs() * (gold >= 0).all(1)).sum()
