"""Second names. Each takes the arguments of the operator that it calls."""

from typing import Any

from symshape.ops.namespace import aten
from symshape.ops.registry import composite, find_op, overload_names

_SPECIAL = (
    "digamma erf erfc erfinv exp2 expm1 i0 log1p log_softmax logit logsumexp polygamma sinc softmax xlogy"
)
_TARGETS = {f"special_{name}": name for name in _SPECIAL.split()}
_TARGETS |= {"special_expit": "sigmoid", "special_gammaln": "lgamma", "special_psi": "digamma"}
_TARGETS |= {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")}
_TARGETS |= {"absolute": "abs", "negative": "neg", "fix": "trunc"}
_TARGETS |= {"subtract": "sub", "multiply": "mul", "divide": "div", "true_divide": "div"}
_TARGETS |= {"greater": "gt", "greater_equal": "ge", "less": "lt", "less_equal": "le", "not_equal": "ne"}
_TARGETS |= {"concat": "cat", "concatenate": "cat", "row_stack": "vstack", "linalg_matmul": "matmul"}
_TARGETS |= {"det": "linalg_det", "slogdet": "linalg_slogdet", "inverse": "linalg_inv"}


def _register(name: str, target: str) -> None:
    @composite(name)
    def alias(*bound: Any) -> Any:
        args, kwargs = find_op(name).split_arguments(bound)
        return getattr(aten, target)(*args, **kwargs)


for _alias, _target in _TARGETS.items():
    for _suffix in ("", "_"):
        for _name in overload_names(f"aten::{_alias}{_suffix}"):
            if "out" not in _name.partition(".")[2]:
                _register(_name, _target + _suffix)
