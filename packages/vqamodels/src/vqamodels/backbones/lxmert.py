"""LXMERT: Tan and Bansal 2019, on transformers' implementation.

The public checkpoint was pretrained on VQA v2's questions and answers, which include nearly all of
VQA-CP's test set. Start from BERT's weights for a result that is free of that leak.
"""

from typing import Any

from torch import Tensor
from transformers import AutoConfig, BertModel, LxmertConfig, LxmertModel

from vqamodels.backbones.base import Backbone, Features, Inputs, Rate, Size
from vqamodels.backbones.layers import masked_mean, two_layer_head
from vqamodels.hub import from_hub, load_pretrained


class Lxmert(Backbone):
    """Language layers, region layers and cross-attention layers. The defaults are the paper's."""

    def __init__(
        self,
        *,
        num_answers: int,
        vocab_size: int,
        feature_dim: int,
        width: Size = 768,
        heads: Size = 12,
        feed_forward: Size = 3072,
        language_layers: Size = 9,
        region_layers: Size = 5,
        cross_layers: Size = 5,
        positions: Size = 512,
        dropout: Rate = 0.1,
    ) -> None:
        super().__init__()
        self.fused_dim = self.question_dim = width
        config = LxmertConfig(
            vocab_size=vocab_size,
            visual_feat_dim=feature_dim,
            hidden_size=width,
            num_attention_heads=heads,
            intermediate_size=feed_forward,
            l_layers=language_layers,
            r_layers=region_layers,
            x_layers=cross_layers,
            max_position_embeddings=positions,
            hidden_dropout_prob=dropout,
            attention_probs_dropout_prob=dropout,
            initializer_range=0.02 * (768 / width) ** 0.5,  # BERT's gain per layer, at any width
        )
        self.lxmert = LxmertModel(config)
        self.classifier = two_layer_head(width, 2 * width, num_answers)

    def forward_features(self, inputs: Inputs) -> Features:
        output = self.lxmert(
            input_ids=inputs.tokens,
            attention_mask=inputs.token_mask,
            visual_feats=inputs.regions,
            visual_pos=inputs.boxes,
            visual_attention_mask=inputs.region_mask,
            output_hidden_states=True,
        )
        config = self.lxmert.config
        words = output.language_hidden_states[config.l_layers - 1]
        regions = output.vision_hidden_states[config.r_layers - 1]
        return Features(output.pooled_output, masked_mean(words, inputs.token_mask), regions)

    def forward_head(self, fused: Tensor) -> Tensor:
        logits: Tensor = self.classifier(fused)
        return logits

    @classmethod
    def pretrained_options(cls, source: str) -> dict[str, Any]:
        config = from_hub(AutoConfig, source)
        if config.model_type == "lxmert":
            layers = {
                "language_layers": config.l_layers,
                "region_layers": config.r_layers,
                "cross_layers": config.x_layers,
            }
        elif config.model_type == "bert":
            layers = {"language_layers": min(9, config.num_hidden_layers)}
        else:
            raise ValueError(f"{source} is a {config.model_type} model, not LXMERT or BERT")
        return layers | {
            "width": config.hidden_size,
            "heads": config.num_attention_heads,
            "feed_forward": config.intermediate_size,
            "positions": config.max_position_embeddings,
        }

    def load_pretrained(self, source: str) -> None:
        """All of an LXMERT encoder, or BERT's embeddings and first layers for the language side."""
        own = self.lxmert.state_dict()
        if from_hub(AutoConfig, source).model_type == "bert":
            bert = load_pretrained(BertModel, source, add_pooling_layer=False).state_dict()
            weights = {name: value for name, value in bert.items() if name in own}
        else:
            weights = load_pretrained(LxmertModel, source).state_dict()
        for name, value in weights.items():
            if name not in own or own[name].shape != value.shape:
                hint = "; it needs the features it was trained on" if "visn_fc" in name else ""
                raise ValueError(f"{name} {tuple(value.shape)} of {source} does not fit{hint}")
        self.lxmert.load_state_dict(weights, strict=False)
