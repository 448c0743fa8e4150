"""The one training loop, for any backbone, any terms and any number of processes."""

import logging
import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState
from accelerate.utils import gather_object
from msgspec.structs import replace
from torch import Tensor, nn

import vqadata
from vqamodels.checkpoint import BEST, LAST, Progress, save_checkpoint
from vqamodels.config import Config, TrainingConfig
from vqamodels.heads.term import Batch
from vqamodels.prediction.trained import choose_answers
from vqamodels.progress import progress_bar
from vqamodels.ranks import join, rank
from vqamodels.training.dataset import HostBatch
from vqamodels.training.log import ScalarLog
from vqamodels.training.muon import Muon
from vqamodels.training.resume import load_own_checkpoint, restore_state, save_state
from vqamodels.training.sampler import PairSampler, Rows, prefetch
from vqamodels.training.setup import TermFactory, set_up
from vqamodels.training.target import Target

_log = logging.getLogger("vqamodels")


class Diverged(ValueError):
    """A loss or a weight is no longer finite."""


class TrainingResult(NamedTuple):
    """The chosen checkpoint, its step, and its accuracy on validation in percent."""

    checkpoint: Path
    step: int
    accuracy: float


def train(
    config: Config, terms: TermFactory | None = None, *, target: Target | None = None
) -> TrainingResult:
    """Trains into `config.out`, or takes up the run that is there.

    `terms` maps the new backbone to further `Term`s of the objective, by name. With a `target`,
    each step also passes as many unlabelled samples through the backbone, for the terms to use.
    """
    with vqadata.claim_folder(config.out) if rank() == 0 else nullcontext():
        return Trainer(config, terms, target).run()


class Trainer:
    def __init__(
        self, config: Config, terms: TermFactory | None = None, target: Target | None = None
    ) -> None:
        self.config, self.settings, self.out = config, config.training, Path(config.out)
        self.accelerator = accelerator = _accelerator(config)
        with accelerator.main_process_first():  # one process downloads, the others find the cache
            self.setup = setup = set_up(config, terms, target)
        weights = setup.train.balancing_weights() if config.data.rebalance else None
        size, together = self.settings.batch_size, self.settings.questions_per_image
        self.sampler = PairSampler(
            setup.train.parents, size, config.seed, weights, setup.train.inputs.images, together
        )
        self._samplers = [self.sampler]
        if setup.target:
            # Another seed, or a shifted copy of the training set would arrive row for row.
            images = setup.target.inputs.images
            unpaired = np.full(len(images), -1)
            self._samplers += [PairSampler(unpaired, size, config.seed + 1, None, images, together)]
        epochs = self.settings.epochs or 1
        self.steps = self.settings.steps or epochs * self.sampler.steps_per_epoch
        setup.objective.to(accelerator.device)
        self.parameters = [p for p in setup.objective.parameters() if p.requires_grad]
        optimizer = _optimizer(setup.objective, self.settings)
        self._state = (setup.objective, optimizer, accelerator.scaler)
        self.progress = Progress()
        if (self.out / LAST).exists():
            self.progress = restore_state(self.out / LAST, setup.description, *self._state)
            _log.info("resuming after step %d of %d", self.progress.step, self.steps)
        elif (self.out / BEST).exists():
            load_own_checkpoint(self.out / BEST, setup.description)  # never replace another's
        accelerator.wait_for_everyone()
        self.objective, self.optimizer = accelerator.prepare(setup.objective, optimizer)
        self._scalars = ScalarLog(self.out / "logs")
        self._losses: list[Tensor] = []
        self._waited, self._since = 0.0, time.perf_counter()

    def run(self) -> TrainingResult:
        settings = self.settings
        validate_every = settings.validate_every or self.sampler.steps_per_epoch
        with progress_bar() as bar:
            task = bar.add_task("training", total=self.steps, completed=self.progress.step)
            for batch in self.batches():
                losses = self.step(batch)
                self._losses.append(torch.stack(list(losses.values())).detach())
                step = self.progress.step
                validating = step % validate_every == 0 or step == self.steps
                saving = validating or step % settings.save_every == 0
                if saving or step % settings.log_every == 0:
                    loss = self._report(list(losses))
                    bar.update(task, completed=step, description=f"loss {loss:.3f}")
                if saving:
                    self._save(validating)
        return TrainingResult(self.out / BEST, self.progress.best_step, self.progress.best_accuracy)

    def batches(self) -> Iterator[Batch]:
        """This process's share of each step that is left."""
        accelerator, steps = self.accelerator, range(self.progress.step, self.steps)
        share = accelerator.process_index, accelerator.num_processes
        rows = zip(*(sampler.batches(steps, *share) for sampler in self._samplers), strict=True)
        loaded = prefetch(self._read, rows, self.settings.workers)
        for step in steps:
            start = time.perf_counter()
            batch = next(loaded).to(accelerator.device, step / self.steps)
            self._waited += time.perf_counter() - start
            yield batch

    def _read(self, rows: tuple[Rows, ...]) -> HostBatch:
        batch, target = self.setup.train.read(rows[0]), self.setup.target
        return batch._replace(target=target.read(rows[1])) if target else batch

    def step(self, batch: Batch) -> dict[str, Tensor]:
        """One update; returns the losses by name."""
        accelerator, step = self.accelerator, self.progress.step
        _seed_step(self.config.seed, step, accelerator)
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate(self.settings, step, self.steps)
        losses: dict[str, Tensor] = self.objective(batch)
        accelerator.backward(sum(losses.values()))
        accelerator.clip_grad_norm_(self.parameters, self.settings.clip)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.progress = replace(self.progress, step=step + 1)
        return losses

    def _report(self, names: list[str]) -> float:
        """Logs the steps since the last report. Only here does the host wait for the losses."""
        history = self.accelerator.reduce(torch.stack(self._losses), "mean").cpu()
        step = self.progress.step
        for row, column in (~history.isfinite()).nonzero()[:1].tolist():
            raise self._diverged(f"the {names[column]} loss", step - len(history) + row + 1)
        seconds = time.perf_counter() - self._since
        values = {f"loss/{n}": v for n, v in zip(names, history.mean(0).tolist(), strict=True)}
        values["learning_rate"] = self.optimizer.param_groups[0]["lr"]
        values["speed/samples_per_second"] = len(history) * self.settings.batch_size / seconds
        values["speed/share_waiting_for_data"] = self._waited / seconds
        self._scalars.add(values, step)
        self._losses, self._waited, self._since = [], 0.0, time.perf_counter()
        return float(history.sum(1).mean())

    def _diverged(self, what: str, step: int) -> Diverged:
        return Diverged(
            f"{what} is NaN or infinite at step {step}, and nothing later was saved; "
            "try a lower learning rate, a warm-up, or fp32"
        )

    def _save(self, validating: bool) -> None:
        if not all(parameter.isfinite().all() for parameter in self.parameters):
            raise self._diverged("a weight", self.progress.step)
        improved = validating and self._validate()
        if self.accelerator.is_main_process:
            description = replace(self.setup.description, progress=self.progress)
            if improved:  # first, so that a kill between the two writes cannot lose it
                save_checkpoint(self.out / BEST, description, self.setup.objective.state_dict())
            save_state(self.out / LAST, description, *self._state)
        self.accelerator.wait_for_everyone()
        self._since = time.perf_counter()

    def _validate(self) -> bool:
        """Scores the validation samples; returns whether this is the step to keep."""
        accelerator, setup, step = self.accelerator, self.setup, self.progress.step
        rows = np.arange(accelerator.process_index, len(setup.val), accelerator.num_processes)
        objective = setup.objective.eval()
        with accelerator.autocast():
            classes = choose_answers(
                objective.backbone, objective.mutant.exposure, setup.val_inputs, rows
            )
        objective.train()
        labels = setup.train.vocabulary.labels
        chosen = gather_object(list(zip(rows.tolist(), classes, strict=True)))
        answers = {setup.val[row].question_id: labels[answer] for row, answer in chosen}
        accuracy = vqadata.score(setup.val, answers).overall
        self._scalars.add({"validation/accuracy": accuracy}, step)
        _log.info("step %d of %d: validation accuracy %.2f", step, self.steps, accuracy)
        self.progress = replace(self.progress, accuracies=(*self.progress.accuracies, accuracy))
        if self.settings.keep == "best" and accuracy <= self.progress.best_accuracy:
            return False
        self.progress = replace(self.progress, best_step=step, best_accuracy=accuracy)
        return True


