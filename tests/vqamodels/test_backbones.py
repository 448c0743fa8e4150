"""The contract that every backbone keeps, on stored features and behind the pixel stem."""

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from transformers import BertModel, LxmertModel

import vqadata
from tests.vqamodels import tiny_models
from tests.vqamodels.toy import ALL_HEADS, SMALL, configure
from vqadata import shapes
from vqamodels import (
    Inputs,
    Stem,
    TrainedModel,
    create_extractor,
    create_model,
    extract_features,
    list_models,
    predict,
    train,
)
from vqamodels.backbones import model_class
from vqamodels.backbones.base import grid_boxes
from vqamodels.config import HeadsConfig

OWN = "tests.vqamodels.own_backbone:BagOfWords"
SIZES = {"num_answers": 7, "vocab_size": len(tiny_models.TOKENS), "feature_dim": 3}
STEM = Stem(channels=[6], strides=[2])


def inputs(seed=0):
    torch.manual_seed(seed)
    return Inputs(
        torch.randint(1, SIZES["vocab_size"], (2, 5)),
        torch.arange(5) < torch.tensor([[3], [5]]),
        torch.randn(2, 4, 3),
        torch.rand(2, 4, 4),
        torch.arange(4) < torch.tensor([[2], [4]]),
    )


@pytest.fixture(params=[*list_models(), OWN])
def name(request):
    return request.param


@pytest.fixture(params=[None, STEM], ids=["features", "pixels"])
def stem(request):
    return request.param


@pytest.fixture
def model(name, stem):
    torch.manual_seed(0)
    return create_model(name, **SIZES, stem=stem, **SMALL.get(name, {})).eval()


@pytest.fixture
def batches(name, stem):
    """Two batches that this model can take: pictures, a grid, or padded regions."""

    def fit(batch):
        if stem is not None:
            batch = batch._replace(regions=torch.randn(2, 4, 4 * 3))
        elif name == "tbd":
            batch = batch._replace(boxes=grid_boxes(2).expand(2, -1, -1))
        else:
            return batch
        return batch._replace(region_mask=torch.ones(2, 4, dtype=torch.bool))

    return fit(inputs(0)), fit(inputs(1))


def test_the_two_halves_make_the_whole(model, batches):
    batch = batches[0]
    features = model.forward_features(batch)
    assert features.fused.shape == (2, model.fused_dim)
    assert features.question.shape == (2, model.question_dim)
    assert model(batch).shape == (2, 7)
    torch.testing.assert_close(model.forward_head(features.fused), model(batch))
    torch.testing.assert_close(model.forward_visual(batch), features.visual)
    assert model.word_embeddings().num_embeddings == SIZES["vocab_size"]


@pytest.mark.gpu
def test_a_gpu_gives_the_logits_of_the_cpu(model, batches):
    wanted = model(batches[0])
    on_gpu = Inputs(*(part.cuda() for part in batches[0][:5]))
    # cuDNN rounds the inputs of convolutions and recurrent layers to TF32.
    torch.testing.assert_close(model.cuda()(on_gpu).cpu(), wanted, atol=2e-3, rtol=2e-3)


def test_padding_and_other_rows_change_nothing(model, batches):
    batch = batches[0]
    lengths = [3] * 2 + [batch.region_mask[0].sum()] * 3
    alone = Inputs(*(part[:1, :n] for part, n in zip(batch[:5], lengths, strict=True)))
    torch.testing.assert_close(model(alone), model(batch)[:1])


def test_shared_images_give_what_their_copies_give(model, stem, batches):
    if stem is None and not model.shares_images:
        pytest.skip("it is given a copy for each question")
    batch, other = batches
    shared = batch._replace(
        tokens=torch.cat([batch.tokens, other.tokens]),
        token_mask=torch.cat([batch.token_mask, other.token_mask]),
        images=torch.tensor([1, 0, 1, 1]),
    )
    torch.testing.assert_close(model(shared), model(shared.by_question()))


def test_each_side_is_represented_without_the_other(name, model, batches):
    batch, other = batches
    counting = vqadata.Sample("0", "0", "?", [], program=shapes.parse("How many cubes are there?"))
    programs = model.encode_programs([counting] * 2)
    if programs is not None:  # an untrained parser's program may not look at the image
        batch = batch._replace(programs=torch.from_numpy(programs).long())
    features = model.forward_features(batch)
    new_image = model.forward_features(batch._replace(regions=other.regions))
    new_question = model.forward_features(batch._replace(tokens=other.tokens))
    torch.testing.assert_close(new_image.question, features.question)
    torch.testing.assert_close(new_question.visual, features.visual)
    assert torch.equal(new_image.fused, features.fused) == (name == "question_only")
    assert not torch.equal(new_question.question, features.question)
    assert torch.equal(new_question.fused, features.fused) == (programs is not None)


