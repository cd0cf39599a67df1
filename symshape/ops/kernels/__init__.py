"""The calls that eager PyTorch 2.13 makes inside each operator, on one CPU thread. Only observers see them.

Importing a module declares its operators. `common.py` shows how to write a declaration.
"""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
