"""Training and testing one model with one seed, run by run."""

import hashlib
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

import vqadata
import vqamodels
from vqa_adapt.study.config import Study
from vqa_adapt.study.plan import Run
from vqa_adapt.vqa.run import adapt
from vqa_adapt.vqa.settings import Adaptation
from vqa_adapt.vqa.stages import continued
from vqamodels import Config
from vqamodels.checkpoint import checkpoint_file
from vqamodels.features.store import content_key

_log = logging.getLogger("vqamodels.study")


class Outcome(msgspec.Struct, frozen=True):
    """A finished run. One that diverged has no accuracies, and says so under `collapse`."""

    model: str
    seed: int
    run: str
    signature: str
    seconds: float
    accuracies: dict[str, float]
    collapse: list[str]


class Series:
    """The runs of one model and one seed, which build on the same source-only checkpoints."""

    def __init__(self, study: Study, model: str, seed: int) -> None:
        self.study, self.model, self.seed = study, model, seed
        config = vqamodels.load_config(study.models[model])
        blank = replace(config.data, train="", val=None, features=[""], mutants=[])
        self.base = replace(config, out="", seed=seed, data=blank)
        self.domains = {
            name: replace(domain, features=domain.features or config.data.features).seeded(seed)
            for name, domain in study.domains.items()
        }
        self.folder = Path(study.out) / model / f"seed-{seed}"
        self._checkpoints: dict[Run, Path] = {}

    def finish(self, runs: Mapping[Run, Sequence[str]]) -> list[Outcome]:
        """Each run's outcome on its test domains."""
        return [self._outcome(run, tests) for run, tests in runs.items()]

    def check(self, run: Run, tests: Sequence[str]) -> None:
        """Raises for a missing file, or a run that this model cannot make."""
        self._signature(run, tests)
        base, mutated = self.base, any(domain.mutants for domain in self.domains.values())
        if run.kind == "shared" and base.model.start:
            raise ValueError(
                f"the model {self.model!r} keeps its start's answers, so it cannot share others"
            )
        if (base.heads.pairwise or base.data.kinds) and not mutated:
            raise ValueError(f"the model {self.model!r} needs mutants, and no domain names any")

    def _signature(self, run: Run, tests: Sequence[str]) -> str:
        """Changes with the settings and the data."""
        names = sorted({run.domain, run.target, *run.shared_by, *tests} - {""})
        parts: list[object] = [self.base, self.study.methods.get(run.method), self.study.labelled]
        for domain in (self.domains[name] for name in names):
            files = filter(None, [domain.train, domain.val, domain.test, *domain.mutants])
            parts += [content_key(file) for path in files for file in _files_of(path)]
            parts += map(_shards, domain.features)
        start, answers = self.base.model.start, self.base.data.answers
        parts += map(content_key, filter(None, [start and checkpoint_file(start), answers]))
        return hashlib.sha256(msgspec.json.encode([names, parts])).hexdigest()

    def _outcome(self, run: Run, tests: Sequence[str]) -> Outcome:
        record, signature = self.folder / run.folder / "outcome.json", self._signature(run, tests)
        seconds = 0.0
        with suppress(FileNotFoundError, msgspec.DecodeError):  # the checkpoint can give it again
            earlier = msgspec.json.decode(record.read_bytes(), type=Outcome)
            if earlier.signature == signature and earlier.accuracies.keys() >= set(tests):
                return earlier
            seconds = earlier.seconds
        start, accuracies = time.perf_counter(), {}
        try:
            checkpoint, collapse = self._train(run)
        except vqamodels.Diverged as error:
            collapse = [str(error)]
        else:
            seconds += time.perf_counter() - start
            accuracies = {name: self._test(checkpoint, name) for name in tests}
        outcome = Outcome(
            self.model, self.seed, run.folder, signature, seconds, accuracies, collapse
        )
        with vqadata.atomic_write(record) as path:
            path.write_bytes(msgspec.json.encode(outcome))
        scores = ", ".join(f"{name} {value:.1f}" for name, value in accuracies.items())
        _log.info("%s, seed %d, %s: %s", self.model, self.seed, run.folder, scores or "diverged")
        return outcome

    def _train(self, run: Run) -> tuple[Path, list[str]]:
        config = self._config(run)
        if run.kind == "adapted":
            target, settings = self.domains[run.target], self.study.methods[run.method]
            source = self._source(run)
            result = adapt(
                config, str(target.train), settings, features=target.features, source=source
            )
            return Path(result.checkpoint), result.collapse
        if run.kind == "tuned":
            config = continued(config, self._source(run), Adaptation().share)
        self._checkpoints[run] = vqamodels.train(config).checkpoint
        return self._checkpoints[run], []

    def _source(self, run: Run) -> Path:
        return self._checkpoints.get(Run(run.domain)) or self._train(Run(run.domain))[0]

    def _config(self, run: Run) -> Config:
        out = self.folder / run.folder
        domain = self.domains[run.target if run.kind == "tuned" else run.domain]
        few = run.kind in ("few", "tuned")
        data = replace(
            self.base.data,
            train=domain.train,
            val=domain.val,
            mutants=[] if few or self.base.data.rebalance else domain.mutants,
            features=domain.features,
        )
        training, heads = self.base.training, self.base.heads
        if not data.mutants:
            data, heads = replace(data, kinds=None), replace(heads, pairwise=0.0)
        if few:
            data = replace(data, train=self._few(data.train, out / "train.jsonl"))
            training = replace(training, keep="last")  # choosing would take further labels
        elif run.kind == "shared":
            data = replace(data, answers=self._shared_answers(run, out / "answers.json"))
        return replace(self.base, out=str(out), data=data, training=training, heads=heads)

    def _few(self, train: str, path: Path) -> str:
        """A share of the images, with their questions."""
        samples = vqadata.load(train)
        images = sorted({sample.image_id for sample in samples})
        count = max(1, round(self.study.labelled * len(images)))
        chosen = set(np.random.default_rng(self.seed).permutation(images)[:count].tolist())
        vqadata.save([sample for sample in samples if sample.image_id in chosen], path)
        return str(path)

    def _shared_answers(self, run: Run, path: Path) -> str:
        datasets = (vqadata.load(str(self.domains[name].train)) for name in run.shared_by)
        answers = vqadata.shared_vocabulary(datasets, run.answers)
        with vqadata.atomic_write(path) as temporary:
            temporary.write_bytes(msgspec.json.encode(answers))
        return str(path)

    def _test(self, checkpoint: Path, name: str) -> float:
        domain = self.domains[name]
        samples = vqadata.load(domain.test)
        answers = vqamodels.predict(checkpoint, samples, features=domain.features, trust_code=True)
        return vqadata.score(samples, answers).overall


@cache
def _files_of(dataset: str) -> tuple[Path, ...]:
    """An official dataset may keep its answers in another file."""
    return (Path(dataset),) if dataset.endswith(".jsonl") else vqadata.load(dataset).files


def _shards(store: str) -> list[tuple[str, int]]:
    """A store's shards never change, so their names and sizes stand for it."""
    return sorted((file.name, file.stat().st_size) for file in Path(store).iterdir())
