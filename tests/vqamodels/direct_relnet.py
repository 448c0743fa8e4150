"""RelNet as its paper writes it: every pair is concatenated with the question, then passes g."""

import copy

import torch
from torch import nn

from vqamodels.backbones.relnet import RelNet


class DirectRelNet(RelNet):
    def relate(self, objects, question, mask):
        batch, n, _ = objects.shape
        parts = objects[:, :, None], objects[:, None], question[:, None, None]
        pairs = torch.cat([part.expand(batch, n, n, -1) for part in parts], 3).flatten(0, 2)
        weights = [layer.weight for layer in (self.first_object, self.second_object, self.asked)]
        hidden = nn.functional.linear(pairs, torch.cat(weights, 1), self.asked.bias).relu_()
        for layer in self.pair_layers:
            hidden = layer(hidden).relu_()
        hidden = hidden.view(batch, n, n, -1)
        if not mask.all():
            hidden = hidden * (mask[:, :, None] & mask[:, None]).unsqueeze(3)
        return hidden.sum((1, 2))


def direct_relnet(model):
    """A copy of a RelNet, with or without a stem, that computes the direct way."""
    model = copy.deepcopy(model)
    for module in model.modules():
        if isinstance(module, RelNet):
            module.__class__ = DirectRelNet
    return model
