"""Finding the functions in an instance, a class, a module or a cell, while running as little of it as can be."""

import dataclasses
import enum
import functools
import inspect
import types
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from sk_magics.base.errors import ArgumentError, UnknownNameError, suggest
from sk_magics.functions.function import Function
from sk_magics.functions.host import Host
from sk_magics.functions.names import DEFAULT_SKILL, checked_name
from sk_magics.functions.native import NativeFunction
from sk_magics.functions.registry import Skill

_METHODS = (
    types.FunctionType, classmethod, staticmethod, functools.partialmethod, functools.singledispatchmethod,
    types.MethodDescriptorType, types.ClassMethodDescriptorType, types.BuiltinFunctionType,
)  # fmt: skip
_FUNCTIONS = (types.FunctionType, types.MethodType, types.BuiltinFunctionType, functools.partial)
_FRAMEWORKS = ("pydantic.main", "enum")  # their methods are not what a user means by "this object's"


@dataclasses.dataclass
class Definitions:
    """The functions and classes that a cell's source defines."""

    source: str
    members: Mapping[str, Any]


def is_single_function(thing: object, name: str | None = None) -> bool:
    """Any callable object counts as one once the user gives it a name."""
    if name and callable(thing) and not issubclass(type(thing), type):
        return True
    # By type, since isinstance may run an instance's own __getattribute__.
    is_function = issubclass(type(thing), (*_FUNCTIONS, Function, types.MethodDescriptorType))
    return is_function or type(thing).__name__ == "ufunc" or _is_decorated(thing)


def _is_decorated(thing: object) -> bool:
    """Whether it is an object that a decorator such as `functools.cache` or `numpy.vectorize` made of a function."""
    is_object = callable(thing) and not issubclass(type(thing), type)
    return is_object and inspect.getattr_static(thing, "__wrapped__", None) is not None


def _methods(cls: type) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if base.__module__ not in _FRAMEWORKS:
            members.update(vars(base))
    return {
        name: each
        for name, each in members.items()
        if not name.startswith("_") and (issubclass(type(each), _METHODS) or _is_decorated(each))
    }


def _why_not_built(cls: type) -> str | None:
    is_data = dataclasses.is_dataclass(cls) or hasattr(cls, "__pydantic_fields__") or hasattr(cls, "__total__")
    if is_data or issubclass(cls, enum.Enum | BaseException | tuple):
        return "it is a data type or an exception, not a skill"
    if inspect.isabstract(cls) or getattr(cls, "_is_protocol", False):
        return "it is abstract"
    if not _methods(cls):
        return "it has no public methods"
    try:
        inspect.signature(cls).bind()
    except TypeError:
        return "it needs arguments. Add an instance instead"
    except ValueError:
        return "Python does not know what it takes to build one. Add an instance instead"
    return None


def _summary(thing: Any) -> str:
    return inspect.cleandoc(thing.__doc__ or "").partition("\n\n")[0]


