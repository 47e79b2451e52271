"""The one door into a rehearsal.

Nothing inside refers to the user's code or state: data is copied, the user's functions become
interpreted ones, their classes get twins made of those, and library code enters only if it is pure.
All else is Opaque. That is why library code may run freely on whatever is inside.
"""

from __future__ import annotations

import abc
import collections
import functools
import inspect
import sys
import types
import weakref
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from tensorscope import limits
from tensorscope.frameworks import adapter_for, adapters, facts_of
from tensorscope.frameworks.adapter import Meter, TooLarge, Unknowable
from tensorscope.frameworks.opaque import UNKNOWN, Opaque, is_opaque
from tensorscope.introspect import (
    C_ROUTINES,
    MISSING,
    instance_dict,
    is_a,
    is_library_file,
    is_user_class,
    library_name,
    short_name,
)
from tensorscope.rehearsal.scope import Definition, Scope
from tensorscope.source.notebook import Notebook
from tensorscope.source.site import Site

FEW_SAMPLES = 2
DEFINITION = "__rehearsed_definition__"

_IMMUTABLE = {type(None), bool, int, float, complex, str, bytes, range, type(...), Opaque, types.ModuleType}
_NOT_IN_TWINS = {"__dict__", "__weakref__", "_abc_impl", "__del__", "__init_subclass__", "__slots__", "__orig_bases__"}
_KEPT_IN_TWINS = {"__dataclass_fields__", "__dataclass_params__", "__annotations__", "__parameters__"}


class FunctionMaker(Protocol):
    def make(self, definition: Definition) -> Callable[..., Any]: ...

    def redefine(self, site: Site, scope: Scope) -> Any: ...


