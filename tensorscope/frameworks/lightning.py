"""Lightning. A rehearsal gets a module that logs nothing, and a trainer that takes one step of each kind."""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import torch

from tensorscope.frameworks.adapter import Adapter, Unknowable, signatures
from tensorscope.introspect import MISSING, class_names, instance_dict, is_a, short_name


class _QuietModule(torch.nn.Module):
    """Takes the place of `LightningModule`. What it does not offer is unknown, and no error."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> _QuietModule:
        module = super().__new__(cls)
        vars(module)["_given"] = arguments, keywords
        return module

    def __getattr__(self, name: str) -> Any:
        if name in ("trainer", "logger", "optimizers", "manual_backward", "print", "freeze", "unfreeze"):
            raise Unknowable
        if name in ("current_epoch", "global_step"):
            return 0
        return super().__getattr__(name)

    @property
    def device(self) -> torch.device:
        return next((parameter.device for parameter in self.parameters()), torch.device("cpu"))

    @property
    def hparams(self) -> Any:
        if "_hparams" not in instance_dict(self):
            raise Unknowable
        return instance_dict(self)["_hparams"]

    def save_hyperparameters(self, *_: Any, **__: Any) -> None:
        arguments, keywords = vars(self)["_given"]
        given = inspect.signature(type(self).__init__).bind(self, *arguments, **keywords)
        given.apply_defaults()
        vars(self)["_hparams"] = _Settings({**dict(list(given.arguments.items())[1:]), **keywords})

    def log(self, name: str, value: Any, *_: Any, **__: Any) -> None:
        """Raises as the real one would, and then leaves the outcome unknown: nothing was logged."""
        _loggable(name, value)
        raise Unknowable

    def log_dict(self, dictionary: Mapping[str, Any], *_: Any, **__: Any) -> None:
        for name, value in dictionary.items():
            _loggable(name, value)
        raise Unknowable


class _Settings(dict[str, Any]):
    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise Unknowable
        return self[name]


def _loggable(name: str, value: Any) -> None:
    if is_a(value, torch.Tensor):
        if value.numel() != 1:
            raise ValueError(f"`self.log({name}, ...)` was called, but the tensor must have a single element.")
    elif not is_a(value, numbers.Number) and "torchmetrics.Metric" not in class_names(value):
        raise ValueError(f"`self.log({name}, ...)` was called, but `{short_name(value)}` values cannot be logged")


def _step(model: Any, method: str, loader: Any) -> None:
    step = getattr(model, method, None)
    if step is None or loader is None:
        return
    if not is_a(loader, torch.utils.data.DataLoader):
        raise Unknowable
    training = method == "training_step"
    model.train(training)
    with torch.set_grad_enabled(training):
        step(*(next(iter(loader)), 0)[: len(inspect.signature(step).parameters)])


def _fit(model: Any, train_dataloaders: Any = None, val_dataloaders: Any = None, *_: Any, **__: Any) -> Any:
    if train_dataloaders is None:
        raise Unknowable
    _step(model, "validation_step", val_dataloaders)
    _step(model, "training_step", train_dataloaders)
    return MISSING


def _evaluation(method: str) -> Callable[..., Any]:
    def run(model: Any = None, dataloaders: Any = None, *_: Any, **__: Any) -> Any:
        if model is None or dataloaders is None:
            raise Unknowable
        _step(model, method, dataloaders)
        return MISSING

    return run


def _by_full_name(members: Mapping[str, Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    packages = ("lightning", "pytorch_lightning")
    return {f"{package}.{name}": member for package in packages for name, member in members.items()}


class LightningAdapter(Adapter):
    libraries = ("lightning", "pytorch_lightning")
    about_tensors = False
    operations = signatures(("log_value", "log", "self name input"), ("log_value", "log_dict", "self input"))
    substitutes = _by_full_name({"LightningModule": _QuietModule})
    stand_ins = _by_full_name(
        {
            "Trainer.fit": _fit,
            "Trainer.validate": _evaluation("validation_step"),
            "Trainer.test": _evaluation("test_step"),
            "Trainer.predict": _evaluation("predict_step"),
        }
    )

    def allows(self, thing: Any) -> bool:
        return short_name(thing) == "AttributeDict"


ADAPTER = LightningAdapter()
