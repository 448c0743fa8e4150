"""Baselines that fight the language prior with a blind model. None of them acts at test time."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqamodels.backbones.base import Features
from vqamodels.heads.mutant import answer_loss
from vqamodels.heads.term import Batch, Term


def _blind_classifier(question_dim: int, num_answers: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(question_dim, question_dim),
        nn.ReLU(),
        nn.Linear(question_dim, question_dim),
        nn.ReLU(),
        nn.Linear(question_dim, num_answers),
    )


def _softmax_loss(logits: Tensor, scores: Tensor) -> Tensor:
    return F.cross_entropy(logits.float(), F.normalize(scores, p=1, dim=1))


def _entropy(logits: Tensor) -> Tensor:
    log_p = logits.float().log_softmax(1)
    return -(log_p.exp() * log_p).sum(1).mean()


class LearnedMixin(Term):
    """LMH (Clark et al. 2019): the model learns only what a gated prior does not explain.

    `priors` (question types, A) is each answer's mean training score.
    """

    priors: Tensor

    def __init__(self, fused_dim: int, priors: Tensor, entropy: float) -> None:
        super().__init__()
        self.register_buffer("priors", priors)
        self.gate = nn.Linear(fused_dim, 1)
        self.smoothing = nn.Parameter(torch.tensor(-1.0))
        self.entropy = entropy

    def forward(self, batch: Batch, features: Features, logits: Tensor) -> dict[str, Tensor]:
        smoothing = self.smoothing.sigmoid()
        odds = (self.priors + smoothing).log() - (1 - self.priors + smoothing).log()
        bias = F.softplus(self.gate(features.fused).float()) * odds[batch.question_types]
        entropy = F.softplus(bias) - bias * bias.sigmoid()
        return {
            "answer": answer_loss(logits + bias, batch.scores),
            "lmh_entropy": self.entropy * entropy.mean(),
        }


class Rubi(Term):
    """RUBi (Cadene et al. 2019): a blind branch rescales the logits, so easy samples teach less."""

    def __init__(self, question_dim: int, num_answers: int) -> None:
        super().__init__()
        self.blind = _blind_classifier(question_dim, num_answers)
        self.blind_output = nn.Linear(num_answers, num_answers)

    def forward(self, batch: Batch, features: Features, logits: Tensor) -> dict[str, Tensor]:
        blind = self.blind(features.question.detach())
        return {
            "answer": _softmax_loss(logits * blind.sigmoid(), batch.scores),
            "rubi_question": _softmax_loss(self.blind_output(blind), batch.scores),
        }


class AdversarialRegularizer(Term):
    """AReg (Ramakrishnan et al. 2018): the question's encoding must not give the answer away.

    A blind classifier sits behind a gradient reversal of strength `reversal`, and `entropy`
    rewards the model for being surer than it. Both ramp up over the first half of training.
    """

    def __init__(
        self, question_dim: int, num_answers: int, reversal: float, entropy: float
    ) -> None:
        super().__init__()
        self.blind = _blind_classifier(question_dim, num_answers)
        self.reversal, self.entropy = reversal, entropy

    def forward(self, batch: Batch, features: Features, logits: Tensor) -> dict[str, Tensor]:
        ramp = min(1.0, 2 * batch.progress)
        question, constant = features.question, features.question.detach()
        blind = self.blind(constant - ramp * self.reversal * (question - constant))
        return {
            "areg_question": _softmax_loss(blind, batch.scores),
            "areg_entropy": ramp * self.entropy * (_entropy(logits) - _entropy(blind.detach())),
        }
