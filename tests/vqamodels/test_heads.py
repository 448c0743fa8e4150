import math

import pytest
import torch
import torch.nn.functional as F

from tests.vqamodels import tiny_models
from tests.vqamodels.toy import SMALL
from vqamodels import Batch, Features, Inputs, MutantLoss, answer_vectors, create_model
from vqamodels.heads.css import Counterfactuals
from vqamodels.heads.debiasing import AdversarialRegularizer, LearnedMixin, Rubi
from vqamodels.heads.mutant import TypeExposure, answer_loss

MASKS = torch.tensor([[1, 1, 0, 0, 0], [0, 1, 1, 1, 1]])
TYPES = torch.tensor([0, 1, 1, 0])
PAIRS = torch.tensor([[0, 1], [2, 3]])
SCORES = F.one_hot(torch.tensor([0, 2, 4, 1]), 5).float()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def batch(inputs=None, scores=SCORES):
    return Batch(inputs, scores, TYPES, TYPES, PAIRS, 1.0)


def test_the_answer_loss_sums_over_answers():
    assert answer_loss(torch.zeros(4, 5), SCORES) == pytest.approx(5 * math.log(2))


def test_exposure_multiplies_each_probability_by_that_of_its_types():
    exposure, fused, logits = TypeExposure(6, MASKS), torch.randn(4, 6), 3 * torch.randn(4, 5)
    masked, types = exposure(fused, logits)
    expected = logits.sigmoid() * (types.softmax(1) @ MASKS.float())
    torch.testing.assert_close(masked.sigmoid(), expected)


@pytest.mark.parametrize("autocast", [False, True])
def test_extreme_logits_give_finite_gradients(autocast):
    loss = MutantLoss(6, torch.randn(5, 3), MASKS)
    loss.exposure.classifier[-1].bias.data = torch.tensor([500.0, -500.0])
    logits = (1e4 * torch.randn(4, 5)).requires_grad_()
    with torch.autocast("cpu", enabled=autocast):
        total = loss(torch.randn(4, 6), logits, SCORES, TYPES, PAIRS)
    total.backward()
    assert all(value.grad.isfinite().all() for value in [logits, *loss.parameters()])


@pytest.mark.parametrize("head", ["projection", "type_exposure", "pairwise"])
def test_each_head_works_alone_and_trains_all_its_parameters(head):
    weights = {"projection": 0, "type_exposure": 0, "pairwise": 0, head: 1}
    loss = MutantLoss(6, torch.randn(5, 3), MASKS, **weights)
    fused, logits = torch.randn(4, 6, requires_grad=True), torch.randn(4, 5)
    assert len(loss.terms(fused, logits, SCORES, TYPES, PAIRS)[1]) == 1
    loss(fused, logits, SCORES, TYPES, PAIRS).backward()
    assert all(value.grad.abs().sum() > 0 for value in [fused, *loss.parameters()])


def test_rows_without_a_target_or_a_partner_add_nothing_to_the_heads():
    loss = MutantLoss(6, torch.randn(5, 3), type_exposure=0)
    fused, logits = torch.randn(4, 6), torch.randn(4, 5)
    assert loss.terms(fused, logits, SCORES, None, None)[1]["pairwise"] == 0
    assert loss.terms(fused, logits, 0 * SCORES, None, PAIRS)[1] == {"projection": 0, "pairwise": 0}


def test_lmh_is_the_product_of_experts():
    priors, fused, logits = torch.rand(2, 5), torch.randn(4, 6), torch.randn(4, 5)
    lmh = LearnedMixin(6, priors, entropy=0.36)
    losses = lmh(batch(), Features(fused, fused, None), logits)
    prior = torch.stack([priors[TYPES], 1 - priors[TYPES]]) + torch.tensor(-1.0).sigmoid()
    bias = (prior ** F.softplus(lmh.gate(fused))).log().softmax(0)
    joint = F.normalize(bias * torch.stack([logits, -logits]).sigmoid(), p=1, dim=0)[0]
    torch.testing.assert_close(losses["answer"], 5 * F.binary_cross_entropy(joint, SCORES))
    torch.testing.assert_close(losses["lmh_entropy"], -0.36 * (bias * bias.log()).sum(0).mean())


def test_rubi_leaves_the_question_encoder_alone():
    question, logits = torch.randn(4, 6, requires_grad=True), torch.randn(4, 5, requires_grad=True)
    sum(Rubi(6, 5)(batch(), Features(question, question, None), logits).values()).backward()
    assert question.grad is None
    assert logits.grad.abs().sum() > 0


def test_areg_reverses_the_blind_gradient():
    question = torch.randn(4, 6, requires_grad=True)
    areg = AdversarialRegularizer(6, 5, reversal=0.5, entropy=1.0)
    (plain,) = torch.autograd.grad(F.cross_entropy(areg.blind(question), SCORES), question)
    sum(areg(batch(), Features(question, question, None), torch.randn(4, 5)).values()).backward()
    torch.testing.assert_close(question.grad, -0.5 * plain)


def test_css_hides_one_word_after_the_prefix_or_some_regions():
    rows, mask_token = 40, 1
    model = create_model("updn", num_answers=9, vocab_size=9, feature_dim=3, **SMALL["updn"])
    tokens, real = torch.tensor([0, 2, 3, 4, 5]).repeat(rows, 1), torch.ones(rows, 5, dtype=bool)
    inputs = Inputs(tokens, real, torch.randn(rows, 5, 3), torch.rand(rows, 5, 4), real)
    zeros = torch.zeros(rows, dtype=int)
    css = Counterfactuals(torch.tensor([2]), torch.tensor([0, 1]), mask_token)
    made = css(model, Batch(inputs, torch.ones(rows, 9), zeros, zeros, PAIRS, 0.0))
    masked, hidden = made.inputs.tokens == mask_token, ~made.inputs.region_mask
    assert not masked[:, :3].any()
    assert torch.equal(masked.sum(1), 1 - hidden.any(1).long())
    assert 0 < masked.sum() < rows
    assert not made.inputs.regions[hidden].any()
    assert (made.scores.sum(1) == 4).all()
    assert model.training
    assert all(weight.grad is None for weight in model.parameters())


@pytest.mark.parametrize("saved", ["{}", "\ufeff{}", "3 2\n\n{}\n"])
def test_glove_answers_are_means_of_their_words(tmp_path, saved):
    path = tmp_path / "glove.txt"
    path.write_text(saved.format("hot 2 0\r\ndog 0 2\nhot pot 7 7"))
    vectors = answer_vectors(["hot dog", "dog", "3 zebras", "okapi"], path)
    torch.testing.assert_close(vectors[:2], torch.tensor([[0.5**0.5, 0.5**0.5], [0, 1]]))
    torch.testing.assert_close(vectors.norm(dim=1), torch.ones(4))
    assert not torch.equal(vectors[2], vectors[3])


def test_a_damaged_glove_line_is_named(tmp_path):
    (tmp_path / "glove.txt").write_text("hot 1 2 3\ndog 1 2\n")
    with pytest.raises(ValueError, match="line 2"):
        answer_vectors(["hot dog"], tmp_path / "glove.txt")


def test_a_sentence_encoder_embeds_each_answer_on_its_own(tmp_path):
    folder = tiny_models.bert(tmp_path)
    together = answer_vectors(["red", "not the red patch"], folder)
    torch.testing.assert_close(together[:1], answer_vectors(["red"], folder))
    assert not torch.allclose(together[0], together[1])
