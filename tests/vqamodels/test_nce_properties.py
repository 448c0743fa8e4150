"""Seeded properties of the NCE kernel, on random shapes, lengths and temperatures."""

import math
from functools import partial
from random import Random

import pytest
import torch
import torch.nn.functional as F

from tests.engine import assert_matches, value_and_gradients
from vqamodels.nce import NO_TARGET, nce_loss

pytestmark = pytest.mark.parametrize("seed", range(20))


def problem(seed):
    """Features, answers, index targets of which some are absent, and a temperature."""
    rng, generator = Random(seed), torch.Generator().manual_seed(seed)
    batch, count, width = rng.randint(1, 70), rng.randint(8, 300), rng.randint(2, 130)
    rows = torch.randn(batch + count, width, generator=generator)
    rows *= 10 ** torch.randn(batch + count, 1, generator=generator)
    target = torch.randint(count, (batch,), generator=generator)
    target[1:][torch.rand(batch - 1, generator=generator) < 0.2] = NO_TARGET
    return rows[:batch], rows[batch:], target, 10 ** rng.uniform(-1.5, 0.5)


def random_scores(features, answers, seed):
    generator = torch.Generator().manual_seed(seed)
    return (torch.rand(len(features), len(answers), generator=generator) - 0.8).relu()


def assert_close(found, wanted):
    torch.testing.assert_close(found, wanted, rtol=2e-5, atol=2e-5)


def test_values_and_gradients_equal_cross_entropy_in_float64(seed):
    features, answers, target, temperature = problem(seed)
    target = random_scores(features, answers, seed) if seed % 2 else target

    def formula(features, answers):
        logits = F.normalize(features) @ F.normalize(answers).T / temperature
        labels = target.double() if seed % 2 else target
        return F.cross_entropy(logits, labels, reduction="none")

    loss = partial(nce_loss, target=target, temperature=temperature, reduction="none")
    wanted = value_and_gradients(formula, features.double(), answers.double())
    assert_matches(value_and_gradients(loss, features, answers), wanted, 2e-6 + 3e-7 / temperature)


def test_the_order_and_the_lengths_of_vectors_do_not_matter(seed):
    features, answers, target, temperature = problem(seed)
    wanted = nce_loss(features, answers, target, temperature, "none")
    mirrored = torch.where(target == NO_TARGET, target, len(answers) - 1 - target).flip(0)
    stretched = answers * torch.linspace(0.01, 50, len(answers))[:, None]
    found = nce_loss(features.flip(0) * 7, stretched.flip(0), mirrored, temperature, "none")
    assert_close(found.flip(0), wanted)


def test_a_row_does_not_depend_on_its_batch(seed):
    features, answers, target, temperature = problem(seed)
    parts = zip(features.split(5), target.split(5), strict=True)
    alone = torch.cat([nce_loss(rows, answers, own, temperature, "none") for rows, own in parts])
    assert_close(nce_loss(features, answers, target, temperature, "none"), alone)
    labelled = target != NO_TARGET
    assert_close(nce_loss(features, answers, target, temperature), alone[labelled].mean())


def test_the_loss_is_linear_in_scores_and_an_index_is_a_score_of_one(seed):
    features, answers, target, temperature = problem(seed)
    loss = partial(nce_loss, features, answers, temperature=temperature, reduction="none")
    one_hot = (target[:, None] == torch.arange(len(answers))).float()
    scores = random_scores(features, answers, seed)
    assert_close(loss(3 * one_hot + scores), 3 * loss(target) + loss(scores))


def test_repeating_every_answer_adds_log_two(seed):
    features, answers, target, temperature = problem(seed)
    twice = nce_loss(features, answers.repeat(2, 1), target, temperature)
    assert_close(twice, nce_loss(features, answers, target, temperature) + math.log(2))
