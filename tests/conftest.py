import importlib.util
import os

import pytest
from hypothesis import HealthCheck, settings

_COMMON = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("quick", derandomize=True, max_examples=100, **_COMMON)
settings.register_profile("long", max_examples=2000, **_COMMON)
settings.load_profile(os.environ.get("SYMSHAPE_TEST_PROFILE", "quick"))


def pytest_collection_modifyitems(config, items):
    has_torch = importlib.util.find_spec("torch") is not None
    for item in items:
        if item.get_closest_marker("torch") and not has_torch:
            item.add_marker(pytest.mark.skip(reason="needs torch"))
        if item.get_closest_marker("external") and "external" not in config.getoption("markexpr"):
            item.add_marker(pytest.mark.skip(reason="select it with -m external"))


def _command_runner(group):
    from click.testing import CliRunner

    def run(*args, input=None):
        return CliRunner().invoke(group, [str(arg) for arg in args], input=input, catch_exceptions=False)

    return run


@pytest.fixture(scope="session")
def symshape_cli():
    from symshape.cli.main import main

    return _command_runner(main)


@pytest.fixture(scope="session")
def symprof_cli():
    from profiler.cli.main import main

    return _command_runner(main)