def learning_rate(settings: TrainingConfig, step: int, steps: int) -> float:
    """The rate of update number `step`, counted from 0."""
    warmup = settings.warmup * steps
    if step + 1 < warmup:
        return settings.learning_rate * (step + 1) / warmup
    if settings.schedule == "linear":
        return settings.learning_rate * min(1.0, (steps - step) / (steps - warmup))
    return settings.learning_rate


def _accelerator(config: Config) -> Accelerator:
    settings, on_cpu = config.training, not torch.accelerator.is_available()
    if on_cpu and settings.precision == "fp16":
        raise ValueError("fp16 needs a GPU; use bf16 or fp32")
    join()
    AcceleratorState._reset_state()  # else an earlier run in this process would fix the precision
    accelerator = Accelerator(
        cpu=on_cpu,
        mixed_precision="no" if settings.precision == "fp32" else settings.precision,
        # LXMERT's last visual layers never reach the loss.
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )
    if settings.batch_size % (2 * accelerator.num_processes):
        raise ValueError(
            f"batch_size {settings.batch_size} cannot be shared in whole pairs "
            f"between {accelerator.num_processes} processes"
        )
    return accelerator


def _optimizer(model: nn.Module, settings: TrainingConfig) -> torch.optim.Optimizer:
    if settings.optimizer == "muon":
        return Muon(model, settings.weight_decay)
    parameters = [p for p in model.parameters() if p.requires_grad]
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    if settings.optimizer == "adamw":
        return torch.optim.AdamW(groups, fused=True)
    return torch.optim.Adamax(groups)


def _seed_step(seed: int, step: int, accelerator: Accelerator) -> None:
    """Dropout then depends on the step alone, and no generator's state needs saving."""
    value = int(
        np.random.SeedSequence([seed, step, accelerator.process_index]).generate_state(1)[0]
    )
    torch.default_generator.manual_seed(value)
    if accelerator.device.type != "cpu":
        torch.get_device_module(accelerator.device).manual_seed(value)
