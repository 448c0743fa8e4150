"""Embedding real files: domaingap's encoders against length-sorted, batched transformers.

Both sides start from texts or JPEG files with their model loaded, and use the same threads.
Every text is distinct and nothing is cached. The peer's best batch size counts.
"""

import argparse
import json
import random
from functools import partial

import numpy as np
import torch
import transformers
from PIL import Image, ImageOps

from benchmarks.harness import print_table, race, require_data
from domaingap._settings import Settings
from domaingap.inputs.images import Picture
from domaingap.representations.embedding import Model
from domaingap.representations.image_encoder import ImageEncoder
from domaingap.representations.text_encoder import TextEncoder


@torch.inference_mode()
def plain_texts(tokenizer, network, texts, batch_size):
    order = np.argsort([len(ids) for ids in tokenizer(texts)["input_ids"]], kind="stable")
    vectors = np.empty((len(texts), network.config.hidden_size), np.float32)
    for start in range(0, len(texts), batch_size):
        rows = order[start : start + batch_size]
        batch = tokenizer([texts[row] for row in rows], padding=True, return_tensors="pt")
        vectors[rows] = network(**batch).last_hidden_state[:, 0].numpy()
    return vectors


@torch.inference_mode()
def plain_images(processor, network, paths, batch_size):
    vectors = []
    for start in range(0, len(paths), batch_size):
        files = paths[start : start + batch_size]
        images = [ImageOps.exif_transpose(Image.open(path)).convert("RGB") for path in files]
        output = network(**processor(images, return_tensors="pt"), output_hidden_states=True)
        stages = [output.hidden_states[2].mean((2, 3)), output.pooler_output.flatten(1)]
        vectors.append(torch.cat(stages, 1).numpy())
    return np.concatenate(vectors)


def ours(encoder, items):
    found = {row: vector for batch in encoder(items) for row, vector in batch.items()}
    vectors = np.stack([found[row] for row in range(len(items))])
    return vectors.view(np.float32).reshape(len(items), -1)


def measure(label, count, our_call, peer_call, batch_sizes, rounds):
    error = np.abs(our_call() - peer_call(batch_sizes[0])).max()  # warms both up, too
    peers = {size: partial(peer_call, size) for size in batch_sizes}
    times = race({"ours": our_call, **peers}, rounds=rounds, warm_up=False)
    best = min(batch_sizes, key=times.get)
    rates = ", ".join(f"{count / times[size]:.1f} ({size})" for size in batch_sizes)
    speed_up = times[best] / times["ours"]
    return label, rates, f"{count / times['ours']:.1f}", f"{speed_up:.2f}×", f"{error:.1e}"


def text_row(data, count, rounds):
    lines = [line for path in sorted(data.glob("questions/*.jsonl")) for line in path.open()]
    texts = random.Random(0).sample(sorted({json.loads(x)["question"] for x in lines}), count)
    name = Settings.text_model
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    peer = partial(plain_texts, tokenizer, transformers.AutoModel.from_pretrained(name), texts)
    our_call = partial(ours, TextEncoder(Model.find(name)), texts)
    return measure(f"BERT-base, {count} questions", count, our_call, peer, (16, 32, 64), rounds)


def image_row(data, count, rounds):
    paths = random.Random(0).sample(sorted(data.glob("coco/images/*.jpg")), count)
    name = Settings.image_model
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    peer = partial(plain_images, processor, transformers.AutoModel.from_pretrained(name), paths)
    pictures = [Picture(path.name, path, b"") for path in paths]
    our_call = partial(ours, ImageEncoder(Model.find(name)), pictures)
    return measure(f"ResNet-50, {count} COCO files", count, our_call, peer, (4, 8, 32), rounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=int, default=320)
    parser.add_argument("--images", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    data = require_data()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    jobs = [(text_row, options.texts), (image_row, options.images)]
    print_table(
        ["Work", "transformers, per s (batch)", "domaingap, per s", "Speed-up", "Largest error"],
        (row(data, count, options.rounds) for row, count in jobs if count),
    )


if __name__ == "__main__":
    main()
