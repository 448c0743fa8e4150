"""UpDn: Anderson et al. 2018, "Bottom-Up and Top-Down Attention for Image Captioning and VQA"."""

import torch.nn.functional as F
from torch import Tensor, nn

from vqamodels.backbones.base import Backbone, Features, Inputs, Rate, Size
from vqamodels.backbones.layers import QuestionEncoder, masked_softmax


class _NormedLinear(nn.Linear):
    """Weight normalisation with one gain for the whole layer."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.gain = nn.Parameter(self.weight.detach().norm())

    def forward(self, values: Tensor) -> Tensor:
        return F.linear(values, self.weight * (self.gain / self.weight.norm()), self.bias)


class UpDn(Backbone):
    """The question attends over the regions, and the two sides are fused by a product.

    `dropout` is the classifier's rate; the attention's is 0.4 of it (0.5 and 0.2 in the paper).
    """

    def __init__(
        self,
        *,
        num_answers: int,
        vocab_size: int,
        feature_dim: int,
        width: Size = 1024,
        word_dim: Size = 300,
        dropout: Rate = 0.5,
    ) -> None:
        super().__init__()
        self.fused_dim = self.question_dim = width
        self.question = QuestionEncoder(vocab_size, word_dim, width)
        self.region_key = _NormedLinear(feature_dim, width)
        self.question_key = _NormedLinear(width, width)
        self.attention = nn.Sequential(nn.Dropout(0.4 * dropout), _NormedLinear(width, 1))
        self.region_value = _NormedLinear(feature_dim, width)
        self.question_value = _NormedLinear(width, width)
        self.classifier = nn.Sequential(
            _NormedLinear(width, 2 * width),
            nn.ReLU(),
            nn.Dropout(dropout),
            _NormedLinear(2 * width, num_answers),
        )

    def forward_features(self, inputs: Inputs) -> Features:
        question = self.question(inputs.tokens, inputs.token_mask)
        keys = self.region_key(inputs.regions).relu()
        scores = self.attention(keys * self.question_key(question).relu().unsqueeze(1))
        attention = masked_softmax(scores.mT, inputs.region_mask.unsqueeze(1))
        attended = (attention @ inputs.regions).squeeze(1)
        fused = self.region_value(attended).relu() * self.question_value(question).relu()
        return Features(fused, question, keys, attention)

    def forward_head(self, fused: Tensor) -> Tensor:
        logits: Tensor = self.classifier(fused)
        return logits
