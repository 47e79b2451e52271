"""Hugging Face Transformers. Models and tokenizers are rehearsed on copies; `Trainer` and the hub never are."""

from __future__ import annotations

import copy
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from tensorscope.frameworks.adapter import Adapter, Meter, Part, Unknowable
from tensorscope.introspect import MISSING, class_names, instance_dict, library_name, module_name, short_name

_PURE_MODULES = tuple(
    f"transformers.{name}"
    for name in """models. modeling_ configuration_utils activations pytorch_utils masking_utils cache_utils loss.
    generation.utils generation.configuration_utils generation_utils tokenization_ utils.generic
    data.data_collator""".split()
)
_IMPURE_PREFIXES = ("from_", "save", "push_", "load", "register_", "train_new", "to_json_file", "set_attn", "Auto")
_COPIED_WHOLE = ("Tokenizer", "Encoding", "AddedToken")
_LARGEST_VOCABULARY = 60_000  # copying a tokenizer is one call, which no time limit can stop


class TransformersAdapter(Adapter):
    libraries = ("transformers", "tokenizers")
    about_tensors = False

    def parts(self, value: Any) -> Iterable[Part] | None:
        names, state = class_names(value), instance_dict(value)
        if "transformers.ModelOutput" in names:
            return [Part(f".{name}", state.get(name)) for name in dict.keys(value)]
        if {"transformers.BatchEncoding", "transformers.BatchFeature"} & set(names):
            return [Part(f"[{name!r}]", member) for name, member in state["data"].items() if type(name) is str]
        return None

    def allows(self, thing: Any) -> bool:
        name = short_name(thing)
        pure = module_name(thing).startswith(_PURE_MODULES) or name == "EvalPrediction"
        return pure and not name.startswith(_IMPURE_PREFIXES)

    def copy(self, value: Any, meter: Meter) -> Any:
        if library_name(type(value)) != "tokenizers":
            return MISSING
        name = short_name(value)
        if name not in _COPIED_WHOLE or (name == "Tokenizer" and value.get_vocab_size() > _LARGEST_VOCABULARY):
            raise Unknowable
        try:
            return copy.deepcopy(value)
        except Exception:  # it holds a step that is written in Python
            raise Unknowable from None

    @contextmanager
    def isolate(self, meter: Meter) -> Iterator[None]:
        """A warning that is given only once must not be used up by a rehearsal."""
        logger = logging.getLogger("transformers")
        level = logger.level
        logger.setLevel(logging.CRITICAL)
        try:
            with mock.patch.object(logging.Logger, "warning_once", lambda *_, **__: None, create=True):
                yield
        finally:
            logger.setLevel(level)


ADAPTER = TransformersAdapter()
