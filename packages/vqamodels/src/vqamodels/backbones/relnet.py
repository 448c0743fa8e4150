"""RelNet: Santoro et al. 2017, "A simple neural network module for relational reasoning"."""

import torch
from torch import Tensor, nn

from vqamodels.backbones.base import Backbone, Features, Inputs, Rate, Size
from vqamodels.backbones.layers import LSTM, keeping_scale, last_state, open_forget_gate
from vqamodels.backbones.pairs import sum_over_pairs


class RelNet(Backbone):
    """f(Σᵢⱼ g(oᵢ, oⱼ, q) / n), where an object is a region with the centre of its box.

    The first layer of g is factored, W[oᵢ, oⱼ, q] = W₁oᵢ + W₂oⱼ + W₃q, so it costs n products.
    """

    def __init__(
        self,
        *,
        num_answers: int,
        vocab_size: int,
        feature_dim: int,
        width: Size = 256,
        pair_layers: Size = 4,
        word_dim: Size = 32,
        question_width: Size = 128,
        head_width: Size = 256,
        dropout: Rate = 0.5,
    ) -> None:
        super().__init__()
        self.fused_dim, self.question_dim = head_width, question_width
        self.words = nn.Embedding(vocab_size, word_dim)
        self.lstm = LSTM(word_dim, question_width, batch_first=True)
        open_forget_gate(self.lstm)
        self.first_object = nn.Linear(feature_dim + 2, width, bias=False)
        self.second_object = nn.Linear(feature_dim + 2, width, bias=False)
        self.asked = nn.Linear(question_width, width)
        self.pair_layers = nn.ModuleList(
            keeping_scale(nn.Linear(width, width)) for _ in range(pair_layers - 1)
        )
        self.f = nn.Sequential(
            nn.Linear(width, head_width), nn.ReLU(), nn.Linear(head_width, head_width), nn.ReLU()
        )
        self.classifier = nn.Sequential(nn.Dropout(dropout), nn.Linear(head_width, num_answers))

    def forward_features(self, inputs: Inputs) -> Features:
        question = last_state(self.lstm(self.words(inputs.tokens))[0], inputs.token_mask)
        centres = inputs.boxes[..., :2] + inputs.boxes[..., 2:] - 1  # in [-1, 1]
        objects = torch.cat([inputs.regions, centres], 2)
        relations = self.relate(objects, question, inputs.region_mask)
        fused = self.f(relations / inputs.region_mask.sum(1, keepdim=True))
        return Features(fused, question, inputs.regions)

    def relate(self, objects: Tensor, question: Tensor, mask: Tensor) -> Tensor:
        """The sum of g over the ordered pairs of real objects: (B, width)."""
        first = self.first_object(objects) + self.asked(question).unsqueeze(1)
        return sum_over_pairs(first, self.second_object(objects), mask, self.pair_layers)

    def forward_head(self, fused: Tensor) -> Tensor:
        logits: Tensor = self.classifier(fused)
        return logits
