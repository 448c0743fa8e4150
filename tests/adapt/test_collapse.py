import math

import pytest
import torch

from vqa_adapt import CollapseMonitor

FEATURES = torch.randn(50, 3, 4, generator=torch.Generator().manual_seed(0))


def check(monitor=None, **change):
    healthy = {"source": FEATURES, "target": FEATURES / 2 + 1, "source_accuracy": 70}
    return (monitor or CollapseMonitor()).check(**healthy | change)


def test_a_healthy_run():
    report = check(baseline_accuracy=75, discriminator_accuracy=0.55)
    assert not (report.collapsed or report.reasons or report.warnings)
    assert report.source_variance == pytest.approx(FEATURES.var(0, correction=0).mean().item())
    assert report.target_variance == pytest.approx(report.source_variance / 4)


@pytest.mark.parametrize(
    "change, reason",
    [
        ({"baseline_accuracy": 95}, "source accuracy is 70, against 95"),
        ({"target": FEATURES[:1].expand(9, -1, -1)}, "target features have variance"),
        ({"source": FEATURES * 0, "target": FEATURES * 0}, "source features have variance 0"),
        ({"target": FEATURES * math.inf}, "target features are not finite"),
        ({"discriminator_accuracy": 0.1}, "right 10% of the time"),
    ],
)
def test_each_sign_of_collapse(change, reason):
    report = check(**change)
    assert report.collapsed and reason in report.reasons[0]


def test_domains_still_apart_are_a_warning():
    report = check(discriminator_accuracy=0.99)
    assert not report.collapsed and "still apart" in report.warnings[0]


def test_a_fall_from_the_best_is_seen_after_a_restart_and_a_recovery_too():
    monitor, restored = CollapseMonitor(), CollapseMonitor()
    assert not check(monitor, source_accuracy=20).collapsed
    check(monitor)
    restored.load_state_dict(monitor.state_dict())
    report = check(restored, source=FEATURES / 20, target=FEATURES / 20, source_accuracy=40)
    assert len(report.reasons) == 3 and report.best_accuracy == 70
    assert not check(restored).collapsed


def test_padding_is_not_variance():
    mask = torch.tensor([[True, True, False]] * 50)
    mask[::2, 1] = False
    padded = torch.ones_like(FEATURES).where(mask[..., None], FEATURES)
    assert check(target=padded, target_mask=mask).target_variance == 0


@pytest.mark.parametrize(
    "change, message",
    [
        ({"source_accuracy": math.nan}, "source_accuracy"),
        ({"discriminator_accuracy": 52}, "from 0 to 1"),
        ({"target": FEATURES[:1]}, "two samples"),
        ({"target_mask": torch.zeros(50, 3)}, "keeps nothing"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        check(**change)
