"""Loading a transformers object detector."""

from typing import Any

from transformers import AutoModelForObjectDetection, ResNetConfig

from vqamodels.devices import default_device
from vqamodels.hub import load_pretrained

_RESNET_DEPTHS = {"resnet50": [3, 4, 6, 3], "resnet101": [3, 4, 23, 3]}


def load_detector(source: str, config: Any) -> Any:
    """The public DETR checkpoints name timm's ResNet. transformers' own computes the same."""
    backbone = getattr(config, "backbone_config", None)
    depths = _RESNET_DEPTHS.get(getattr(backbone, "backbone", ""))
    options = {}
    if config.model_type == "detr" and depths and not config.dilation:
        config.backbone_config = ResNetConfig(depths=depths)  # gives its last stage
        options["key_mapping"] = _resnet_names()
    model = load_pretrained(AutoModelForObjectDetection, source, config=config, **options)
    return model.to(default_device())


def _resnet_names() -> dict[str, str]:
    """Patterns from timm's names of a ResNet's weights to transformers'."""
    names = {}
    for old, part, place in (("conv", "convolution", 0), ("bn", "normalization", 1)):
        names[rf"\.model\.{old}1\."] = f".model.embedder.embedder.{part}."
        for stage in range(4):
            before, after = rf"\.layer{stage + 1}\.(\d+)\.", rf".encoder.stages.{stage}.layers.\1."
            names[rf"{before}downsample\.{place}\."] = f"{after}shortcut.{part}."
            for layer in range(3):
                names[rf"{before}{old}{layer + 1}\."] = f"{after}layer.{layer}.{part}."
    return names
