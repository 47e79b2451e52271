"""What PyTorch's calls with side effects require of their arguments."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any


def _add_scalar(tag: str, scalar_value: Any, *_: Any, **__: Any) -> None:
    from torch.utils.tensorboard.summary import scalar  # builds the record, and writes nothing

    scalar(tag, scalar_value)


def _add_scalars(main_tag: str, tag_scalar_dict: Mapping[str, Any], *_: Any, **__: Any) -> None:
    for value in tag_scalar_dict.values():
        _add_scalar(main_tag, value)


def _add_image(
    tag: str, img_tensor: Any, global_step: Any = None, walltime: Any = None, dataformats: str = "CHW"
) -> None:
    from torch.utils.tensorboard.summary import image

    image(tag, img_tensor, dataformats=dataformats)


def _add_images(
    tag: str, img_tensor: Any, global_step: Any = None, walltime: Any = None, dataformats: str = "NCHW"
) -> None:
    _add_image(tag, img_tensor, dataformats=dataformats)


STAND_INS: Mapping[str, Callable[..., Any]] = {
    "torch.SummaryWriter.add_scalar": _add_scalar,
    "torch.SummaryWriter.add_scalars": _add_scalars,
    "torch.SummaryWriter.add_image": _add_image,
    "torch.SummaryWriter.add_images": _add_images,
}
