"""The rules, one operator family to a module. Importing a module registers its rules."""

import importlib
import os

for _file_name in sorted(os.listdir(os.path.dirname(__file__))):
    if _file_name.endswith(".py") and _file_name != "__init__.py":
        importlib.import_module(f"{__name__}.{_file_name.removesuffix('.py')}")
