"""What both encoders need from torch: a device, a loaded model and a way to run batches."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from domaingap.representations.embedding import Batch, Model

_MAX_WORKERS = 32


def best_device() -> torch.device:
    """This rank's GPU if there is one, else the CPU."""
    if torch.cuda.is_available():
        local_rank = int(os.environ.get("LOCAL_RANK", "0"))
        return torch.device("cuda", local_rank % torch.cuda.device_count())
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def has_onednn(device: torch.device) -> bool:
    """Whether the fused oneDNN operators that torch.compile emits on x86 can be called."""
    return (
        device.type == "cpu"
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    )


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Loading an encoder without its head is intended, so its table of unused weights is noise."""
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def load_part(auto_class: Any, model: Model, **options: object) -> Any:
    """The network, tokenizer or image processor of `model`. No code of the model's own is run."""
    try:
        with _quiet_transformers():
            return auto_class.from_pretrained(
                model.name,
                revision=model.revision,
                local_files_only=model.offline,
                trust_remote_code=False,
                **options,
            )
    except Exception as error:  # each file format's loader has errors of its own
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(f"{auto_class.__name__} cannot load {model.name!r}: {cause}") from error


def load_network(model: Model, tower: str, reads: str) -> Any:
    """The float32 encoder of `model` whose input is `reads`; for CLIP and its kin, one `tower`."""
    network, report = load_part(
        transformers.AutoModel, model, dtype=torch.float32, output_loading_info=True
    )
    # A missing weight would be random, and differ from run to run. Poolers are never used.
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise ValueError(f"{model.name!r} lacks {len(missing)} weights, such as {missing[0]}")
    if hasattr(network, tower):
        return getattr(network, tower).eval()
    if network.main_input_name != reads:
        raise ValueError(f"{model.name!r} reads {network.main_input_name}, not {reads}")
    is_seq2seq = network.config.is_encoder_decoder and reads == "input_ids"
    return (network.get_encoder() if is_seq2seq else network).eval()


def run_batches[T](work: Callable[[T], Batch], batches: Iterable[T]) -> Generator[Batch]:
    """`work` on each batch, in order, with a batch on each of torch's threads.

    Whole batches on single threads beat one batch on all of them: no thread waits at the end
    of each operator, and decoding images runs in parallel too.
    """
    threads = torch.get_num_threads()
    workers = min(threads, _MAX_WORKERS)

    def run(batch: T) -> Batch:
        with torch.inference_mode():
            return work(batch)

    def start_worker() -> None:
        torch.get_num_threads()  # a thread's first use of torch would undo the next line
        torch.set_num_threads(threads // workers)

    pool = ThreadPoolExecutor(workers, initializer=start_worker)
    running: deque[Future[Batch]] = deque()
    try:
        for batch in batches:
            running.append(pool.submit(run, batch))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


_ACCELERATOR = threading.Lock()


@contextmanager
def turn_on(device: torch.device) -> Iterator[None]:
    """One batch at a time on a GPU, in full float32, so that cached vectors suit any device."""
    if device.type == "cpu":
        yield
        return
    with _ACCELERATOR, torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield
