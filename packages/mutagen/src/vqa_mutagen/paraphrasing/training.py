"""Fine-tunes T5 on pairs of duplicate questions, as Zhang et al. (2021) did on Quora's."""

import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

from vqa_mutagen.paraphrasing.pairs import read_pairs
from vqa_mutagen.runner import Progress, claim, fingerprint
from vqa_mutagen.sources import PathLike

BASE_MODEL = "google-t5/t5-base"
_MAX_TOKENS = 96
_MAX_HELD_OUT = 1000
_BATCHES_A_POOL = 50
_STEPS_A_CHECKPOINT = 500
_CONFIG = "config.json"
_IGNORED = -100
_Pair = tuple[str, str]


class ParaphraserReport(NamedTuple):
    """The numbers of pairs, and the loss a token on the held-out ones before and after."""

    trained: int
    held_out: int
    loss_before: float
    loss_after: float


def _batches(pairs: list[_Pair], size: int, rng: Random) -> list[list[_Pair]]:
    """One epoch, each pair in a random direction. A batch's pairs are of about one length."""
    turned = [pair if rng.random() < 0.5 else pair[::-1] for pair in rng.sample(pairs, len(pairs))]
    pool, batches = size * _BATCHES_A_POOL, []
    for start in range(0, len(turned), pool):
        alike = sorted(turned[start : start + pool], key=lambda pair: len(pair[0] + pair[1]))
        batches += [alike[at : at + size] for at in range(0, len(alike), size)]
    return rng.sample(batches, len(batches))


def _loss(tokenizer: Any, network: Any, batch: list[_Pair]) -> Any:
    import torch

    from vqa_mutagen.paraphrasing.seq2seq import PROMPT, has_bfloat16

    def encode(texts: list[str]) -> Any:
        options = {"padding": True, "truncation": True, "max_length": _MAX_TOKENS}
        return tokenizer(texts, return_tensors="pt", **options).to(network.device)

    inputs = encode([PROMPT.format(question=question) for question, _ in batch])
    targets = encode([target for _, target in batch])
    labels = targets["input_ids"].masked_fill(targets["attention_mask"] == 0, _IGNORED)
    with torch.autocast(network.device.type, torch.bfloat16, enabled=has_bfloat16()):
        return network(inputs["input_ids"], inputs["attention_mask"], labels=labels).loss


def _fit(
    tokenizer: Any,
    network: Any,
    optimizer: Any,
    steps: list[list[_Pair]],
    checkpoint: Path,
    seed: int,
) -> Iterator[int]:
    """Takes the steps that the checkpoint lacks, and yields the number done after each."""
    import torch

    from vqa_mutagen.hub import save_checkpoint

    start = 0
    if checkpoint.exists():
        weights, state, start = torch.load(checkpoint, "cpu", weights_only=True)
        network.load_state_dict(weights)
        optimizer.load_state_dict(state)
    for done, batch in enumerate(steps[start:], start + 1):
        torch.manual_seed(seed + done)  # so that dropout is the same in a resumed run
        loss = _loss(tokenizer, network, batch)
        if not loss.isfinite():
            raise ValueError(f"the loss is not finite at step {done}; lower the learning rate")
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * (1 - (done - 1) / len(steps))
        optimizer.step()
        optimizer.zero_grad()
        if done % _STEPS_A_CHECKPOINT == 0:
            save_checkpoint((network.state_dict(), optimizer.state_dict(), done), checkpoint)
        yield done


def _save(tokenizer: Any, network: Any, out: Path) -> None:
    """The configuration comes last, so that a half-written folder does not load."""
    folder = out / ".saving"
    tokenizer.save_pretrained(folder)
    network.save_pretrained(folder)
    for file in sorted(folder.iterdir(), key=lambda file: file.name == _CONFIG):
        file.replace(out / file.name)
    folder.rmdir()


def train_paraphraser(
    pairs: PathLike | Iterable[_Pair],
    out: PathLike,
    *,
    model: PathLike = BASE_MODEL,
    epochs: int = 2,
    batch_size: int = 32,
    learning_rate: float = 3e-4,
    seed: int = 0,
    progress: Progress | None = None,
) -> ParaphraserReport:
    """Writes a model folder `out`, which `paraphrase` takes as its `model`.

    Called again after an interruption, it goes on from its last checkpoint.

    Args:
        pairs: a file in Quora's layout or of two columns, or the pairs themselves.
            One in twenty, and at most 1,000, are held out.
        model: the sequence-to-sequence model to start from: a hub name or a folder.
        progress: called with the number of steps done, and their total.
    """
    out, rng = Path(out).resolve(), Random(seed)
    if min(epochs, batch_size) < 1 or not 0 < learning_rate < math.inf:
        raise ValueError("the epochs, the batch size and the learning rate must be positive")
    if any(out.glob("[!.]*")) and not (out / "run.json").exists():
        raise ValueError(f"{out} exists; choose a new folder for the model")
    given = read_pairs(pairs) if isinstance(pairs, str | os.PathLike) else pairs
    # A pair that is listed both ways round must not be both trained on and held out.
    distinct = sorted({(min(pair), max(pair)) for pair in given if pair[0] != pair[1]})
    if len(distinct) < 2:
        raise ValueError(
            f"training needs at least 2 pairs of different questions, not {len(distinct)}"
        )
    rng.shuffle(distinct)
    held = min(math.ceil(len(distinct) / 20), _MAX_HELD_OUT)
    checks = _batches(distinct[:held], batch_size, rng)
    steps = [batch for _ in range(epochs) for batch in _batches(distinct[held:], batch_size, rng)]

    import torch

    from vqa_mutagen.paraphrasing.seq2seq import load_model

    tokenizer, network = load_model(model, torch.float32)

    def held_out_loss() -> float:
        with torch.no_grad():
            return fmean(_loss(tokenizer, network.eval(), batch).item() for batch in checks)

    checkpoint = out / ".checkpoint"
    settings = fingerprint(
        (distinct, os.fspath(model), epochs, batch_size, learning_rate, seed), ()
    )
    with claim(out, [out / _CONFIG], checkpoint, settings):
        before = held_out_loss()
        optimizer = torch.optim.AdamW(network.parameters(), learning_rate, fused=True)
        for done in _fit(tokenizer, network.train(), optimizer, steps, checkpoint, seed):
            if progress:
                progress(done, len(steps))
        _save(tokenizer, network, out)
    return ParaphraserReport(len(distinct) - held, held, before, held_out_loss())
