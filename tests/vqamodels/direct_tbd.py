"""TbD in its direct form: the modules run for one question at a time."""

import copy

import torch
from torch.nn.utils.rnn import pad_sequence

from vqamodels import Features
from vqamodels.backbones.base import as_grid
from vqamodels.backbones.tbd import Tbd, density


class DirectTbd(Tbd):
    def forward_features(self, inputs):
        parsed = self.parser(inputs.tokens, inputs.token_mask, inputs.programs)
        grid = self.stem(as_grid(inputs.by_question()))
        encodings, attention = [], []
        for program, features in zip(parsed.programs.tolist(), grid.split(1), strict=True):
            maps = []
            encodings.append(self._evaluate(iter(program), features, maps))
            attention.append(torch.cat(maps or [torch.ones_like(features[:, :1])]).flatten(1))
        attention = pad_sequence(attention, batch_first=True)
        losses = parsed.losses | {"sparsity": self.sparsity * density(attention)}
        fused = self.fuse(torch.cat(encodings))
        return Features(fused, parsed.question, None, attention, losses=losses)

    def _evaluate(self, program, features, maps):
        number = next(program)
        token = self.vocabulary.tokens[number]
        inputs = [self._evaluate(program, features, maps) for _ in token.signature.inputs]
        output = self.functions[number](features, *inputs)
        if inputs and token.signature.output == "set":
            maps.append(output)
        return output


def direct_tbd(model):
    """A copy of a TbD, with or without a pixel stem, in the direct form."""
    direct = copy.deepcopy(model)
    next(part for part in direct.modules() if isinstance(part, Tbd)).__class__ = DirectTbd
    return direct
