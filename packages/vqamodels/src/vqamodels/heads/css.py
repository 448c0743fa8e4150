"""CSS (Chen et al. 2020): counterfactual samples, made from the model's own gradients."""

import torch
from torch import Tensor, nn

from vqamodels.backbones.base import Backbone, Inputs
from vqamodels.heads.term import Batch

_SHARPNESS = 10.0
_CRITICAL_SHARE = 0.65
_TOP_ANSWERS = 5


class Counterfactuals(nn.Module):
    """Hides each row's critical word or its critical regions, with equal chance.

    The new target is the old one, less the answers that the critical part alone suggests.
    All regions are candidates, where the original narrows them to nine by precomputed hints.

    Args:
        prefix_lengths: (question types,) words of each type's prefix, which are never masked.
        special_tokens: ids that are not words.
    """

    prefix_lengths: Tensor
    special_tokens: Tensor

    def __init__(self, prefix_lengths: Tensor, special_tokens: Tensor, mask_token: int) -> None:
        super().__init__()
        self.register_buffer("prefix_lengths", prefix_lengths)
        self.register_buffer("special_tokens", special_tokens)
        self.mask_token = mask_token

    def forward(self, model: Backbone, batch: Batch) -> Batch:
        inputs = batch.inputs.by_question()
        word_importance, region_importance = _importance(model, inputs, batch.scores)
        on_question = torch.rand(len(batch.scores), 1, device=batch.scores.device) < 0.5

        words = inputs.token_mask & ~torch.isin(inputs.tokens, self.special_tokens)
        words &= words.cumsum(1) > self.prefix_lengths[batch.question_types, None]
        on_question &= words.any(1, keepdim=True)
        top_word = word_importance.masked_fill(~words, -torch.inf).argmax(1, keepdim=True)
        critical_word = torch.zeros_like(words).scatter(1, top_word, on_question)
        critical_regions = _critical_regions(region_importance, inputs.region_mask) & ~on_question

        critical_part = self._hide(
            inputs, words & ~critical_word & on_question, ~critical_regions & ~on_question
        )
        training = model.training
        with torch.no_grad():
            suggested = model.eval()(critical_part)
        model.train(training)
        top = suggested.topk(min(_TOP_ANSWERS, suggested.shape[1])).indices
        return batch._replace(
            inputs=self._hide(inputs, critical_word, critical_regions),
            scores=batch.scores.scatter(1, top, 0.0),
            pairs=batch.pairs[:0],
            target=None,
        )

    def _hide(self, inputs: Inputs, words: Tensor, regions: Tensor) -> Inputs:
        visible = inputs.region_mask & ~regions
        return inputs._replace(
            tokens=inputs.tokens.masked_fill(words, self.mask_token),
            regions=inputs.regions * visible.unsqueeze(2),
            # Attention needs somewhere to go, if only to regions of zeros.
            region_mask=torch.where(visible.any(1, keepdim=True), visible, inputs.region_mask),
        )


def _importance(model: Backbone, inputs: Inputs, scores: Tensor) -> tuple[Tensor, Tensor]:
    """The gradient of the gold answers' logits by each word and region, summed over its width."""
    embedded: list[Tensor] = []

    def keep(_module: nn.Module, _arguments: object, output: Tensor) -> Tensor:
        embedded.append(output.detach().requires_grad_())
        return embedded[0]

    regions = inputs.regions.detach().requires_grad_()
    with model.word_embeddings().register_forward_hook(keep):
        gold = (model(inputs._replace(regions=regions)) * (scores > 0)).sum()
    by_word, by_region = torch.autograd.grad(gold, [embedded[0], regions], materialize_grads=True)
    return by_word.sum(2), by_region.sum(2)


def _critical_regions(importance: Tensor, mask: Tensor) -> Tensor:
    shares = (_SHARPNESS * importance.float()).masked_fill(~mask, -torch.inf).softmax(1)
    shares, order = shares.sort(1, descending=True)
    leading = shares.cumsum(1) <= _CRITICAL_SHARE
    leading[:, 0] = True
    return torch.zeros_like(mask).scatter(1, order, leading)
