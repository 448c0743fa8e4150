"""One test for each of five defects in the code that MUTANT's authors released."""

import pytest
import torch
import torch.nn.functional as F
from msgspec.structs import replace

import vqadata
import vqamodels
from tests.vqamodels.toy import ALL_HEADS, configure
from vqamodels.checkpoint import load_checkpoint
from vqamodels.training.trainer import Trainer


def first_step(toy, tmp_path):
    trainer = Trainer(configure(toy, tmp_path, heads=ALL_HEADS))
    objective, batch = trainer.setup.objective, next(trainer.batches())
    predicted = objective.mutant.project_features(
        objective.backbone.forward_features(batch.inputs).fused
    )
    descriptions = trainer.setup.train.vocabulary.descriptions
    vectors = vqamodels.answer_vectors(descriptions, toy / "glove.txt")
    return objective(batch), batch, predicted, objective.mutant.project_answers(vectors)


def test_gold_vectors_are_the_answers_own_and_not_random(toy, tmp_path):
    losses, batch, predicted, answers = first_step(toy, tmp_path)
    gold = answers[batch.scores.argmax(1)]
    distances = [
        F.cosine_similarity(gold[a], gold[b], 0)
        - F.cosine_similarity(predicted[a], predicted[b], 0)
        for a, b in batch.pairs
    ]
    torch.testing.assert_close(losses["pairwise"], torch.stack(distances).abs().sum() / 8)


def test_the_gold_type_is_never_used_to_predict(toy, trained):
    samples, features = vqadata.load(toy / "val.jsonl"), [toy / "features"]
    mislabelled = [
        replace(s, answers=[], answer_type="number", question_type="how") for s in samples
    ]
    answers = vqamodels.predict(trained.checkpoint, samples, features=features)
    assert vqamodels.predict(trained.checkpoint, mislabelled, features=features) == answers


def test_the_cosine_is_over_dimensions_and_all_answers_are_projected_alike(toy, tmp_path):
    losses, batch, predicted, answers = first_step(toy, tmp_path)
    cosines = F.cosine_similarity(predicted[:, None], answers[None], dim=2)
    expected = F.cross_entropy(cosines, batch.scores.argmax(1))
    torch.testing.assert_close(losses["projection"], expected)


def test_the_type_mask_is_used_in_training_and_prediction(toy, trained, tmp_path):
    trainer = Trainer(configure(toy, tmp_path, heads={"type_exposure": 1.0}))
    objective, batch = trainer.setup.objective, next(trainer.batches())
    before = objective(batch)["answer"]
    objective.mutant.exposure.masks.fill_(1)
    assert objective(batch)["answer"] != before

    model = vqamodels.TrainedModel(trained.checkpoint)
    model.exposure.masks[:] = torch.tensor([label == "cyan" for label in model.labels])
    answers = vqamodels.predict(model, vqadata.load(toy / "val.jsonl"), features=[toy / "features"])
    assert set(answers.values()) == {"cyan"}


def test_checkpoints_are_chosen_on_validation_and_never_on_test(toy, tmp_path):
    val = vqadata.load(toy / "val.jsonl")
    vqadata.save([replace(sample, split="test") for sample in val], tmp_path / "minival.jsonl")
    vqadata.save(val, tmp_path / "vqacp_v2_test.jsonl")
    for name in ("minival.jsonl", "vqacp_v2_test.jsonl"):
        with pytest.raises(ValueError, match="is a test split"):
            vqamodels.train(configure(toy, tmp_path, data={"val": str(tmp_path / name)}))
    with pytest.raises(ValueError, match="unknown field `test`"):
        configure(toy, tmp_path, data={"test": "test.jsonl"})

    # Validation answers that learning leads away from: the best step is not the last.
    flipped = [replace(s, answers=["yes" if s.answers == ["no"] else "no"]) for s in val]
    vqadata.save(flipped, tmp_path / "flipped.jsonl")
    data, training = {"val": str(tmp_path / "flipped.jsonl")}, {"steps": 40, "validate_every": 4}
    result = vqamodels.train(configure(toy, tmp_path / "run", data=data, training=training))
    assert load_checkpoint(result.checkpoint)[0].progress.step == result.step < 40
    answers = vqamodels.predict(result.checkpoint, flipped, features=[toy / "features"])
    assert vqadata.score(flipped, answers).overall == result.accuracy
