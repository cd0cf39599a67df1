"""Answer metadata cases with real Python subclasses, real `SymInt`s and real nested ints.

    python tests/tools/subclass_adapter.py build LIBRARY
    symshape conform --vectors FILE -- python tests/tools/subclass_adapter.py LIBRARY

Python reaches only the `sym_` accessors, so the questions are put by the C++ of the c10 adapter.
"""

import contextlib
import ctypes
import json
import subprocess
import sys
import sysconfig
import types
from pathlib import Path

import torch
from torch._dynamo.source import ConstantSource
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv
from torch.nested._internal.nested_int import NestedIntNode

HERE = Path(__file__).parent
DECLARATIONS = """
SymInt real_symbol(const std::string&);
json real_hint(const SymNode&);
json or_null(auto read) {
  try { return read(); } catch (const std::exception&) { return nullptr; }
}
"""
# Real nested ints lack the arithmetic for these, which the vectors that hold one do not ask for.
DERIVED = ("t.sym_numel_default()", "t.sym_is_contiguous_default(MemoryFormat::Contiguous)")
EDITS = {
    "// From JSON.": f"{DECLARATIONS}//",
    "  const json& symbol = logged": "  return real_symbol(value);\n  const json& symbol = logged",
    "json hint_json(const SymNode& node) {": "json hint_json(const SymNode& node) { return real_hint(node);",
    "catch (const c10::Error&) {": "catch (const std::exception&) {",
    "  json overrides;": "  using TensorImpl::set_custom_sizes_strides;\n  json overrides;",
    **{f"encode({each})": f"or_null([&] {{ return encode({each}); }})" for each in DERIVED},
}
current = types.SimpleNamespace()


def build(library):
    source = (HERE.parents[1] / "docs/examples/c10_adapter.cpp").read_text()
    for old, new in EDITS.items():
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    source += (HERE / "subclass_adapter.cpp").read_text()
    root = Path(torch.__file__).parent
    headers = f"-I{root}/include", f"-I{sysconfig.get_path('include')}"
    libraries = f"-L{root}/lib", "-lc10", "-ltorch_python", f"-Wl,-rpath,{root}/lib"
    command = ["g++", "-std=c++20", "-w", "-shared", "-fPIC", *headers, "-x", "c++", "-", "-o", library]
    subprocess.run([*command, *libraries], input=source.encode(), check=True)


def declare(env, name, declared):
    if declared.get("nested"):
        return torch.SymInt(NestedIntNode(1, 1))
    if "hint" not in declared:
        symbol = env.create_unbacked_symint()
        torch._check(symbol >= 0)
        return symbol
    source, hint = ConstantSource(name), declared["hint"]
    expression = env.create_symbol(
        hint, source, DimDynamic.DYNAMIC, positive=None, do_not_specialize_zero_one=True
    )
    return env.create_symintnode(expression, hint=hint, source=source)


def decode(value):
    match value:
        case list():
            return [decode(item) for item in value]
        case str():
            return current.symbols[value]
        case {"condition": text}:
            name, number = text.split(" == ")
            return current.symbols[name] == int(number)
        case {"raise": True}:
            raise RuntimeError("the override raised")
        case {"guard": name, "return": returned}:
            int(current.symbols[name])
            return decode(returned)
    return value


class Subclass(torch.Tensor):
    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        query = func.overloadpacket.__name__
        current.queries.add(query)
        return decode(current.overrides.get(query))


def make_subclass(fields):
    policy = fields.get("python_policy")
    sizes, strides, offset = (decode(fields[key]) for key in ("sizes", "strides", "offset"))
    return torch.Tensor._make_wrapper_subclass(
        Subclass, sizes, strides, offset, dispatch_sizes_strides_policy=policy, storage_size=4096
    )


# The library calls the next four.


def node_of(name):
    return current.symbols[name].node


def hint_of(node):
    hint = None if isinstance(node, NestedIntNode) else node.hint
    return json.dumps(int(hint) if isinstance(hint, int) else None)


def begin():
    current.queries.clear()
    current.guards = len(current.env.guards)
    if current.is_observer:
        current.stack.enter_context(current.env.error_on_new_guards())


def end():
    current.stack.close()
    current.log = {"queries": sorted(current.queries), "guarded": len(current.env.guards) > current.guards}


def answer(ask, case):
    if "tensor" not in case:
        return {"unsupported": "operators, claims and integers"}
    fields = case["tensor"]
    current.env, current.stack = ShapeEnv(), contextlib.ExitStack()
    current.symbols = {
        name: declare(current.env, name, each) for name, each in case.get("symbols", {}).items()
    }
    current.overrides, current.queries, current.log = fields.get("python_overrides", {}), set(), {}
    current.is_observer = case["kind"] == "observe"
    # A Python subclass has no C++ virtuals of its own, so a case with none in Python gets the C++ Probe.
    subclass = make_subclass(fields) if "python_overrides" in fields else None
    address = ctypes.c_void_p(None if subclass is None else subclass._cdata)
    return json.loads(ask(json.dumps(case).encode(), address)) | current.log


if __name__ == "__main__":
    if sys.argv[1] == "build":
        sys.exit(build(sys.argv[2]))
    ask = ctypes.PyDLL(sys.argv[1]).ask
    ask.restype = ctypes.c_char_p
    for line in sys.stdin:
        print(json.dumps(answer(ask, json.loads(line))), flush=True)
