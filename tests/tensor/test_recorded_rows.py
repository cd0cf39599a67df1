"""Hold the model to what PyTorch 2.13 was seen to do. Each row agrees, or is a listed difference."""

import gzip
import json
import re
from pathlib import Path

import pytest

import symshape as ss
from symshape.dims import evaluate, form_of

ROOT = Path(__file__).parents[2]
RECORDED = json.loads(gzip.decompress((ROOT / "tests/data/tensorimpl.json.gz").read_bytes()))
LISTED = set(re.findall(r"^\| `([\w-]+)` \|", (ROOT / "docs/differences.md").read_text(), re.MULTILINE))
POLICIES = dict(zip(["Default", "CustomStrides", "CustomSizes"], ss.SizesStridesPolicy))
THROWS = "throws"


def hold_to_rows(rows, observe, recorded, difference):
    """A listed difference must really differ somewhere, or the list is out of date."""
    used, disagreements = set(), []
    for row in rows:
        if (ours := observe(row)) != (theirs := recorded(row)):
            if name := difference(row):
                used.add(name)
            else:
                disagreements.append((row["state"], row["accessor"], ours, theirs))
    assert disagreements == []
    assert used == set(filter(None, map(difference, rows))) <= LISTED


def text_of(value):
    return str(list(value) if isinstance(value, tuple) else value).lower()


def call(target, spelling):
    """The outcome of an accessor as the rows spell it: `sizes`, `size(0)` or `t.shape`."""
    name, _, argument = spelling.removeprefix("t.").rstrip(")").partition("(")
    args = [int(argument) if argument.isdigit() else getattr(ss, argument)] if argument else []
    try:
        return text_of(target.shape if name == "shape" else getattr(target, name)(*args))
    except (ss.SymshapeError, OverrideFailed):
        return THROWS


class OverrideFailed(Exception):
    pass


def logging_impl(state, env, log):
    def logged(name):
        def virtual(self, *args):
            log.append(name)
            return getattr(ss.TensorImpl, name)(self, *args)

        return virtual

    virtuals = {name: logged(name) for name in dir(ss.TensorImpl) if name.endswith("_custom")}
    first = env.symbol("s0", min=2, hint=4) if state["symbolic_bit"] else 2
    impl = type("Logging", (ss.TensorImpl,), virtuals)([first, 3], [3, 1], 5)
    impl.set_custom_sizes_strides(POLICIES[state["custom_policy"]])
    assert impl.policy.effective is POLICIES[state["effective_policy"]]
    return impl


def test_cpp_accessors():
    def observe(row):
        env, log = ss.ShapeEnv(), []
        return call(logging_impl(row["state"], env, log), row["accessor"]), log, bool(env.guards)

    def recorded(row):
        value = row.get("value", THROWS).replace("((1*s0)*3)", "3*s0")
        return value, row["virtuals_called"], bool(row["guard_calls"])

    hold_to_rows(
        RECORDED["cpp_accessors"], observe, recorded, lambda row: row["guard_calls"] and "exact-flags"
    )


def mutate(impl, spelling, s0, s1):
    """Apply a mutator as the rows spell it. Returns the tensor to look at."""
    name, _, rest = spelling.partition("(")
    if name.startswith("shallow_copy_and_detach"):
        return impl.shallow_copy_and_detach()
    if name == "shallow_copy_from":
        source = ss.TensorImpl([s0 if "symbolic" in rest else 2, 3], [3, 1], 5)
        source.set_custom_sizes_strides("sizes" if "CustomSizes" in rest else "default")
        impl.shallow_copy_from(source)
        if "without offset" in rest:
            impl.set_storage_offset(9)
            impl.sym_set_sizes_and_strides([s1], [1])
    elif name == "set_allow_tensor_metadata_change":  # PyTorch ignores it, so the model lacks it
        impl.set_storage_offset(9)
    else:
        words = {
            "s1": s1,
            "k6": s1 - s1 + 6,
            "c6": s1 - s1 + 6,
            "Contiguous": ss.contiguous_format,
            "Default": "default",
        }
        arguments = re.sub(r"SymInt|int|all plain|offset", "", rest[: rest.index(")")]).replace("^", "**")
        name = f"sym_{name}" if name == "set_sizes_and_strides" and "SymInt" in rest else name
        getattr(impl, name)(*eval(f"({arguments},)", words))
    return impl


