"""How well the command ranks dataset pairs like Tables 1 and 2 of Zhang et al. 2021.

Embeddings go through the usual cache, so only the first run is slow.
"""

import json
from itertools import combinations

import numpy as np
from scipy.stats import spearmanr

import domaingap
from benchmarks.harness import print_table, require_data

# The paper's datasets that are built on COCO's images share the one COCO sample.
IMAGE_FOLDERS = {
    "vqa2": "coco/images",
    "clevr": "images/clevr",
    "gqa": "images/gqa",
    "vizwiz": "images/vizwiz",
    "vqa_abstract": "images/vqa_abstract",
}


def agreement(comparison, feature, tables):
    """The number of pairs, Spearman's correlation and the mean absolute difference."""
    published = {frozenset(pair.split("|")): gap for pair, gap in tables[feature].items()}
    pairs = list(combinations(enumerate(comparison.datasets), 2))
    theirs = np.array([published[frozenset((a, b))] for (_, a), (_, b) in pairs])
    ours = np.array([comparison.gaps[feature].mmd2[i, j] for (i, _), (j, _) in pairs])
    return len(pairs), f"{spearmanr(ours, theirs)[0]:.3f}", f"{np.abs(ours - theirs).mean():.3f}"


def rows(data):
    tables = json.loads((data / "paper_gap_tables.json").read_text())
    images = domaingap.compare({n: data / f for n, f in IMAGE_FOLDERS.items()}, progress=True)
    for feature in images.gaps:
        yield feature, "", *agreement(images, feature, tables)
    files = sorted(data.glob("questions/*.jsonl"))
    for as_typed in (True, False):
        texts = domaingap.compare(files, as_typed=as_typed, progress=True)
        for feature in texts.gaps:
            yield (
                feature,
                "--as-typed" if as_typed else "default",
                *agreement(texts, feature, tables),
            )


if __name__ == "__main__":
    header = ["Representation", "Typing", "Pairs", "Spearman", "Mean absolute difference"]
    print_table(header, rows(require_data()))
