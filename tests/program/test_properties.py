import os
from collections import Counter

import symshape as ss
from symshape.ops import tensors_in
from symshape.program import FunctionCall
from tests.program.generator import random_program
from tests.program.support import GPU_FIRST, assert_round_trip

SEEDS = range(1000 if os.environ.get("SYMSHAPE_TEST_PROFILE") == "long" else 120)
REFUSALS = ("device-conflict", "write-through-copy", "stale-copy")


def history(program):
    """For each call but the copies: its operator, its results' sizes, and the data that it read.

    A storage's data is a term of the calls that made it and wrote to it. A copy has its source's.
    """
    data, calls = {}, []

    def data_of(value):
        return tuple(data.get(tensor.untyped_storage()) for tensor in tensors_in(value))

    def note_input(parameter, value):
        data[value.untyped_storage()] = parameter.name

    def note(step):
        if step.op is None or isinstance(step.statement.value, FunctionCall):
            return
        results = tensors_in(step.result)
        if step.op.base_name == "aten::to":
            data[step.result.untyped_storage()] = data_of(step.args)[0]
            return
        if step.op.base_name == "aten::contiguous":
            data[step.result.untyped_storage()] = data_of(step.args)[0]
            return
        read = data_of(step.args) if results and step.op.base_name != "aten::zeros_like" else ()
        calls.append((step.op.name, [(str(tensor.shape), tensor.dtype) for tensor in results], read))
        for tensor in results:
            if step.op.schema.is_in_place or not step.op.schema.returns[0].may_alias:
                data[tensor.untyped_storage()] = len(calls)

    run = ss.run_program(program, on_input=note_input, on_step=note)
    return calls, data_of(run.result), [str(tensor.shape) for tensor in tensors_in(run.result)]


def test_generated_programs():
    outcomes = Counter()
    for seed in SEEDS:
        hinted, plain = random_program(seed)
        program = ss.parse_program(hinted)
        assert_round_trip(program)
        try:
            planned = ss.plan_program(program, GPU_FIRST)
        except ss.InputError as error:
            assert error.code in REFUSALS, hinted
            outcomes[error.code] += 1
            continue
        text = ss.format_program(planned)
        assert_round_trip(planned)
        assert ss.format_program(ss.plan_program(ss.parse_program(text), GPU_FIRST)) == text, hinted
        actual, expected = history(planned), history(ss.parse_program(plain))
        if "device_copy" in hinted:  # a copy that the author wrote does cut off later writes
            actual, expected = ([call[:2] for call in calls] for calls, *_ in (actual, expected))
        assert actual == expected, f"seed {seed}\n{hinted}\n{text}"
        outcomes["with copies" if "device_copy" in text else "without copies"] += 1
    print(dict(outcomes))
    assert outcomes["with copies"] > len(SEEDS) / 3
