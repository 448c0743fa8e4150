"""Results files, from any model."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

import vqadata
from vqadata import Sample
from vqadata.files import PathLike
from vqadata.results import SERVERS
from vqadata.sample import by_id
from vqamodels.encoding import EncodedSamples
from vqamodels.features.extract import image_file
from vqamodels.features.extractors import open_image
from vqamodels.features.store import FeatureStore
from vqamodels.plugins import import_callable, names_code
from vqamodels.prediction.identity import describe_function, job_signature
from vqamodels.prediction.journal import Journal, open_journal
from vqamodels.prediction.trained import TrainedModel
from vqamodels.progress import progress_bar

AnswerFunction = Callable[[Image.Image, str], str]
_AnswerAll = Callable[[Image.Image, Sequence[str]], list[str]]
_Job = Callable[[Sequence[Sample]], Iterator[dict[str, str]]]
_CHUNK = 4096


def predict(
    model: PathLike | TrainedModel | AnswerFunction,
    samples: Iterable[Sample],
    out: PathLike | None = None,
    *,
    features: Sequence[PathLike] = (),
    server: str | None = None,
    prompt: str | None = None,
    trust_code: bool = False,
) -> dict[str, str]:
    """Answers every sample; returns question id to answer, and writes them to `out` if given.

    Args:
        model: a checkpoint or a run's folder; a transformers model's hub name or folder; or a
            function from a PIL image and a question to an answer, or its `module:function`.
        out: a results file. Until it is complete, answers are kept in `<out>.partial`, from which
            the same call carries on.
        features: feature stores, for our checkpoints. Without them the images are read.
        server: write the format of an evaluation server: "vqa", "gqa" or "vizwiz".
        prompt: for transformers models, a template with `{question}` in it.
    """
    if server not in (None, *SERVERS):
        raise ValueError(f"unknown server {server!r}; choose from {', '.join(SERVERS)}")
    inputs = list(getattr(samples, "files", ()))
    samples = list(samples)
    by_id(samples)  # refuses an id that occurs twice
    if not callable(model) and _is_checkpoint(Path(model)):
        model = TrainedModel(model, trust_code=trust_code)
    name, files, job = _prepare(model, features, prompt)
    if out is None:
        return _answer(job, samples, None)
    vqadata.refuse_overwrite([out], [*inputs, *files])
    with open_journal(Path(out), job_signature(name, files, prompt, samples)) as journal:
        answers = _answer(job, samples, journal)
        vqadata.save_results(answers, out, server=server, samples=samples)
    return answers


def _answer(job: _Job, samples: Sequence[Sample], journal: Journal | None) -> dict[str, str]:
    answers = dict(journal.answers) if journal else {}
    with progress_bar() as bar:
        task = bar.add_task("answering", total=len(samples), completed=len(answers))
        for done in job([sample for sample in samples if sample.question_id not in answers]):
            answers |= done
            bar.advance(task, len(done))
            if journal:
                journal.add(done)
    return {sample.question_id: answers[sample.question_id] for sample in samples}


def _is_checkpoint(path: Path) -> bool:
    if path.is_dir():  # a run may have no checkpoint yet, but a transformers model has its config
        return (path / "best.safetensors").exists() or not (path / "config.json").exists()
    return path.is_file() or path.suffix == ".safetensors"


def _prepare(
    model: PathLike | TrainedModel | AnswerFunction,
    features: Sequence[PathLike],
    prompt: str | None,
) -> tuple[str, list[Path], _Job]:
    """The model's name, its files, and a function that yields its answers bit by bit."""
    if features and not isinstance(model, TrainedModel):
        raise ValueError(f"features are for vqamodels checkpoints, and {model} is not one")
    if not callable(model) and not names_code(str(model)):
        from vqamodels.prediction.pretrained import PretrainedModel

        files = [*sorted(Path(model).glob("*.safetensors")), *Path(model).glob("config.json")]
        return str(model), files, _from_images(PretrainedModel(str(model), prompt).answer_all)
    if prompt is not None:
        raise ValueError("only transformers models take a prompt")
    if isinstance(model, TrainedModel):
        job = _from_store(model, features) if features else _from_images(model.answer_all)
        return "checkpoint", [model.path], job
    function = model if callable(model) else import_callable(str(model))
    name, files = describe_function(function)

    def answer_all(image: Image.Image, questions: Sequence[str]) -> list[str]:
        answers = [function(image.copy(), question) for question in questions]
        if wrong := [answer for answer in answers if not isinstance(answer, str)]:
            raise ValueError(f"{name} must return a string, but gave {wrong[0]!r}")
        return answers

    return name if callable(model) else str(model), files, _from_images(answer_all)


def _from_store(model: TrainedModel, folders: Sequence[PathLike]) -> _Job:
    store = FeatureStore(*folders)
    model.description.extractor.require_same(store.extractor, model.path, folders[0])

    def job(samples: Sequence[Sample]) -> Iterator[dict[str, str]]:
        encoded = EncodedSamples(samples, model.tokenizer, store)
        for start in range(0, len(samples), _CHUNK):
            chunk = samples[start : start + _CHUNK]
            answers = model.answer_stored(encoded, start + np.arange(len(chunk)))
            yield {sample.question_id: a for sample, a in zip(chunk, answers, strict=True)}

    return job


def _from_images(answer_all: _AnswerAll) -> _Job:
    def job(samples: Sequence[Sample]) -> Iterator[dict[str, str]]:
        by_image: dict[str, list[Sample]] = {}
        for sample in samples:
            by_image.setdefault(image_file(sample), []).append(sample)
        for path, group in by_image.items():
            answers = answer_all(open_image(path), [sample.question for sample in group])
            yield {sample.question_id: a for sample, a in zip(group, answers, strict=True)}

    return job
