"""Blocks that several models share."""

from typing import Any

import torch
from torch import Tensor, nn


class LSTM(nn.LSTM):
    """Stays in float32 on a CPU. Under autocast torch's own fails on one without bfloat16."""

    def forward(self, inputs: Any, state: Any = None) -> Any:
        if not (inputs.is_cpu and torch.is_autocast_enabled("cpu")):
            return super().forward(inputs, state)
        with torch.autocast("cpu", enabled=False):
            return super().forward(inputs.float(), state and tuple(part.float() for part in state))


class QuestionEncoder(nn.Module):
    """Word embeddings and a GRU. Gives the state at the last real word, whatever the padding."""

    def __init__(self, vocab_size: int, word_dim: int, width: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocab_size, word_dim)
        self.gru = nn.GRU(word_dim, width, batch_first=True)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return last_state(self.gru(self.words(tokens))[0], mask)


class WordsInContext(nn.Module):
    """A bidirectional LSTM, as two one-way ones: they need no packing to ignore the padding."""

    def __init__(self, vocab_size: int, word_dim: int, width: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocab_size, word_dim)
        self.forwards = LSTM(word_dim, width // 2, batch_first=True)
        self.backwards = LSTM(word_dim, width - width // 2, batch_first=True)
        for lstm in (self.forwards, self.backwards):
            open_forget_gate(lstm)

    def forward(self, tokens: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The words in context (B, T, d) and the question (B, d)."""
        words = self.words(tokens)
        ahead, back = self.forwards(words)[0], self.backwards(_reverse(words, mask))[0]
        question = torch.cat([last_state(ahead, mask), last_state(back, mask)], 1)
        return torch.cat([ahead, _reverse(back, mask)], 2), question


@torch.no_grad()
def open_forget_gate(lstm: nn.LSTM) -> None:
    """Starts an LSTM out remembering, so that its last state holds the whole question."""
    lstm.get_parameter("bias_ih_l0").chunk(4)[1].add_(2)


def keeping_scale(layer: nn.Linear | nn.Conv2d) -> nn.Module:
    """The layer with He's initialisation. Under torch's own, a deep path's signal fades away."""
    nn.init.kaiming_normal_(layer.weight)
    return layer


def last_state(states: Tensor, mask: Tensor) -> Tensor:
    """Of states (B, T, d), the one at each row's last real position."""
    return states[torch.arange(len(states), device=states.device), mask.sum(1) - 1]


def _reverse(values: Tensor, mask: Tensor) -> Tensor:
    """Values (B, T, d) with each row's real positions backwards, and its padding still last."""
    places = torch.arange(mask.shape[1], device=mask.device)
    order = (mask.sum(1, keepdim=True) - 1 - places) % len(places)
    return values.gather(1, order.unsqueeze(2).expand_as(values))


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """A softmax over the last axis that gives no weight where the mask is not set."""
    return scores.masked_fill(~mask, -torch.inf).softmax(-1)


def two_layer_head(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """Linear, GELU, LayerNorm, linear: the shape of LXMERT's and MUTANT's heads."""
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.GELU(), nn.LayerNorm(hidden), nn.Linear(hidden, outputs)
    )


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean of values (B, T, d) over the positions where mask (B, T) is set."""
    weights = mask.unsqueeze(2).to(values.dtype)
    return (values * weights).sum(1) / weights.sum(1)
