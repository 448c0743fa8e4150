import pytest
import torch
from transformers import BertModel, LxmertModel

from tests.vqamodels import tiny_models
from tests.vqamodels.toy import SMALL
from vqamodels import Inputs, create_model, list_models

OWN = "tests.vqamodels.own_backbone:BagOfWords"
SIZES = {"num_answers": 7, "vocab_size": len(tiny_models.TOKENS), "feature_dim": 3}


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
def model(request):
    return create_model(request.param, **SIZES, **SMALL.get(request.param, {})).eval()


def test_the_two_halves_make_the_whole(model):
    features = model.forward_features(inputs())
    assert features.fused.shape == (2, model.fused_dim)
    assert features.question.shape == (2, model.question_dim)
    assert model(inputs()).shape == (2, 7)
    torch.testing.assert_close(model.forward_head(features.fused), model(inputs()))
    assert model.word_embeddings().num_embeddings == SIZES["vocab_size"]


def test_padding_and_other_rows_change_nothing(model):
    batch = inputs()
    alone = Inputs(*(part[:1, :n] for part, n in zip(batch, (3, 3, 2, 2, 2), strict=True)))
    torch.testing.assert_close(model(alone), model(batch)[:1])


def test_each_side_is_represented_without_the_other(model):
    batch, other = inputs(), inputs(1)
    features = model.forward_features(batch)
    new_image = model.forward_features(batch._replace(regions=other.regions))
    new_question = model.forward_features(batch._replace(tokens=other.tokens))
    torch.testing.assert_close(new_image.question, features.question)
    torch.testing.assert_close(new_question.visual, features.visual)
    assert torch.equal(new_image.fused, features.fused) == (features.visual is None)
    assert not torch.equal(new_question.fused, features.fused)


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
