"""MAC: Hudson and Manning 2018, "Compositional Attention Networks for Machine Reasoning"."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqamodels.backbones.base import Backbone, Features, Inputs, Rate, Size, as_grid
from vqamodels.backbones.layers import (
    WordsInContext,
    keeping_scale,
    masked_softmax,
)


class _Stem(nn.Module):
    """Convolutions with ELU, which make the knowledge base. Each region is also told its box."""

    def __init__(self, feature_dim: int, width: int, layers: int, kernel: int) -> None:
        super().__init__()
        self.on_grid = kernel > 1
        self.layers = nn.Sequential()
        for inputs in [feature_dim] + [width] * (layers - 1):
            layer = (
                nn.Conv2d(inputs, width, 3, padding=1) if self.on_grid else nn.Linear(inputs, width)
            )
            self.layers.extend([keeping_scale(layer), nn.ELU()])
        self.place = nn.Linear(4, width, bias=False)
        nn.init.zeros_(self.place.weight)

    def forward(self, inputs: Inputs) -> Tensor:
        if self.on_grid:
            cells = self.layers(as_grid(inputs)).flatten(2).mT
        else:
            cells = self.layers(inputs.regions)
        knowledge: Tensor = cells + self.place(2 * inputs.boxes - 1)
        return knowledge


class _Knowledge:
    """Each image's regions (U, R, d), with its questions side by side so that none is copied."""

    def __init__(self, regions: Tensor, inputs: Inputs) -> None:
        images = inputs.images
        if images is None:
            images = torch.arange(len(regions), device=regions.device)
        earlier = (images.unsqueeze(1) == images).tril(-1).sum(1)
        self._most = int(earlier.max()) + 1
        self._places = images * self._most + earlier
        self._regions, self.mask = regions, inputs.region_mask[images]

    def scores(self, queries: Tensor) -> Tensor:
        """Dot products (B, R) of each query (B, d) with its image's regions."""
        return self._times(queries, self._regions.mT)

    def pool(self, weights: Tensor) -> Tensor:
        """Weighted sums (B, d) of the regions."""
        return self._times(weights, self._regions)

    def _times(self, rows: Tensor, matrices: Tensor) -> Tensor:
        table = rows.new_zeros(len(matrices) * self._most, rows.shape[1])
        table = table.index_copy(0, self._places, rows).view(len(matrices), self._most, -1)
        return (table @ matrices).flatten(0, 1).index_select(0, self._places)


class ControlUnit(nn.Module):
    """Chooses the words that a step acts on: c = Σ softmax(w · (W[c', q_step] ⊙ word)) word."""

    def __init__(self, width: int, steps: int) -> None:
        super().__init__()
        self.questions = nn.ModuleList(nn.Linear(width, width) for _ in range(steps))
        self.query = nn.Linear(2 * width, width)
        self.score = nn.Parameter(torch.ones(width))

    def forward(
        self, step: int, control: Tensor, question: Tensor, words: Tensor, mask: Tensor
    ) -> Tensor:
        query = self.query(torch.cat([control, self.questions[step](question)], 1))
        weights = masked_softmax((self.score * query).unsqueeze(1) @ words.mT, mask.unsqueeze(1))
        return (weights @ words).squeeze(1)


class ReadUnit(nn.Module):
    """Retrieves from the knowledge base: region k scores w · (c ⊙ W[Wₘm ⊙ Wₖk, k]).

    That is linear in k. So the matrices are applied, transposed, to the control, and a region
    costs one dot product. A bias would add the same to every region, which the softmax ignores.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.memory = nn.Linear(width, width)
        self.knowledge = nn.Linear(width, width, bias=False)
        self.interaction = nn.Linear(2 * width, width, bias=False)
        self.score = nn.Parameter(torch.full((width,), 3 / width**0.5))

    def forward(
        self, control: Tensor, memory: Tensor, knowledge: _Knowledge
    ) -> tuple[Tensor, Tensor]:
        """What was read (B, d), and the attention (B, R)."""
        control = self.score * F.layer_norm(control, control.shape[1:])
        related, direct = (control @ self.interaction.weight).chunk(2, 1)
        related = related * self.memory(memory)
        query = related @ self.knowledge.weight + direct
        attention = masked_softmax(knowledge.scores(query), knowledge.mask)
        return knowledge.pool(attention), attention


class WriteUnit(nn.Module):
    """The next memory: m = W[read, m']."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.merge = keeping_scale(nn.Linear(2 * width, width))

    def forward(self, read: Tensor, memory: Tensor) -> Tensor:
        merged: Tensor = self.merge(torch.cat([read, memory], 1))
        return merged


class Mac(Backbone):
    """A recurrent cell that attends to some words, then to some regions, and remembers the result.

    A `stem_kernel` of 3 needs a grid; 1 also takes a detector's regions.
    """

    shares_images = True

    def __init__(
        self,
        *,
        num_answers: int,
        vocab_size: int,
        feature_dim: int,
        width: Size = 512,
        word_dim: Size = 300,
        steps: Size = 12,
        stem_layers: Size = 2,
        stem_kernel: Literal[1, 3] = 3,
        head_width: Size = 512,
        dropout: Rate = 0.15,
    ) -> None:
        super().__init__()
        self.fused_dim, self.question_dim = head_width, width
        self.steps, self.dropout = steps, dropout
        self.question = WordsInContext(vocab_size, word_dim, width)
        self.stem = _Stem(feature_dim, width, stem_layers, stem_kernel)
        self.control = ControlUnit(width, steps)
        self.read = ReadUnit(width)
        self.write = WriteUnit(width)
        self.first_memory = nn.Parameter(torch.zeros(width))
        self.output = keeping_scale(nn.Linear(2 * width, head_width))
        self.classifier = nn.Sequential(nn.Dropout(dropout), nn.Linear(head_width, num_answers))

    def forward_features(self, inputs: Inputs) -> Features:
        words, question = self.question(inputs.tokens, inputs.token_mask)
        question = F.layer_norm(question, question.shape[1:])
        visual = self.stem(inputs)
        knowledge = _Knowledge(F.dropout(visual, self.dropout, self.training), inputs)
        control, memory = question, self.first_memory.expand_as(question)
        kept = F.dropout(torch.ones_like(memory), self.dropout, self.training)  # for every step
        attention = []
        for step in range(self.steps):
            control = self.control(step, control, question, words, inputs.token_mask)
            read, weights = self.read(control, memory * kept, knowledge)
            memory = self.write(read, memory)
            attention.append(weights)
        fused = self.output(torch.cat([memory, question], 1)).relu()
        return Features(fused, question, visual, attention=torch.stack(attention, 1))

    def forward_head(self, fused: Tensor) -> Tensor:
        logits: Tensor = self.classifier(fused)
        return logits
