"""The transformers rows. Nothing here imports torch or the library."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import ModelSpec, Rates
from shipbench.baselines.weights.sources import hub_file

IMAGENET_INPUT = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
_LABELS = ("id2label", "label2id", "num_labels")  # the task sets these


def spec_for(source: str) -> ModelSpec:
    """The entry for a name on the hub, or for the absolute path of a folder that `save_pretrained` wrote."""
    return ModelSpec(
        name=Path(source).name,
        title=Path(source).name,
        factory="shipbench.baselines.transformers.adapter:build",
        source="transformers",
        coco=source,
        kind="transformer",
        whole_images=True,
        rates=Rates("adamw", 1e-4, 16, 1e-4, clip=0.1, backbone_lr=0.1),  # DETR's, which its heirs keep
        extra="transformers",
    )


def described(spec: ModelSpec) -> ModelSpec:
    """With the model's config in its options, so that a record rebuilds the network without the hub or the folder."""
    source = str(spec.coco)
    if not Path(source).is_absolute() and source.count("/") != 1:
        raise ModelError(f"{source} is neither a folder nor a name on the Hugging Face hub, such as owner/model.")
    config, processor = _read(source, "config.json"), _read(source, "preprocessor_config.json")
    config = {key: value for key, value in config.items() if key not in _LABELS}
    options: dict[str, Any] = {"config": config, "overrides": spec.options}
    if processor.get("do_normalize", True):
        options |= {key: processor.get(f"image_{key}") or usual for key, usual in IMAGENET_INPUT.items()}
    has_weights = not Path(source).is_absolute() or any(Path(source).glob("*.safetensors"))
    return replace(spec, options=options, coco=source if has_weights else None)


def _read(source: str, name: str) -> dict[str, Any]:
    file = Path(source, name) if Path(source).is_absolute() else hub_file(source, name)
    try:
        settings = json.loads(file.read_bytes())
    except FileNotFoundError as error:
        raise ModelError(
            f"{source} has no {name}. Save the model and its image processor there, each with `save_pretrained`."
        ) from error
    except (OSError, ValueError) as error:
        raise ModelError(f"{file} is not readable as JSON: {error}. Save or download it again.") from error
    if not isinstance(settings, dict):
        raise ModelError(f"{file} holds no settings. Save or download it again.")
    return settings


# As the library's script that converts its authors' checkpoints states it. Training it from scratch needs no download.
_D_FINE_S = {
    "model_type": "d_fine",
    "backbone_config": {
        "model_type": "hgnet_v2",
        "out_indices": [2, 3, 4],
        "hidden_sizes": [128, 256, 512, 1024],
        "stem_channels": [3, 16, 16],
        "stage_in_channels": [16, 64, 256, 512],
        "stage_mid_channels": [16, 32, 64, 128],
        "stage_out_channels": [64, 256, 512, 1024],
        "stage_num_blocks": [1, 1, 2, 1],
        "stage_numb_of_layers": [3, 3, 3, 3],
        "use_learnable_affine_block": True,
    },
    "encoder_in_channels": [256, 512, 1024],
    "hidden_expansion": 0.5,
    "depth_mult": 0.34,
    "decoder_layers": 3,
    "decoder_n_points": [3, 6, 3],
}

MODELS: tuple[ModelSpec, ...] = (
    replace(
        spec_for("ustc-community/dfine-small-coco"), name="d-fine-s", title="D-FINE-S", options={"config": _D_FINE_S}
    ),
)