def test_attention_is_over_the_regions_that_the_model_saw(name, model, batches):
    batch = batches[0]
    features = model.forward_features(batch)
    if features.attention is None:
        assert name not in ("updn", "mac", "tbd")
        return
    boxes = batch.boxes if features.boxes is None else features.boxes
    assert features.attention.shape[::2] == boxes.shape[:2]
    assert ((features.attention >= 0) & (features.attention <= 1)).all()
    assert not (features.attention * ~batch.region_mask.unsqueeze(1)).any()


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """A tiny shapes world, whose questions have programs, and its mutants."""
    folder = tmp_path_factory.mktemp("world")
    shapes.write_world(folder, images=3, size=48)
    samples = list(vqadata.load(folder / "samples.jsonl"))
    mutation = {"kind": "mask", "effect": "keeps"}
    mutants = [
        replace(s, question_id=f"{s.question_id}-m", parent_id=s.question_id, mutation=mutation)
        for s in samples
    ]
    vqadata.save(mutants, folder / "mutants.jsonl")

    def quarters(image):
        return np.asarray(image.resize((2, 2))).reshape(4, 3) / 255, grid_boxes(2).numpy() * 48

    extract_features(samples, folder / "features", create_extractor(quarters, name="quarters"))
    extract_features(samples, folder / "pixels", create_extractor("pixels:8"))
    return folder


@pytest.mark.parametrize(
    "precision", ["fp32", *(pytest.param(half, marks=pytest.mark.gpu) for half in ("bf16", "fp16"))]
)
def test_it_trains_with_mutants_heads_and_its_checkpoint_answers(
    name, stem, precision, toy, world, tmp_path
):
    data = {
        "train": str(world / "samples.jsonl"),
        "val": None,
        "holdout": 0.3,
        "mutants": [str(world / "mutants.jsonl")],
        "features": [str(world / ("features" if stem is None else "pixels"))],
    }
    training = {"steps": 2, "precision": precision}
    config = configure(toy, tmp_path, name, data=data, heads=ALL_HEADS, training=training)
    config = replace(config, model=replace(config.model, stem=stem))
    if not model_class(name).takes_heads:
        with pytest.raises(ValueError, match="no fused representation"):
            train(config)
        config = replace(config, heads=HeadsConfig())
    trained = TrainedModel(train(config).checkpoint, trust_code=True)
    assert (trained.exposure is not None) == trained.backbone.takes_heads
    samples = vqadata.load(data["train"])
    answers = predict(trained, samples, features=data["features"])
    assert len(answers) == len(samples)
    assert set(answers.values()) <= set(trained.labels)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("updown", {}, "unknown model 'updown'"),
        ("updn", {"widht": 3}, "no option 'widht'"),
        ("updn", {"width": "wide"}, "option 'width' of updn: Expected `int`"),
        ("lxmert", {"cross_layers": 0}, "Expected `int` >= 1"),
        ("updn", {"pretrained": "x"}, "no pretrained weights"),
        ("pathlib:Path", {}, "not a subclass"),
        ("no_such_module:Model", {}, "cannot import"),
    ],
)
def test_mistakes_are_named(name, options, message):
    with pytest.raises(ValueError, match=message):
        create_model(name, **options)


def test_lxmert_from_a_folder_computes_what_transformers_does(tmp_path):
    folder, batch = tiny_models.lxmert(tmp_path), inputs()
    expected = LxmertModel.from_pretrained(folder)(
        batch.tokens, batch.regions, batch.boxes, batch.token_mask, batch.region_mask
    )
    model = create_model("lxmert", **SIZES, pretrained=folder).eval()
    torch.testing.assert_close(model.forward_features(batch).fused, expected.pooled_output)
    with pytest.raises(ValueError, match="needs the features it was trained on"):
        create_model("lxmert", **SIZES | {"feature_dim": 9}, pretrained=folder)


def test_lxmert_from_bert_reads_the_question_as_bert_does(tmp_path):
    folder, batch = tiny_models.bert(tmp_path), inputs()
    words = BertModel.from_pretrained(folder)(batch.tokens, batch.token_mask).last_hidden_state
    model = create_model("lxmert", **SIZES, pretrained=folder).eval()
    torch.testing.assert_close(model.forward_features(batch).question[0], words[0, :3].mean(0))
