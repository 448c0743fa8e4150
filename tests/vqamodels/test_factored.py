"""RelNet and MAC compute what their papers' equations do."""

import pytest
import torch

from tests.vqamodels.direct_relnet import direct_relnet
from vqamodels import Inputs, create_model
from vqamodels.backbones import dense, pairs
from vqamodels.backbones.base import grid_boxes

SIZES = {"num_answers": 7, "vocab_size": 9, "feature_dim": 3, "word_dim": 4, "dropout": 0.0}


def inputs(counts=(9, 9, 9)):
    torch.manual_seed(0)
    return Inputs(
        torch.randint(9, (3, 5)),
        torch.ones(3, 5, dtype=torch.bool),
        torch.randn(3, 9, 3, requires_grad=True),
        grid_boxes(3).expand(3, -1, -1),
        torch.arange(9) < torch.tensor(counts).unsqueeze(1),
    )


@pytest.mark.parametrize("counts", [(9, 9, 9), (1, 9, 4)])
@pytest.mark.parametrize(("width", "layers"), [(33, 4), (16, 1)])
@pytest.mark.parametrize("onednn", {dense._HAS_ONEDNN, False})
def test_relnet_has_the_direct_outputs_and_gradients(monkeypatch, counts, width, layers, onednn):
    monkeypatch.setattr(dense, "_HAS_ONEDNN", onednn)
    monkeypatch.setattr(pairs, "_CHUNK", 2 * 81 * width)  # a chunk of two questions, then of one
    batch = inputs(counts)
    model = create_model("relnet", **SIZES, width=width, pair_layers=layers, question_width=6)

    def results(form):
        logits = form(batch)
        (slope,) = torch.autograd.grad(logits.sum(), batch.regions, create_graph=True)
        loss = logits.square().sum() + slope.square().sum()
        return logits, torch.autograd.grad(loss, [batch.regions, *form.parameters()])

    torch.testing.assert_close(results(model), results(direct_relnet(model)))


@pytest.mark.parametrize("name", ["relnet", "mac"])
def test_they_train_in_bfloat16(name):
    batch, model = inputs(), create_model(name, **SIZES, width=16, head_width=16)
    with torch.autocast("cpu", torch.bfloat16):
        logits = model(batch)
    logits.sum().backward()
    torch.testing.assert_close(logits.float(), model(batch), atol=0.1, rtol=0.1)
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


def test_mac_reads_as_its_equations_say():
    batch, model = inputs(), create_model("mac", **SIZES, width=7, steps=3)
    unit, steps = model.read, []
    unit.register_forward_hook(lambda _, given, output: steps.append((*given[:2], *output)))
    knowledge = model.forward_features(batch).visual
    assert len(steps) == 3
    for control, memory, read, attention in steps:
        related = unit.memory(memory).unsqueeze(1) * unit.knowledge(knowledge)
        interaction = unit.interaction(torch.cat([related, knowledge], 2))
        control = torch.nn.functional.layer_norm(control, [7])
        expected = ((control.unsqueeze(1) * interaction) @ unit.score).softmax(1)
        torch.testing.assert_close(attention, expected)
        torch.testing.assert_close(read, (expected.unsqueeze(2) * knowledge).sum(1))


@pytest.mark.parametrize("row", [0, 2])
def test_macs_convolutions_refuse_a_detectors_regions(row):
    boxes = grid_boxes(3).repeat(3, 1, 1)
    boxes[row] = torch.rand(9, 4)
    with pytest.raises(ValueError, match="not one"):
        create_model("mac", **SIZES, width=8)(inputs()._replace(boxes=boxes))
