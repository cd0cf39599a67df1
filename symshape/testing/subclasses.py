"""`check_subclass`: find the smallest layout on which a tensor subclass has problems."""

import sys
from collections.abc import Callable, Collection
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import attrs

from symshape.base import InputError
from symshape.dims import ShapeEnv, SymInt
from symshape.generation.aspects import aspects
from symshape.generation.calls import Call, declarations, function_name, source
from symshape.generation.choices import Chooser
from symshape.generation.geometry import complexity, draw_shape, draw_tensor
from symshape.generation.search import smallest_failure
from symshape.ops import OpOverload, Tensor
from symshape.pytorch import require_torch, to_torch
from symshape.tensor import DType
from symshape.testing.instances import Problem, ProblemKind, is_torch_class, subclass_problems
from symshape.testing.outcomes import CODING_MISTAKES
from symshape.testing.reports import checker, failure
from symshape.testing.symbols import symbolized
from symshape.testing.tally import Tally, least_valid

_Sizes: TypeAlias = Literal["concrete", "hinted", "unbacked"]
_MIX_OF_SIZES: tuple[_Sizes, ...] = ("concrete", "concrete", "concrete", "concrete", "hinted", "unbacked")


class _Sample(NamedTuple):
    layout: Tensor
    sizes: _Sizes

    def build(self, env: ShapeEnv) -> Tensor:
        """A new plain tensor, whose symbols are declared in `env`."""
        is_concrete = self.sizes == "concrete"
        tensor = self.layout if is_concrete else symbolized(self.layout, env, hinted=self.sizes == "hinted")
        return Tensor(tensor.shape, tensor.stride(), tensor.storage_offset())

    def source_lines(self) -> list[str]:
        env = ShapeEnv()
        text = source(self.build(env)).replace("max(", "ss.sym_max(")
        lines = ["env = ss.ShapeEnv()", *declarations(env)] if env.symbols else []
        return [*lines, f"x = {text}"]


@checker
def check_subclass(
    subject: Any,
    *,
    tensors: Literal["symshape", "torch"] | None = None,
    symbolic: bool = True,
    ignore: ProblemKind | Collection[ProblemKind] = (),
    operators: Collection[str | OpOverload | Call] | None = None,
    where: Callable[[Tensor], bool] | None = None,
    examples: int = 200,
    min_valid: int | None = None,
    seed: int = 0,
) -> Tally:
    """Raise `AssertionError` with the smallest layout found on which a subclass has problems.

    subject: an instance, or a class or function that makes one from a plain tensor. It may refuse some.
    tensors: which plain tensors it is given. By default torch's if it makes a torch subclass of them.
    symbolic: also give it tensors with hinted and unbacked sizes. Torch's are then fake.
    ignore: the kinds of problem to pass over.
    operators: those to run on a torch subclass, by name or as calls. By default, some common ones.
    where: only try the layouts, given as concrete symshape tensors, for which this returns true.
    min_valid: fail if fewer instances were made, or fewer calls of a named operator were compared.
    """
    passed_over, least = aspects(ignore, get_args(ProblemKind)), least_valid(min_valid, examples)
    if tensors not in (None, "symshape", "torch"):
        raise InputError("bad-argument", f"tensors must be symshape or torch, got {tensors!r}")
    uses_torch = callable(subject) and (is_torch_class(subject) if tensors is None else tensors == "torch")
    if tensors is None and callable(subject) and not isinstance(subject, type):
        uses_torch = _makes_torch_subclass(subject)
    if isinstance(operators, str) or (operators and not uses_torch):
        advice = "give a list, and a class or function that makes a torch subclass"
        raise InputError("bad-argument", f"operators={operators!r} cannot be run; {advice}")
    if not callable(subject):
        if problems := [each for each in subclass_problems(subject) if each.kind not in passed_over]:
            raise AssertionError("\n".join(_report(type(subject).__name__, problems)))
        return Tally(valid=1)
    sweep = _Sweep(subject, uses_torch, symbolic, passed_over, where)
    sweep.run(examples, least, seed)
    if uses_torch:
        sweep.run_operators(operators, examples, least, seed)
    return sweep.tally


def _makes_torch_subclass(function: Callable[[Any], Any]) -> bool:
    if "torch" not in sys.modules:
        return False
    from symshape.testing.subclass_operators import first_instance

    return is_torch_class(type(first_instance(function)))


