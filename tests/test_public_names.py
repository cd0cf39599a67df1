"""Whatever has been released keeps its name: functions, methods, their arguments, and command flags."""

import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import attrs
import pytest

LISTING = (Path(__file__).parent / "data/public-names.txt").read_text(encoding="utf-8")
RELEASED = {owner: names.split() for owner, names in re.findall(r"^(\S.*):\n((?: .*\n)*)", LISTING, re.M)}


@pytest.mark.parametrize("owner", [owner for owner in RELEASED if not owner.startswith("$")])
def test_released_names_take_their_released_arguments(owner):
    found = pkgutil.resolve_name(owner)
    fields = attrs.fields_dict(found) if isinstance(found, type) and attrs.has(found) else ()
    for entry in RELEASED[owner]:
        name, *arguments = re.findall(r"\*?\w+", entry)
        assert name in fields or hasattr(found, name), f"{owner}.{name} is gone"
        if arguments:
            require_arguments(getattr(found, name), arguments, f"{owner}.{name}")


def require_arguments(function, arguments, name):
    signature = inspect.signature(function)
    is_unbound = inspect.isfunction(function) and name.split(".")[-2][0].isupper()
    receiver = [None] * (is_unbound and next(iter(signature.parameters)) != arguments[0])
    by_position = [each for each in arguments if not each.startswith("*")]
    signature.bind(*receiver, **{each.lstrip("*"): None for each in arguments})
    bound = signature.bind_partial(*receiver, *by_position).arguments
    assert "args" in bound or all(bound[each] == each for each in by_position), f"{name} has another order"


@pytest.mark.parametrize("line", [owner for owner in RELEASED if owner.startswith("$")])
def test_released_commands_take_their_released_flags(line):
    _, package, name = line.split()
    command = importlib.import_module(f"{package}.cli.main").main.get_command(None, name)
    flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    assert set(RELEASED[line]) <= flags
