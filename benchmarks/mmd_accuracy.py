"""The kernel's error against float64, as a share of the limit 1e-6 + 1e-4·|value|."""

import json
from hashlib import sha256
from itertools import combinations

import numpy as np

import domaingap
from benchmarks.harness import data_folder, print_table


def bert_features(data, names, count, cache=None):
    from domaingap.representations.embedding import Embedder, Model

    model = Model.find("google-bert/bert-base-uncased")
    for name in names:
        lines = (data / "questions" / f"{name}.jsonl").read_text().splitlines()[:count]
        texts = [json.loads(line)["question"] for line in lines]
        vectors = Embedder(cache).texts(model, texts)
        yield np.stack([vectors[text] for text in texts])


def resnet_features(data, folders, count, cache=None):
    """Records with the fields `appearance` and `content`."""
    from domaingap.inputs.images import Picture
    from domaingap.representations.embedding import Embedder, Model

    model = Model.find("microsoft/resnet-50")
    for folder in folders:
        paths = sorted((data / folder).glob("*.jpg"))[:count]
        pictures = [Picture(p.name, p, sha256(p.read_bytes()).digest()) for p in paths]
        yield np.stack(list(Embedder(cache).pictures(model, pictures).values()))


def shares_of_limit(datasets):
    """One for each pair. The product form is exact enough in float64 for data without outliers."""
    table = domaingap.gap_table(datasets, permutations=1)
    scaled = [rows.astype(np.float64) / table.bandwidth for rows in datasets]

    def total(a, b):
        return np.exp(a @ b.T - (a * a).sum(1)[:, None] / 2 - (b * b).sum(1) / 2).sum()

    within = [(total(a, a) - len(a)) / (len(a) * (len(a) - 1)) for a in scaled]
    for (i, a), (j, b) in combinations(enumerate(scaled), 2):
        truth = within[i] + within[j] - 2 * total(a, b) / (len(a) * len(b))
        yield abs(table.mmd2[i, j] - truth) / (1e-6 + 1e-4 * abs(truth))


def cases():
    rng = np.random.default_rng(0)
    for rows, width in ((100, 20), (100, 768), (1000, 20), (1000, 768)):
        shifts = np.linspace(0, 0.6, 20)
        yield f"Gaussian, {rows:,} × {width}", [rng.normal(s, size=(rows, width)) for s in shifts]
    yield "binary, 1,000 × 100", [rng.random((1000, 100)) < p for p in np.linspace(0.1, 0.3, 20)]
    if data := data_folder():
        names = sorted(path.stem for path in data.glob("questions/*.jsonl"))
        yield "BERT, eight question sets", list(bert_features(data, names, None))
        folders = "coco/images", "images/gqa", "images/clevr", "images/vizwiz"
        records = list(resnet_features(data, folders, None))
        for stage in ("appearance", "content"):
            yield f"ResNet {stage}, four image sets", [each[stage] for each in records]


if __name__ == "__main__":
    shares = ((name, list(shares_of_limit(datasets))) for name, datasets in cases())
    print_table(
        ["Data", "pairs", "median share of the limit", "worst"],
        ((name, len(s), f"{np.median(s):.0%}", f"{max(s):.0%}") for name, s in shares),
    )
