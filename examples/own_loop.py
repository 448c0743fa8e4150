"""Your own backbone and DDP loop, with mutants made on the fly, MUTANT's heads and DANN.

torchrun --standalone --nproc-per-node 2 own_loop.py SOURCE INSTANCES TARGET TEST
"""

import os
import random
import sys
import zlib

import numpy as np
import torch
import torch.distributed as dist
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset, DistributedSampler

import vqa_mutagen
import vqadata
from vqa_adapt import DANNLoss
from vqamodels import MutantLoss, answer_vectors

EPOCHS, BATCH, WIDTH, SIDE, WORDS = 3, 16, 64, 48, 4096
TYPES = ["yes/no", "number", "other"]


def picture(sample):
    pixels = getattr(sample, "pixels", None)  # a mutant's, if its image was edited
    image = Image.open(sample.image) if pixels is None else Image.fromarray(pixels)
    return torch.from_numpy(np.array(image.convert("RGB").resize((SIDE, SIDE)))).permute(2, 0, 1)


def pictures(samples):
    return torch.stack([picture(sample) for sample in samples]) / 255


def tokens(samples):
    words = [
        [1 + zlib.crc32(w) % (WORDS - 1) for w in s.question.encode().split()] for s in samples
    ]
    return nn.utils.rnn.pad_sequence([torch.tensor(row) for row in words], batch_first=True)


class WithMutants(Dataset):
    """An item is a sample and, if it has any, one of its mutants: another in each epoch."""

    def __init__(self, samples, instances, answers):
        self.samples, self.instances, self.epoch = samples, instances, 0
        self.columns = {answer: column for column, answer in enumerate(answers)}

    def __len__(self):
        return len(self.samples)

    def __getitem__(self, index):
        sample = self.samples[index]
        mutants = vqa_mutagen.mutate(sample, instances=self.instances, seed=self.epoch)
        usable = [mutant for mutant in mutants if self.scores(mutant).any()]
        return [sample, *random.sample(usable, min(1, len(usable)))]

    def scores(self, sample):
        row = torch.zeros(len(self.columns))
        for answer, score in vqadata.soft_scores(sample).items():
            if answer in self.columns:
                row[self.columns[answer]] = score
        return row

    def collate(self, items):
        rows = [sample for item in items for sample in item]
        pairs = [(row - 1, row) for row, sample in enumerate(rows) if sample.mutation]
        return (
            pictures(rows),
            tokens(rows),
            torch.stack([self.scores(sample) for sample in rows]),
            torch.tensor([TYPES.index(sample.answer_type) for sample in rows]),
            torch.tensor(pairs, dtype=torch.long).reshape(-1, 2),
        )


class Model(nn.Module):
    """The losses have parameters, so they belong inside the module that DDP wraps."""

    def __init__(self, vectors, type_masks):
        super().__init__()
        self.see = nn.Sequential(
            nn.Conv2d(3, 16, 4, 2), nn.ReLU(), nn.Conv2d(16, WIDTH, 4, 4), nn.ReLU()
        )
        self.read = nn.EmbeddingBag(WORDS, WIDTH, padding_idx=0)
        self.head = nn.Linear(WIDTH, len(vectors))
        self.mutant_loss = MutantLoss(WIDTH, vectors, type_masks)
        self.domain_loss = DANNLoss(WIDTH)

    def fuse(self, maps, words):
        return maps.amax((2, 3)) * self.read(words)

    def forward(self, images, words, scores, types, pairs, target_images, progress):
        maps = self.see(torch.cat([images, target_images]))
        source, target = maps[: len(images)], maps[len(images) :]
        fused = self.fuse(source, words)
        loss = self.mutant_loss(fused, self.head(fused), scores, types, pairs)
        return loss + self.domain_loss(source, target, progress=progress)

    @torch.no_grad()
    def answer(self, images, words):
        fused = self.fuse(self.see(images), words)
        return self.mutant_loss.predict(fused, self.head(fused)).argmax(1)


def main(source_file, instances_file, target_file, test_file):
    cuda = torch.cuda.is_available()
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if cuda else "cpu")
    if cuda:
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if cuda else "gloo")
    random.seed(dist.get_rank())
    torch.manual_seed(dist.get_rank())  # DDP gives every rank the first one's weights

    source, target, test = map(vqadata.load, [source_file, target_file, test_file])
    answers = vqadata.build_vocabulary(source)
    data = WithMutants(source, vqa_mutagen.Instances(instances_file), answers)
    type_masks = torch.zeros(len(TYPES), len(answers), dtype=torch.bool)
    for sample in source:
        type_masks[TYPES.index(sample.answer_type)] |= data.scores(sample) > 0

    model = Model(answer_vectors(answers), type_masks).to(device)
    parallel = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.AdamW(parallel.parameters(), 3e-3)
    sampler = DistributedSampler(data)
    loader = DataLoader(data, BATCH, sampler=sampler, collate_fn=data.collate)
    for epoch in range(EPOCHS):
        data.epoch = epoch
        sampler.set_epoch(epoch)
        for step, batch in enumerate(loader):
            batch = [*batch, pictures(random.choices(target, k=BATCH))]
            loss = parallel(*(t.to(device) for t in batch), (epoch + step / len(loader)) / EPOCHS)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        if dist.get_rank() == 0:
            domains = f"domain classifier {model.domain_loss.accuracy:.0%}"
            print(f"epoch {epoch}: loss {loss.item():.2f}, {domains}")

    if dist.get_rank() == 0:
        model.eval()
        results = {}
        for rows in DataLoader(test, 256, collate_fn=list):
            columns = model.answer(pictures(rows).to(device), tokens(rows).to(device)).tolist()
            results |= {s.question_id: answers[c] for s, c in zip(rows, columns, strict=True)}
        print(f"test accuracy: {vqadata.score(test, results).overall:.1f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