class Sandbox:
    def __init__(self, notebook: Notebook, meter: Meter, functions: FunctionMaker) -> None:
        self.notebook, self.meter, self.functions = notebook, meter, functions
        meter.admit = self.admit
        self.batch: int | None = None
        self.stood_in = 0
        self.left_out_for_size = False
        self._copies: dict[int, tuple[Any, Any]] = {}
        self._global_scopes: dict[int, Scope] = {}
        self._own_classes: set[type] = set()
        self._depth = 0

    def globals_for(self, live: Mapping[str, Any]) -> Scope:
        if id(live) not in self._global_scopes:
            self._global_scopes[id(live)] = Scope(self.admit, None, live)
        return self._global_scopes[id(live)]

    def admit(self, value: Any) -> Any:
        """What a rehearsal may have in place of a live value."""
        if type(value) in _IMMUTABLE or is_a(value, types.ModuleType):
            return value
        if id(value) not in self._copies:
            if self._depth > limits.NESTING * 2:
                return UNKNOWN
            self.meter.deadline.check()
            self._depth += 1
            try:
                self._remember(value, self._copy(value))
            except TooLarge:
                self.left_out_for_size = True
                self._remember(value, Opaque(type(value)))
            except Unknowable:
                self._remember(value, Opaque(type(value)))
            finally:
                self._depth -= 1
        return self._copies[id(value)][1]

    def original(self, copy: Any) -> Any:
        """The live value that `copy` stands for, or MISSING."""
        return next((live for live, twin in self._copies.values() if twin is copy), MISSING)

    def screen(self, found: Any) -> Any:
        """An attribute of a value that is already inside. Only its code needs a second look."""
        function = found.__func__ if type(found) is types.MethodType else found
        if type(function) is types.FunctionType:
            return found if self._is_inside(function) or self._allows(function) else UNKNOWN
        if is_a(found, type):
            return self.admit(found)
        is_library_code = callable(found) and not is_opaque(found) and not self.owns(type(found))
        return UNKNOWN if is_library_code and not self._allows(found) else found

    def owns(self, cls: type) -> bool:
        return cls in self._own_classes

    def adopt(self, cls: type) -> type:
        self._own_classes.add(cls)
        self._remember(cls, cls)
        return cls

    def stand_in(self, name: str) -> Callable[..., Any] | None:
        test = next((found for adapter in adapters() if (found := adapter.stand_ins.get(name))), None)
        if test is None:
            return None

        def tested(*arguments: Any, **keywords: Any) -> Any:
            result = test(*arguments, **keywords)
            self.stood_in += 1
            return UNKNOWN if result is MISSING else result

        return tested

    def _remember(self, original: Any, copy: Any) -> Any:
        self._copies[id(original)] = original, copy
        return copy

    def _is_inside(self, function: types.FunctionType) -> bool:
        own_code = function.__module__.startswith("tensorscope.") if function.__module__ else False
        return own_code or DEFINITION in vars(function) or function.__code__.co_filename == "<string>"

    def _allows(self, thing: Any) -> bool:
        if type(thing) is types.FunctionType and not is_library_file(thing.__code__.co_filename):
            return False
        adapter = adapter_for(library_name(thing))
        return adapter is not None and adapter.allows(thing)

    def _copy(self, value: Any) -> Any:
        kind = type(value)
        if len(self._copies) > limits.COPIED_OBJECTS:
            raise TooLarge
        if kind is types.FunctionType:
            wrapper = self._adapted(value) if "__wrapped__" in vars(value) else MISSING
            return self._function(value) if wrapper is MISSING else wrapper
        if kind is types.MethodType and not self._is_shared_generator(value.__self__):
            return types.MethodType(self.admit(value.__func__), self.admit(value.__self__))
        if kind in C_ROUTINES or kind is types.MethodType:
            return self._routine(value)
        if is_a(value, type):
            return self._twin(value) if is_user_class(value) else self._library(value)
        if kind in (staticmethod, classmethod):
            return kind(self.admit(value.__func__))
        if kind is property:
            return property(self.admit(value.fget), self.admit(value.fset))
        if kind is functools.partial:
            return functools.partial(self.admit(value.func), *self.admit(value.args), **self.admit(value.keywords))
        if kind is weakref.ref:  # recurrent layers watch their own weights through these
            target = self.admit(value())
            return UNKNOWN if target is None or is_opaque(target) else weakref.ref(target)
        if kind is slice:
            return slice(*self.admit((value.start, value.stop, value.step)))
        if (copy := self._adapted(self._first_samples(value))) is not MISSING:
            return copy
        return self._routine(value) if "cython_function" in short_name(kind) else self._instance(value)

    def _first_samples(self, value: Any) -> Any:
        """Of a batch that a variable holds, directly or in a list or dict. Weights lie deeper, inside layers."""
        facts = facts_of(value) if self.batch and self._depth <= 2 and not is_user_class(type(value)) else None
        return value[:FEW_SAMPLES] if facts and facts.shape[:1] == (self.batch,) else value

    def _adapted(self, value: Any) -> Any:
        copies = (adapter.copy(value, self.meter) for adapter in adapters())
        return next((copy for copy in copies if copy is not MISSING), MISSING)

    def _is_shared_generator(self, owner: Any) -> bool:
        """`random.shuffle` and `np.random.rand` are methods of a global object, which isolation restores."""
        shared = (("random", "_inst"), ("numpy.random.mtrand", "_rand"))
        return any(instance_dict(sys.modules.get(module)).get(name, MISSING) is owner for module, name in shared)

    def _routine(self, routine: Any) -> Any:
        owner = getattr(routine, "__self__", None)
        if owner is None or is_a(owner, (types.ModuleType, type)) or self._is_shared_generator(owner):
            return self._library(routine)
        copy = self.admit(owner)
        return UNKNOWN if is_opaque(copy) else self.screen(getattr(copy, routine.__name__))

    def _library(self, thing: Any) -> Any:
        name = f"{library_name(thing)}.{short_name(thing)}"
        substitute = next((found for adapter in adapters() if (found := adapter.substitutes.get(name))), None)
        if replacement := substitute or self.stand_in(name):
            return replacement
        if is_a(thing, type):
            return thing if self._allows(thing) and not _is_patched(thing) else Opaque(thing, is_class=True)
        return thing if self._allows(thing) else UNKNOWN

    def _function(self, function: types.FunctionType) -> Any:
        inner = inspect.unwrap(function, stop=lambda f: type(vars(f)["__wrapped__"]) is not types.FunctionType)
        earlier: Definition | None = vars(inner).get(DEFINITION)
        if earlier is None and is_library_file(inner.__code__.co_filename):
            return self._library(function)
        site = earlier.site if earlier else self.notebook.definition(inner.__code__)
        if site is None:
            return UNKNOWN
        if earlier:
            scope = self.globals_for(earlier.scope.root)
            scope = scope if earlier.scope is earlier.scope.root else scope.child(earlier.scope)
        else:
            scope = self.globals_for(inner.__globals__).child(_closure(inner))
        if inner is not function:
            return self.functions.redefine(site, scope)
        defaults = earlier.defaults if earlier else inner.__defaults__ or ()
        keyword_defaults = earlier.keyword_defaults if earlier else inner.__kwdefaults__ or {}
        return self.functions.make(Definition(site, scope, self.admit(defaults), self.admit(dict(keyword_defaults))))

    def _twin(self, cls: type) -> Any:
        bases = tuple(self.admit(base) for base in cls.__bases__)
        if type(cls) not in (type, abc.ABCMeta) or not all(is_a(base, type) for base in bases):
            return Opaque(cls, is_class=True)
        twin = self._remember(cls, self.adopt(type(cls)(cls.__name__, bases, {"__module__": cls.__module__})))
        for name, member in vars(cls).items():
            if name in _KEPT_IN_TWINS or _is_generated(cls, member):
                setattr(twin, name, member)
            elif name not in _NOT_IN_TWINS and type(member) is not types.MemberDescriptorType:
                setattr(twin, name, self.admit(member))
        return twin

    def _instance(self, value: Any) -> Any:
        kind = self.admit(type(value))
        if not is_a(kind, type):
            raise Unknowable
        if is_a(value, (tuple, frozenset)):
            base = tuple if is_a(value, tuple) else frozenset
            members = self._members(base.__iter__(value), base.__len__(value))
            return (
                kind(members)
                if library_name(kind) == "torch" and "n_fields" in vars(kind)
                else base.__new__(kind, members)
            )
        containers = (collections.OrderedDict, collections.defaultdict, dict, list, set, collections.deque)
        container: Any = next((base for base in containers if is_a(value, base)), None)
        try:
            copy = self._remember(value, (container or object).__new__(kind))
        except TypeError:  # its state is in C, where it cannot be copied
            copy = self._remember(value, kind()) if kind is types.SimpleNamespace else None
            if copy is None:
                raise Unknowable from None
        if container:
            self._fill(container, copy, value)
        for name, member in list(instance_dict(value).items()):
            instance_dict(copy)[name] = self.admit(member)
        return copy

    def _fill(self, container: Any, copy: Any, value: Any) -> None:
        if container is collections.defaultdict:
            copy.default_factory = self.admit(value.default_factory)
        if issubclass(container, dict):
            keys = self._members(container.keys(value), len(container.keys(value)))
            for key, member in zip(keys, self._members(container.values(value), len(keys)), strict=True):
                container.__setitem__(copy, key, member)
        elif container is collections.deque:
            container.__init__(copy, self._members(container.__iter__(value), container.__len__(value)), value.maxlen)
        else:
            container.__init__(copy, self._members(container.__iter__(value), container.__len__(value)))

    def _members(self, members: Any, count: int) -> list[Any]:
        if count > limits.COPIED_OBJECTS:
            raise TooLarge
        return [member if type(member) in _IMMUTABLE else self.admit(member) for member in list(members)]


def _closure(function: types.FunctionType) -> dict[str, Any]:
    captured = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            captured[name] = cell.cell_contents
        except ValueError:
            continue
    return captured


def _is_generated(cls: type, member: Any) -> bool:
    """A method that `dataclass` or `namedtuple` wrote, and that calls no factory of the user's."""
    function = member.__func__ if type(member) in (staticmethod, classmethod) else member
    if short_name(type(member)) == "_tuplegetter":
        return True
    if type(function) is not types.FunctionType or not is_library_file(function.__code__.co_filename):
        return False
    fields = vars(cls).get("__dataclass_fields__")
    if fields is None:
        return "_fields" in vars(cls) and DEFINITION not in vars(function)
    factories = [field.default_factory for field in fields.values() if callable(field.default_factory)]
    return DEFINITION not in vars(function) and all(factory in (list, dict, set) for factory in factories)


def _is_patched(cls: type) -> bool:
    """Whether the user has put a function of their own on a library class."""
    members = (member for owner in cls.__mro__ for member in vars(owner).values())
    return any(type(m) is types.FunctionType and not is_library_file(m.__code__.co_filename) for m in members)
