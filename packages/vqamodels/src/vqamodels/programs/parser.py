"""From a question's words to a program: a sequence-to-sequence model with attention."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vqamodels.backbones.layers import LSTM, WordsInContext, masked_softmax
from vqamodels.programs.vocabulary import ANSWER, MAX_STEPS, ProgramVocabulary, Token

_UNKNOWN = 1  # [UNK] in `word_tokenizer`, and a token that no text gives in BERT's


class Parsed(NamedTuple):
    programs: Tensor  # (B, L), padded with -1
    question: Tensor  # (B, width)
    losses: dict[str, Tensor]


def _fewest_steps(tokens: list[Token], kind: str, making: frozenset[str] = frozenset()) -> float:
    """The length of the shortest program for a kind of value; infinite if there is none."""
    needs = {token.signature.inputs for token in tokens if token.fits(kind) and kind not in making}
    lengths = (1 + sum(_fewest_steps(tokens, k, making | {kind}) for k in need) for need in needs)
    return min(lengths, default=math.inf)


def _garble(tokens: Tensor, mask: Tensor, rate: float) -> tuple[Tensor, Tensor]:
    """Makes words unknown, and slips unknown words in between, each at `rate`.

    With the first alone, the parser would learn that every unknown word hides a filter.
    """
    lost, added = torch.rand(2, *tokens.shape, device=tokens.device) < rate
    lost[:, 0] = False  # [CLS]
    added &= mask
    places = torch.arange(tokens.shape[1], device=tokens.device) + added.cumsum(1) - added.long()
    garbled = tokens.new_full((len(tokens), 2 * tokens.shape[1]), _UNKNOWN)
    garbled.scatter_(1, places, tokens.masked_fill(lost, _UNKNOWN))
    lengths = (mask.sum(1) + added.sum(1)).unsqueeze(1)
    longest = int(lengths.max())
    return garbled[:, :longest], torch.arange(longest, device=tokens.device) < lengths


class Parser(nn.Module):
    """Learns from the programs that come with a batch, and writes those that are missing."""

    def __init__(
        self,
        vocabulary: ProgramVocabulary,
        vocab_size: int,
        word_dim: int,
        width: int,
        word_dropout: float,
    ) -> None:
        super().__init__()
        self.vocabulary, self.word_dropout = vocabulary, word_dropout
        tokens = vocabulary.tokens
        self.encoder = WordsInContext(vocab_size, word_dim, width)
        self.previous = nn.Embedding(len(tokens) + 1, width)  # row 0 stands before the first
        self.decoder = LSTM(width, width, batch_first=True)
        self.output = nn.Sequential(
            nn.Linear(2 * width, width), nn.Tanh(), nn.Linear(width, len(tokens))
        )
        kinds = {ANSWER, *(kind for token in tokens for kind in token.signature.inputs)}
        self._fewest = {kind: _fewest_steps(tokens, kind) for kind in kinds}
        if self._fewest[ANSWER] > MAX_STEPS:
            raise ValueError("no program that gives an answer can be made of these functions")
        lengths = torch.tensor(
            [1.0 + sum(self._fewest[kind] for kind in token.signature.inputs) for token in tokens]
        )
        # For each kind of value, how many steps it takes at least if it starts with each token.
        self._lengths = {
            kind: lengths.where(torch.tensor([token.fits(kind) for token in tokens]), math.inf)
            for kind in kinds
        }

    def forward(self, tokens: Tensor, mask: Tensor, given: Tensor | None = None) -> Parsed:
        """`given` (B, L) holds the known programs, and rows of -1 where there are none."""
        if given is None:
            words, question = self.encoder(tokens, mask)
            return Parsed(self._write(words, mask, question), question, {})
        programs = F.pad(given, (0, MAX_STEPS - given.shape[1]), value=-1)
        targets = programs[:, : max(1, int((given >= 0).any(0).sum()))].clone()
        if (missing := targets[:, 0] < 0).any():
            with torch.no_grad():
                programs[missing] = self(tokens[missing], mask[missing]).programs
        if self.training:
            tokens, mask = _garble(tokens, mask, self.word_dropout)
        words, question = self.encoder(tokens, mask)
        previous = F.pad(targets[:, :-1] + 1, (1, 0))
        logits, _ = self._next(previous, (question[None], question[None]), words, mask)
        loss = F.cross_entropy(logits.float().mT, targets, ignore_index=-1, reduction="sum")
        return Parsed(programs, question, {"parser": loss / (~missing).sum().clamp(min=1)})

    def _next(
        self, previous: Tensor, state: tuple[Tensor, Tensor], words: Tensor, mask: Tensor
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Logits (B, L, tokens) of the token after each of `previous`, and the decoder's state."""
        queries, state = self.decoder(self.previous(previous), state)
        attended = masked_softmax(queries @ words.mT, mask.unsqueeze(1)) @ words
        return self.output(torch.cat([queries, attended], 2)), state

    @torch.no_grad()
    def _write(self, words: Tensor, mask: Tensor, question: Tensor) -> Tensor:
        """Takes the likeliest token that is of the kind needed and leaves room to finish."""
        programs = torch.full((len(words), MAX_STEPS), -1)
        needed = {row: [ANSWER] for row in range(len(words))}
        previous, state = torch.zeros_like(programs[:, :1]), (question[None], question[None])
        for place in range(MAX_STEPS):
            if not (rows := list(needed)):
                break
            logits, state = self._next(previous.to(words.device), state, words, mask)
            lengths = torch.stack([self._lengths[kinds.pop()] for kinds in needed.values()])
            owed = torch.tensor([sum(map(self._fewest.__getitem__, k)) for k in needed.values()])
            allowed = place + lengths + owed.unsqueeze(1) <= MAX_STEPS
            chosen = logits.cpu()[rows, 0].masked_fill(~allowed, -math.inf).argmax(1)
            programs[rows, place] = chosen
            previous = programs[:, place, None] + 1
            for row, number in zip(rows, chosen.tolist(), strict=True):
                needed[row] += self.vocabulary.tokens[number].signature.inputs[::-1]
            needed = {row: kinds for row, kinds in needed.items() if kinds}
        return programs.to(words.device)
