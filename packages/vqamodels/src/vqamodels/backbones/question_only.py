"""The blind baseline: what the language prior alone can score."""

from torch import Tensor

from vqamodels.backbones.base import Backbone, Features, Inputs, Size
from vqamodels.backbones.layers import QuestionEncoder, two_layer_head


class QuestionOnly(Backbone):
    """UpDn's question encoder and a classifier. It never looks at the image."""

    def __init__(
        self,
        *,
        num_answers: int,
        vocab_size: int,
        feature_dim: int,
        width: Size = 1024,
        word_dim: Size = 300,
    ) -> None:
        super().__init__()
        self.fused_dim = self.question_dim = width
        self.question = QuestionEncoder(vocab_size, word_dim, width)
        self.classifier = two_layer_head(width, 2 * width, num_answers)

    def forward_features(self, inputs: Inputs) -> Features:
        question = self.question(inputs.tokens, inputs.token_mask)
        return Features(question, question, None)

    def forward_head(self, fused: Tensor) -> Tensor:
        logits: Tensor = self.classifier(fused)
        return logits
