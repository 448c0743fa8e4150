"""What a trained TbD or NSCL makes of a question."""

from collections.abc import Sequence
from typing import Any

import torch

from vqamodels.prediction.trained import TrainedModel
from vqamodels.programs.parser import Parser
from vqamodels.text import PADDING, encode_questions

_BATCH_SIZE = 512


@torch.no_grad()
def parse_questions(model: TrainedModel, questions: Sequence[str]) -> list[list[dict[str, Any]]]:
    """The program, in CLEVR's schema, that the model runs for each question."""
    parser = next((part for part in model.backbone.modules() if isinstance(part, Parser)), None)
    if parser is None:
        raise ValueError(f"{model.description.model} runs no programs; tbd and nscl do")
    programs = []
    for start in range(0, len(questions), _BATCH_SIZE):
        table = encode_questions(model.tokenizer, questions[start : start + _BATCH_SIZE])
        tokens = torch.from_numpy(table).to(next(parser.parameters()).device, torch.int64)
        programs += parser(tokens.clamp(min=0), tokens != PADDING).programs.tolist()
    return [parser.vocabulary.decode(program) for program in programs]
