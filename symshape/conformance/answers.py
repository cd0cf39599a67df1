"""Answer one case with the model."""

from typing import Any

from symshape.base import RejectedError, SymshapeError, UnsupportedError
from symshape.conformance.values import decode_value, encode_value, malformed
from symshape.dims import ShapeEnv, instantiate_condition, parse_condition
from symshape.ops import find_op

Json = dict[str, Any]


def answer(case: Any) -> Json:
    """Never raises: a malformed case and a fault of our own get error answers too."""
    try:
        match case:
            case {"op": str(name)}:
                return _answer_operator(name, case)
            case {"claim": str(claim)}:
                return _answer_claim(claim, case)
        raise malformed("an object with an op or a claim", case)
    except UnsupportedError:
        return {"unsupported": case["op"]}
    except SymshapeError as error:
        return {"error": str(error), "code": error.code}
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}", "code": "internal"}


def _field(case: Json, key: str, kind: type) -> Any:
    value = case.get(key)
    if value is not None and not isinstance(value, kind):
        raise malformed(f"{'a list' if kind is list else 'an object'} for {key}", value)
    return value or kind()


def _declare_symbols(case: Json) -> ShapeEnv:
    env = ShapeEnv()
    for name, declaration in _field(case, "symbols", dict).items():
        if not isinstance(declaration, dict) or not declaration.keys() <= {"min", "max", "hint"}:
            raise malformed(f"an object with min, max or hint for the symbol {name}", declaration)
        env.symbol(name, **declaration)
    return env


def _answer_operator(name: str, case: Json) -> Json:
    op = find_op(name)
    if op.rule is None:
        return {"unsupported": name}
    env = _declare_symbols(case)
    symbols = env.symbols
    args = decode_value(_field(case, "args", list), symbols)
    kwargs = {key: decode_value(value, symbols) for key, value in _field(case, "kwargs", dict).items()}
    with env:
        result = op(*args, **kwargs)
    by_position = [*args, *(kwargs.get(argument.name) for argument in op.schema.arguments[len(args) :])]
    reply = {
        "result": encode_value(result, by_position),
        "guards": [str(each) for each in env.guards + env.checks],
    }
    if new := {key: env.bounds(value) for key, value in env.symbols.items() if key not in symbols}:
        reply["symbols"] = {key: {"min": low, "max": high} for key, (low, high) in new.items()}
    return reply


def _answer_claim(claim: str, case: Json) -> Json:
    env = _declare_symbols(case)
    unhinted = ShapeEnv()
    symbols = {
        name: unhinted.symbol(name, min=env.bounds(value)[0], max=env.bounds(value)[1])
        for name, value in env.symbols.items()
    }
    question = instantiate_condition(parse_condition(claim), symbols)
    for assumption in _field(case, "assume", list):
        if not isinstance(assumption, str):
            raise malformed("a condition as text", assumption)
        try:
            unhinted.check(instantiate_condition(parse_condition(assumption), symbols))
        except RejectedError:
            return {"result": "unknown"}  # contradictory assumptions make a claim both always and never true
    return {"result": {True: "always", False: "never", None: "unknown"}[unhinted.prove(question)]}
