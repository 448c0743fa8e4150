"""Answering with a transformers model: a VQA classifier, BLIP, or an image-text-to-text model."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from PIL import Image

from vqamodels.devices import default_device
from vqamodels.hub import from_hub, load_pretrained

_MAX_NEW_TOKENS = 32


class PretrainedModel:
    """Answers greedily. `prompt` is a template in which `{question}` is replaced."""

    def __init__(self, source: str, prompt: str | None = None) -> None:
        if prompt is not None and "{question}" not in prompt:
            raise ValueError("the prompt must contain {question}")
        config = from_hub(transformers.AutoConfig, source)
        loader: Any
        if type(config) in transformers.MODEL_FOR_VISUAL_QUESTION_ANSWERING_MAPPING:
            loader = transformers.AutoModelForVisualQuestionAnswering
        elif type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            loader = transformers.AutoModelForImageTextToText
        else:
            raise ValueError(
                f"{source} is a {config.model_type} model, which is neither a visual question "
                "answering nor an image-text-to-text model"
            )
        device = default_device()
        dtype = torch.float32 if device.type == "cpu" else "auto"
        self._model = load_pretrained(loader, source, dtype=dtype).to(device)
        self._processor = from_hub(transformers.AutoProcessor, source)
        self._chat = bool(getattr(self._processor, "chat_template", None))
        if self._chat:
            default = "{question}\nAnswer the question using a single word or phrase."
        elif config.model_type == "blip-2":
            default = "Question: {question} Answer:"
        else:
            default = "{question}"
        self._prompt = prompt or default

    def answer_all(self, image: Image.Image, questions: Sequence[str]) -> list[str]:
        # One at a time: models disagree on padding, and an answer must not depend on its batch.
        return [self._answer(image, question) for question in questions]

    @torch.inference_mode()
    def _answer(self, image: Image.Image, question: str) -> str:
        model, processor = self._model, self._processor
        text = self._prompt.replace("{question}", question)
        if self._chat:
            content = [{"type": "image", "image": image}, {"type": "text", "text": text}]
            inputs = processor.apply_chat_template(
                [{"role": "user", "content": content}],
                add_generation_prompt=True,
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
            )
        else:
            inputs = processor(images=image, text=text, return_tensors="pt")
        inputs = inputs.to(model.device, dtype=model.dtype)
        if not hasattr(model, "generate"):
            return str(model.config.id2label[int(model(**inputs).logits.argmax())])
        asked = inputs["input_ids"][0]
        written = model.generate(**inputs, max_new_tokens=_MAX_NEW_TOKENS, do_sample=False)[0]
        if torch.equal(written[: len(asked)], asked):  # decoder-only models repeat the prompt
            written = written[len(asked) :]
        return str(processor.decode(written, skip_special_tokens=True)).strip()
