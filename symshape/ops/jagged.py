"""Jagged tensors in the two forms that PyTorch has had, which differ only in what they store."""

from __future__ import annotations

from typing import Any

from symshape.base import InputError, UnsupportedError
from symshape.dims import Int, SymInt, ambient_env, env_of
from symshape.ops.dispatcher import OpOverload
from symshape.ops.mechanisms.checks import require, require_min_rank
from symshape.ops.results import tensors_in
from symshape.ops.tags import Tag
from symshape.ops.tensor import Tensor
from symshape.tensor import Layout, MemoryFormat, Shape, contiguous_format

_ROW_WISE = ("linear", "layer_norm", "clone", "detach", "alias", "contiguous", "to", "_to_copy")


class _Jagged(Tensor, policy="sizes"):
    """`batch` sequences of differing lengths, whose rows are packed along the first dim of `values`."""

    def __init__(self, values: Tensor, batch: Int, ragged: SymInt | None = None) -> None:
        require_min_rank(values, 1, "values")
        if ragged is None:
            ragged = (env_of([batch, *values.shape]) or ambient_env()).nested_int()
        elif not (isinstance(ragged, SymInt) and ragged.is_nested):
            raise InputError("bad-argument", f"ragged must come from env.nested_int(), got {ragged}")
        self.packed = values
        self._ragged = ragged
        self._sizes = (batch, ragged, *values.shape[1:])
        self._strides = (ragged * values.stride(0), *values.stride())
        stored = self._stored_geometry()
        storage = values.untyped_storage()
        super().__init__(
            *stored, dtype=values.dtype, device=values.device, layout=Layout.jagged, storage=storage
        )

    def _stored_geometry(self) -> tuple[Shape, Shape]:
        return self._sizes, self._strides

    def override_sizes(self) -> Shape:
        return self._sizes

    def override_strides(self) -> Shape:
        return self._strides

    def override_numel(self) -> Int:
        return self.packed.numel()

    def override_storage_offset(self) -> Int:
        return self.packed.storage_offset()

    def override_is_contiguous(self, memory_format: MemoryFormat) -> bool:
        return memory_format is contiguous_format and self.packed.is_contiguous()

    def override_is_strides_like(self, memory_format: MemoryFormat) -> bool:
        raise UnsupportedError("no-rule", "a jagged tensor's strides are like no memory format's")

    def override_is_non_overlapping_and_dense(self) -> bool:
        return False

    @classmethod
    def __torch_dispatch__(
        cls,
        func: OpOverload,
        types: tuple[type, ...],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if func.rule is None or func.rule.accepts_any_layout:
            return func.redispatch(*args, **kwargs)
        operands = tensors_in([*args, *kwargs.values()])
        first, *others = (each for each in operands if isinstance(each, _Jagged))
        if not first._leaves_rows_alone(func, args, operands):
            raise UnsupportedError(
                "no-rule", "a jagged tensor takes only operators that leave its rows alone"
            )
        for other in others:
            first._require_same_rows(other)
        result = func(*map(_unwrapped, args), **{name: _unwrapped(value) for name, value in kwargs.items()})
        return first._rewrapped(result, operands)

    def _leaves_rows_alone(self, func: OpOverload, args: tuple[Any, ...], operands: list[Tensor]) -> bool:
        name, row_rank = func.base_name.removeprefix("aten::"), len(self._sizes) - 2
        if Tag.POINTWISE in func.tags or name == "result_type":
            return all(isinstance(each, _Jagged) or each.dim() <= row_rank for each in operands)
        if name == "glu":
            return bool(args[1] % self.dim() >= 2)
        dims_used = len(args[1]) if name == "layer_norm" else 1 if name == "linear" else 0
        return name in _ROW_WISE and args[0] is self and dims_used <= row_rank

    def _require_same_rows(self, other: _Jagged) -> None:
        same = other.dim() == self.dim() and other._ragged == self._ragged
        require(same, "jagged shapes {} and {} do not match", self.shape, other.shape, code="size-mismatch")

    def _rewrapped(self, result: Any, operands: list[Tensor]) -> Any:
        if isinstance(result, tuple):
            return tuple(self._rewrapped(each, operands) for each in result)
        for operand in operands:
            if isinstance(operand, _Jagged) and operand.packed is result:
                return operand
        return type(self)(result, self._sizes[0], self._ragged) if isinstance(result, Tensor) else result


def _unwrapped(value: Any) -> Any:
    return value.packed if isinstance(value, _Jagged) else value


class JaggedTensor(_Jagged):
    """Stores its real sizes, so the nested int sets the bit. PyTorch has done so since 2.4."""


class PlaceholderJaggedTensor(_Jagged):
    """Stores the size `(0,)`, as PyTorch 2.3 did. The bit stays clear while it reports a nested int."""

    def _stored_geometry(self) -> tuple[Shape, Shape]:
        return (0,), (1,)
