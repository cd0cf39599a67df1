"""A program with device annotations is planned first, so that its copies are there to be costed."""

from collections.abc import Iterator

from symshape.devices import CompilationConfig, VirtualDevice
from symshape.ops import leaves
from symshape.program import Assign, DeviceCopy, OnDevice, Program, Type, plan_program, statements_in


def placed(program: Program) -> tuple[Program, tuple[str, ...]]:
    """The program to run, and what to tell the user if the targets had to be chosen."""
    kinds = {type(statement.value) for statement in _assignments(program)}
    if program.config is not None:
        return (plan_program(program, program.config) if OnDevice in kinds else program), ()
    if not kinds & {OnDevice, DeviceCopy}:
        return program, ()
    named = {device.type for device in _named_devices(program) if device.type}
    targets = sorted(named if len(named) == 1 else named | {"cpu"})
    options = " ".join(f"--target {target}" for target in targets)
    note = f"the devices were settled as by `symshape plan {options}`"
    return plan_program(program, CompilationConfig(targets)), (note,)


def _assignments(program: Program) -> Iterator[Assign]:
    for function in program.functions:
        yield from (each for each in statements_in(function.body) if isinstance(each, Assign))


def _named_devices(program: Program) -> Iterator[VirtualDevice]:
    for function in program.functions:
        yield function.result_device
        yield from _devices_of((function.result_type, *(each.type for each in function.parameters)))
    for statement in _assignments(program):
        yield from _devices_of(statement.annotation)
        if isinstance(statement.value, OnDevice):
            yield statement.value.device
        elif isinstance(statement.value, DeviceCopy):
            yield from (statement.value.source, statement.value.destination)


def _devices_of(declared: Type) -> Iterator[VirtualDevice]:
    return (each.device for each in leaves([declared]))