@attrs.define
class _Sweep:
    """Makes an instance from each of many plain tensors, and looks for its problems."""

    make: Callable[[Any], Any]
    uses_torch: bool
    symbolic: bool
    ignored: Collection[str]
    where: Callable[[Tensor], bool] | None
    tally: Tally = attrs.Factory(Tally)
    _refusal: Exception | None = None

    def run(self, examples: int, least: int, seed: int) -> None:
        if self.uses_torch:
            require_torch("tensors='torch'")
        name = function_name(self.make, "your_function")
        found = smallest_failure(
            self._draw, self._judge, lambda each: complexity(each.layout), examples, seed
        )
        if not self.tally.valid:
            raise InputError("nothing-checked", self._why_none_was_made(name)) from self._refusal
        if found:
            imports = "from symshape.testing import check_subclass" + ", to_torch" * self.uses_torch
            check = f"check_subclass({name}({'to_torch(x)' if self.uses_torch else 'x'}))"
            script = ["import symshape as ss", imports, *found.case.source_lines(), check]
            raise failure(_report(name, found.fault), script)
        self.tally.require(least, f"{name} refuses most layouts; have it adapt the tensor that it is given")

    def run_operators(
        self, operators: Collection[str | OpOverload | Call] | None, examples: int, least: int, seed: int
    ) -> None:
        from symshape.testing.subclass_operators import USUAL_OPERATORS, OperatorSweep

        name, is_strict = function_name(self.make, "your_function"), operators is not None
        for op in USUAL_OPERATORS if operators is None else operators:
            sweep = OperatorSweep(self.make, self.ignored, self.where, is_strict)
            if found := sweep.failure(op, examples if is_strict else -(-examples // 5), seed):
                call, problems = found
                text = f"Call(ss.ops.{call.op!r}, {source(call.args)}, {source(call.kwargs)})"
                script = [
                    "import symshape as ss",
                    "from symshape.testing import Call, check_subclass",
                    f"check_subclass({name}, tensors='torch', symbolic=False, operators=[{text}])",
                ]
                raise failure(_report(name, problems), script)
            if is_strict:
                sweep.tally.require(1 if isinstance(op, Call) else least, f"{name} does not run it", str(op))
            self.tally.valid += sweep.tally.valid
            self.tally.skipped += sweep.tally.skipped

    def _draw(self, choose: Chooser) -> _Sample:
        layout = draw_tensor(choose, draw_shape(choose), DType.float32)
        return _Sample(layout, choose.pick(_MIX_OF_SIZES) if self.symbolic else "concrete")

    def _judge(self, sample: _Sample) -> list[Problem]:
        if self.where is not None and not self.where(sample.layout):
            return []
        return [problem for problem in self._problems(sample) if problem.kind not in self.ignored]

    def _problems(self, sample: _Sample) -> list[Problem]:
        plain = sample.build(ShapeEnv())
        plain = to_torch(plain) if self.uses_torch else plain
        free = _free_symbols(plain)
        try:
            instance = self.make(plain)
        except Exception as error:
            self._refusal = self._refusal or error
            self.tally.skipped += 1
            is_mistake = isinstance(error, CODING_MISTAKES)
            return [Problem("error", f"making it raises {type(error).__name__}: {error}")] * is_mistake
        self.tally.valid += 1
        # One pinned size may be what the subclass requires, such as a block's width.
        pins_all = len(free) > 1 and not free & _free_symbols(plain)
        pinning = Problem(
            "guard", "making it pins every size to its example value; do not call int() on them"
        )
        return [pinning] * pins_all + subclass_problems(instance)

    def _why_none_was_made(self, name: str) -> str:
        if self._refusal is None:
            return "no layout was tried; widen `where`"
        given, other = ("torch", "symshape") if self.uses_torch else ("symshape", "torch")
        problem = f"{name} must make an instance from one plain {given} tensor, but raised {self._refusal!r}"
        return f"{problem}; if it wants {other}'s, pass tensors={other!r}"


def _free_symbols(tensor: Any) -> set[str]:
    """The sizes that may still vary. Those with a hint of 0 or 1 are left out: any branch may pin them."""
    free = set()
    for size in tensor.shape:
        if isinstance(size, SymInt):
            if (size.hint or 0) > 1 and len(set(size.env.bounds(size))) > 1:
                free.add(str(size))
        elif hasattr(size, "node") and (size.node.hint or 0) > 1 and not size.node.expr.is_number:
            free.add(str(size))
    return free


def _report(name: str, problems: list[Problem]) -> list[str]:
    return [f"{name} is not a consistent subclass", *(f"  {each}" for each in problems)]