def test_cpp_mutators():
    point = {"s0": 11, "s1": 13}

    def at_point(text):
        return eval(text.replace("(s1 max 1)", "max(s1, 1)"), dict(point))

    def observe(row):
        env = ss.ShapeEnv()
        impl = logging_impl(row["state"], env, [])
        s0 = env.symbols["s0"] if row["state"]["symbolic_bit"] else env.symbol("s0", min=2, hint=4)
        try:
            impl, outcome = mutate(impl, row["accessor"], s0, env.symbol("s1", hint=6)), "ok"
        except ss.RejectedError:
            outcome = THROWS
        values = [*impl.sym_sizes(), *impl.sym_strides(), impl.sym_storage_offset(), impl.sym_numel()]
        numbers = [evaluate(form_of(value), point) for value in values]
        return (
            outcome,
            impl.has_symbolic_sizes_strides(),
            impl.policy.effective,
            numbers,
            call(impl, "sizes") == THROWS,
        )

    def recorded(row):
        after = row["state_after"]
        numbers = [*at_point(after["sym_sizes"]), *at_point(after["sym_strides"])]
        numbers += [at_point(after["sym_storage_offset"]), at_point(after["sym_numel"])]
        unreadable = after["int_sizes"].startswith(THROWS)
        return row["outcome"], after["symbolic_bit"], POLICIES[after["effective_policy"]], numbers, unreadable

    def difference(row):
        if "overflow" in row.get("error_gist", ""):
            return "atomic-mutators"
        if re.search(r"[kc]6", row["accessor"]):
            return "constant-nodes"
        return "rank-mismatch" if "rank mismatch" in row["accessor"] and row["outcome"] == "ok" else None

    hold_to_rows(RECORDED["cpp_mutators"], observe, recorded, difference)


def overriding_subclass(state, env, asked):
    """The subclass that the rows were recorded with, and its symbols' names there."""
    makers = {"backed": lambda name, hint: env.symbol(name, min=2, hint=hint), "int": lambda name, hint: hint}
    makers |= {"unbacked": lambda *_: env.symbol("u0"), "nested": lambda *_: env.nested_int("j1")}
    stored = makers[state["stored_size"]]("s65", 4)
    returns = state["override_returns"]
    value = makers[returns]("s10", 7) if returns in makers else 7.0

    class Overriding(ss.Tensor, policy=state["python_policy"]):
        def answer_query(self, query, *args):
            asked.append(query)
            if returns == "raise":
                raise OverrideFailed
            if returns in (constants := {"None": None, "NotImplemented": NotImplemented, "str": "oops"}):
                return constants[returns]
            if query.startswith("is_") or query == "sym_is_contiguous":
                return {"int": False, "nested": False, "float_items": 1.5}.get(returns, value == 7)
            shapes = {
                "size": (value, 5, 1),
                "stride": (value, 1, 1),
                "dim": 3.0 if returns == "float_items" else 3,
            }
            return shapes.get(query.removeprefix("sym_"), value)

    tensor = Overriding([stored, 3], [3, 1])
    assert tensor.has_symbolic_sizes_strides() is state["symbolic_bit"]
    assert tensor.impl.policy.effective is POLICIES[state["effective_policy"]]
    return tensor


def test_python_subclasses():
    def observe(row):
        env, asked = ss.ShapeEnv(), []
        tensor = overriding_subclass(row["state"], env, asked)
        value = call(tensor.impl if row["caller"] == "c++" else tensor, row["accessor"])
        return value, asked, [str(guard) for guard in env.guards]

    def recorded(row):
        def plain(text):
            return re.sub(r"Eq\((\w+), (\d+)\)", r"\1 == \2", text)

        value = plain(row.get("value", THROWS)).replace("(", "[").replace(")", "]").lower()
        return (
            value,
            [op.split(".")[1] for op in row["ops_dispatched"]],
            [plain(each) for each in row["guards_added"]],
        )

    def difference(row):
        if "NestedIntNode" in row.get("error_gist", "") and "offset" not in row["accessor"]:
            return "nested-arithmetic"
        lenient = row["state"]["override_returns"] == "float_items" and row["outcome"] == "override_value"
        return "strict-flag-override" if lenient else None

    hold_to_rows(RECORDED["python_subclass"], observe, recorded, difference)


@pytest.mark.parametrize(
    "row", RECORDED["layout_edge_cases_concrete"], ids=lambda row: f"{row['sizes']}{row['strides']}"
)
def test_layout_flags(row):
    impl = ss.TensorImpl(row["sizes"], row["strides"])
    flags = {name: value for name, value in row.items() if name.startswith("is_")}
    assert {name: call(impl, name) for name in flags} == flags
