"""A user's backbone, as docs/models.md describes one."""

from torch import nn

from vqamodels import Backbone, Features


class BagOfWords(Backbone):
    def __init__(self, *, num_answers, vocab_size, feature_dim, width: int = 16):
        super().__init__()
        self.fused_dim = self.question_dim = width
        self.words = nn.Embedding(vocab_size, width)
        self.regions = nn.Linear(feature_dim, width)
        self.classifier = nn.Linear(width, num_answers)

    def forward_features(self, inputs):
        question = (self.words(inputs.tokens) * inputs.token_mask[..., None]).sum(1)
        visual = self.regions(inputs.regions) * inputs.region_mask[..., None]
        return Features(question * visual.sum(1), question, visual)

    def forward_head(self, fused):
        return self.classifier(fused)