class Discovery:
    """Turns one thing into skills. `only` and `exclude` hold names of functions, or of a module's classes."""

    def __init__(self, host: Host, only: Collection[str] | None = None, exclude: Collection[str] = ()) -> None:
        self._host = host
        self._only = None if only is None else _folded(only)
        self._exclude = _folded(exclude)
        self._seen: set[str] = set()

    def skills(self, thing: Any, skill: str | None, name: str | None = None) -> list[Skill]:
        """The thing's own skill, followed by those of a module's classes."""
        if is_single_function(thing, name):
            found = [
                Skill(checked_name(skill or DEFAULT_SKILL, "skill"), functions=[self._function(thing, name, skill)])
            ]
            found[0].name = found[0].functions[0].skill
        elif name:
            raise ArgumentError("name= is for a single function. Use skill= to name the skill of an object.")
        elif type(thing) is Definitions:  # if the skill is named, the methods of the cell's classes join it
            own = Skill(checked_name(skill or DEFAULT_SKILL, "skill"))
            found = self._of_namespace(thing.members, own, classes_join=skill is not None)
        elif issubclass(type(thing), types.ModuleType):
            own = Skill(checked_name(skill or thing.__name__.rpartition(".")[2], "skill"), _summary(thing))
            found = self._of_namespace(_public_members(thing), own, classes_join=False)
        elif issubclass(type(thing), type):
            if reason := _why_not_built(thing):
                raise ArgumentError(f"{thing.__name__} cannot be added: {reason}.")
            found = [self._of_instance(thing(), Skill(checked_name(skill or thing.__name__, "skill")))]
        else:
            found = [self._of_instance(thing, Skill(checked_name(skill or type(thing).__name__, "skill")))]
        return self._checked(found)

    def _checked(self, skills: list[Skill]) -> list[Skill]:
        for name in sorted(((self._only or set()) | self._exclude) - self._seen):
            raise UnknownNameError(f"only= or exclude= names {name!r}, which is not there.{suggest(name, self._seen)}")
        if not any(skills):
            reasons = "".join(f"\n  {name}: {why}" for skill in skills for name, why in skill.skipped.items())
            raise ArgumentError(f"There is no public function to add to {skills[0].name}.{reasons}")
        return skills

    def _is_wanted(self, *names: str, is_in_chosen_class: bool = False) -> bool:
        folded = _folded(names)
        self._seen |= folded
        return not folded & self._exclude and (self._only is None or is_in_chosen_class or bool(folded & self._only))

    def _function(self, code: Callable[..., Any], name: str | None, skill: str | None) -> Function:
        if isinstance(code, Function):
            name, skill = checked_name(name or code.name, "function"), checked_name(skill or code.skill, "skill")
            return code.changed(host=self._host, name=name, skill=skill)
        return NativeFunction(self._host, code, name, skill)

    def _collect(self, members: Iterator[tuple[str, Any]], skill: Skill, *, is_in_chosen_class: bool = False) -> None:
        taken = {function.name.casefold() for function in skill}
        for attribute, code in members:
            name = getattr(code, "__kernel_function_name__", attribute)
            if not self._is_wanted(attribute, name, is_in_chosen_class=is_in_chosen_class):
                continue
            try:
                if name.casefold() in taken:
                    raise ArgumentError("Another function has this name, and names ignore case.")
                skill.functions.append(self._function(code, name, skill.name))
                taken.add(name.casefold())
            except ArgumentError as error:
                skill.skipped[attribute] = str(error)

    def _of_instance(self, instance: object, skill: Skill, *, is_in_chosen_class: bool = False) -> Skill:
        cls = type(instance)
        skill.description = skill.description or _summary(cls)
        bound = (
            (name, each.__get__(instance, cls) if hasattr(each, "__get__") else each)
            for name, each in _methods(cls).items()
        )
        self._collect(bound, skill, is_in_chosen_class=is_in_chosen_class)
        return skill

    def _of_namespace(self, members: Mapping[str, Any], own: Skill, *, classes_join: bool) -> list[Skill]:
        self._collect(((name, each) for name, each in members.items() if is_single_function(each, name)), own)
        skills = [own]
        for name, cls in members.items():
            if not issubclass(type(cls), type):
                continue
            unmet = (self._only or set()) - self._seen
            is_chosen = self._is_wanted(name)
            if not is_chosen and (name.casefold() in self._exclude or not unmet & _folded(_methods(cls))):
                continue
            try:
                if reason := _why_not_built(cls):
                    own.skipped[name] = reason
                    continue
                instance = cls()
            except Exception as error:
                own.skipped[name] = f"building it raised {type(error).__name__}: {error}"
                continue
            skill = self._of_instance(instance, own if classes_join else Skill(name), is_in_chosen_class=is_chosen)
            skills += [] if classes_join else [skill]
        return skills


def _folded(names: Collection[str]) -> set[str]:
    return {name.casefold() for name in ([names] if isinstance(names, str) else names)}


def _public_members(module: types.ModuleType) -> dict[str, Any]:
    """What `__all__` lists, or else the public names that the module or its submodules define."""
    members, homes = vars(module), (f"{module.__name__}.", f"_{module.__name__}.")  # the second is a C half, as _heapq
    listed = {name: members[name] for name in members.get("__all__", members) if name in members}
    return {
        name: each
        for name, each in listed.items()
        if not name.startswith("_")
        and (is_single_function(each) or issubclass(type(each), type))
        and ("__all__" in members or f"{getattr(each, '__module__', '')}.".startswith(homes))
    }
