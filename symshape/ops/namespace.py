"""`aten.add.Tensor` and `aten.add`: operators as attributes, as in `torch.ops`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from symshape.base import RejectedError, UnsupportedError
from symshape.ops.dispatcher import OpOverload
from symshape.ops.foreign import foreign_object
from symshape.ops.registry import find_op, overload_names

_MAX_CHOICES = 256


class UnknownOperatorError(UnsupportedError, AttributeError):
    """Also an `AttributeError`, so that `hasattr` works."""


def _find(name: str) -> OpOverload:
    try:
        return find_op(name)
    except UnsupportedError as error:
        raise UnknownOperatorError(error.code, error.message) from None


class OpPacket:
    """All overloads of an operator. Calling it picks the first whose schema fits the arguments."""

    def __init__(self, base_name: str) -> None:
        self.base_name = base_name
        self._choices: dict[tuple[Any, ...], OpOverload] = {}

    def __repr__(self) -> str:
        return self.base_name.replace("::", ".")

    def __getattr__(self, overload: str) -> OpOverload:
        if overload.startswith("__"):
            raise AttributeError(overload)
        op = _find(f"{self.base_name}.{overload}")
        setattr(self, overload, op)
        return op

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.choose(args, kwargs)(*args, **kwargs)

    def choose(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> OpOverload:
        """As `resolve`, but remembered."""
        types = (*_types(args), *kwargs, *_types(kwargs.values())) if kwargs else tuple(_types(args))
        op = self._choices.get(types)
        if op is None:
            op = self.resolve(args, kwargs)
            if len(self._choices) < _MAX_CHOICES:
                self._choices[types] = op
        return op

    def overloads(self) -> list[OpOverload]:
        return [_find(name) for name in overload_names(self.base_name)]

    def resolve(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> OpOverload:
        """The overload that a call means. Only the arguments' types matter."""
        fitting, errors = [], []
        for op in sorted(self.overloads(), key=lambda each: (bool(each.schema.outs), each.rule is None)):
            try:
                op.binder.bind(args, kwargs)
                fitting.append(op)
            except RejectedError as error:
                errors.append(error)
        if fitting:
            errors.clear()  # their tracebacks hold this frame, a cycle that keeps every caller's values alive
            return next((op for op in fitting if op.binder.fits_exactly(args, kwargs)), fitting[0])
        for problem in filter(None, map(foreign_object, [*args, *kwargs.values()])):
            raise RejectedError("schema-mismatch", problem, operator=self.base_name)
        if len(errors) == 1 or errors[0].code != "schema-mismatch":
            raise errors[0]
        overloads: dict[str, list[str]] = {}
        for each in errors:
            overloads.setdefault(each.message.partition("; the schema is")[0], []).append(str(each.operator))
        reasons = "; ".join(
            f"for {' and '.join(names[:3])}, {why}" for why, names in [*overloads.items()][:4]
        )
        raise RejectedError("schema-mismatch", f"no overload fits: {reasons}", operator=self.base_name)


def _types(values: Iterable[Any]) -> list[object]:
    return [frozenset(map(type, each)) if isinstance(each, (list, tuple)) else type(each) for each in values]


class Namespace:
    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"ops.{self._name}"

    def __getattr__(self, name: str) -> OpPacket:
        base_name = f"{self._name}::{name}"
        if not overload_names(base_name):
            _find(base_name)  # raises, with a suggestion
        packet = OpPacket(base_name)
        setattr(self, name, packet)
        return packet


aten = Namespace("aten")
