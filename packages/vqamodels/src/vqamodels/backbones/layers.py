"""Blocks that several models share."""

import torch
from torch import Tensor, nn


class QuestionEncoder(nn.Module):
    """Word embeddings and a GRU. Gives the state at the last real word, whatever the padding."""

    def __init__(self, vocab_size: int, word_dim: int, width: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocab_size, word_dim)
        self.gru = nn.GRU(word_dim, width, batch_first=True)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        states: Tensor = self.gru(self.words(tokens))[0]
        return states[torch.arange(len(states), device=states.device), mask.sum(1) - 1]


def two_layer_head(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """Linear, GELU, LayerNorm, linear: the shape of LXMERT's and MUTANT's heads."""
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.GELU(), nn.LayerNorm(hidden), nn.Linear(hidden, outputs)
    )


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean of values (B, T, d) over the positions where mask (B, T) is set."""
    weights = mask.unsqueeze(2).to(values.dtype)
    return (values * weights).sum(1) / weights.sum(1)
