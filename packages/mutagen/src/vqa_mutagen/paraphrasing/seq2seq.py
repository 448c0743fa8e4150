"""Rewrites by a sequence-to-sequence model, from the Hugging Face hub or a folder."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from vqa_mutagen.hub import best_device, from_hub, load_network

PROMPT = "paraphrase: {question}"
_SLOT = "{question}"
_BATCH = 32


def load_model(name: str | os.PathLike[str], dtype: torch.dtype) -> tuple[Any, Any]:
    """The tokenizer, and the network on a GPU if there is one."""
    network = load_network(transformers.AutoModelForSeq2SeqLM, name, dtype=dtype)
    tokenizer = from_hub(transformers.AutoTokenizer, name)
    # Without its files a tokenizer loads all the same, and reads every word as unknown.
    if tokenizer.unk_token_id in tokenizer("is")["input_ids"]:
        raise ValueError(f"{name} has no tokenizer files, or they are not for English")
    return tokenizer, network.to(best_device())


def has_bfloat16() -> bool:
    """Whether the device computes in bfloat16 natively. T5 overflows in float16."""
    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())  # older releases have no public form


class Seq2Seq:
    """A rewriter that offers a model's `beams` likeliest outputs, the best first.

    Args:
        model: a name on the hub, or a folder.
        prompt: the model's input, with "{question}" where the question goes.
    """

    def __init__(self, model: str | os.PathLike[str], prompt: str = PROMPT, beams: int = 4) -> None:
        if _SLOT not in prompt:
            raise ValueError(f"the prompt must hold {_SLOT}, as in {PROMPT!r}")
        if beams < 1:
            raise ValueError(f"beams must be at least 1, not {beams}")
        self.model, self.prompt, self.beams = os.fspath(model), prompt, beams
        dtype = torch.bfloat16 if has_bfloat16() else torch.float32
        self._tokenizer, self._network = load_model(self.model, dtype)
        # A run must not be resumed with weights that were trained again in the same folder.
        self._version = sorted(file.stat().st_mtime_ns for file in Path(model).glob("*"))

    def __repr__(self) -> str:
        return f"Seq2Seq({self.model!r}, {self.prompt!r}, {self.beams}, {self._version})"

    def __str__(self) -> str:
        return Path(self.model).resolve().name if self._version else self.model

    def __call__(self, questions: Sequence[str]) -> list[list[str]]:
        # Questions of one length need no padding, and their outputs end at about the same step.
        ordered = sorted(set(questions), key=lambda question: (len(question), question))
        offers: dict[str, list[str]] = {}
        for start in range(0, len(ordered), _BATCH):
            batch = ordered[start : start + _BATCH]
            outputs = self._generate(batch)
            for i, question in enumerate(batch):
                offers[question] = outputs[i * self.beams : (i + 1) * self.beams]
        return [offers[question] for question in questions]

    def _generate(self, questions: list[str]) -> list[str]:
        prompts = [self.prompt.replace(_SLOT, question) for question in questions]
        inputs = self._tokenizer(prompts, padding=True, return_tensors="pt")
        longest = max(map(len, self._tokenizer(questions)["input_ids"]))
        device = self._network.device
        outputs = self._network.generate(
            inputs["input_ids"].to(device),
            attention_mask=inputs["attention_mask"].to(device),
            do_sample=False,
            num_beams=self.beams,
            num_return_sequences=self.beams,
            # A summariser's own settings would ask for a paragraph.
            min_length=0,
            max_length=longest * 3 // 2 + 8,
        )
        texts: list[str] = self._tokenizer.batch_decode(outputs, skip_special_tokens=True)
        return texts
