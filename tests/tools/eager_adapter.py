"""Answer operator cases with eager PyTorch: symshape conform --op core -- python tests/tools/eager_adapter.py

It shares no code with symshape. A call that needs more memory than it may use runs on the meta device,
and its answer says so.
"""

import json
import math
import mmap
import multiprocessing
import os
import re
import resource
import signal
import sys
import warnings

import torch

MEMORY_BYTES = 1 << 30
CPU_SECONDS_PER_CALL = 2
MAX_ELEMENTS = 1 << 22
MAP_NORESERVE = 0x4000
HOLDS_POSITIONS = re.compile(r"index|indices|target|offsets|offset2bag|maximum_indices|sorter|mask")
NEEDS_FULL_RANK = re.compile(r"linalg_|cholesky|inverse|matrix_power|solve")
NO_KERNEL = re.compile(r"not implemented for '")
NO_MEMORY = re.compile(r"can't allocate memory|bad_alloc|Cannot allocate memory|out of bounds for storage")


def make_tensor(fields, device, fill):
    sizes, strides, offset = fields["sizes"], fields["strides"], fields["offset"]
    dtype = getattr(torch, fields["dtype"])
    span = offset + sum((size - 1) * stride for size, stride in zip(sizes, strides)) + 1 if all(sizes) else 0
    if device == "meta":
        return torch.empty((2**63 - 1) // dtype.itemsize, dtype=dtype, device=device).as_strided(
            sizes, strides, offset
        )
    if math.prod(sizes) > MAX_ELEMENTS:
        raise MemoryError
    if span <= MAX_ELEMENTS:
        return torch.full([span + 4096], fill, dtype=dtype).as_strided(sizes, strides, offset)
    # Only the pages that hold an element are ever touched.
    pages = mmap.mmap(-1, span * dtype.itemsize, mmap.MAP_SHARED | MAP_NORESERVE)
    return torch.frombuffer(pages, dtype=dtype).as_strided(sizes, strides, offset).fill_(fill)


def decode(value, device, fill):
    match value:
        case list():
            return [decode(item, device, fill) for item in value]
        case {"tensor": fields}:
            return make_tensor(fields, device, fill)
        case {"dtype": name} | {"layout": name} | {"memory_format": name}:
            return getattr(torch, name)
        case {"device": _}:
            return torch.device(device)
        case {"float": text}:
            return float(text)
    return value


def encode(value, arguments):
    if isinstance(value, list | tuple):
        return [encode(item, arguments) for item in value]
    if isinstance(value, complex):
        return {"sym": "a complex number"}
    if not isinstance(value, torch.Tensor):
        return value
    fields = {"sizes": list(value.shape), "strides": list(value.stride()), "offset": value.storage_offset()}
    fields["dtype"] = str(value.dtype).removeprefix("torch.")
    for position, argument in enumerate(arguments):
        if isinstance(argument, torch.Tensor) and torch._C._is_alias_of(argument, value):
            return {"tensor": fields | {"alias": position}}
    return {"tensor": fields}


def call(case, device):
    namespace, name, overload = re.fullmatch(r"(\w+)::(\w+)\.?(\w*)", case["op"]).groups()
    op = getattr(getattr(getattr(torch.ops, namespace), name), overload or "default")
    names = [each.name for each in op._schema.arguments]
    # Zeros are valid positions, and ones divide safely.
    values = {
        name: decode(value, device, 0 if HOLDS_POSITIONS.fullmatch(name) else 1)
        for name, value in (*zip(names, case["args"]), *case["kwargs"].items())
    }
    if device == "cpu" and NEEDS_FULL_RANK.search(name):
        for each in values.values():
            if isinstance(each, torch.Tensor) and each.dim() > 1 and each.is_floating_point():
                each.diagonal(0, -2, -1).fill_(2)
    with torch.device(device):
        if device == "meta" and "device" in names and "device" not in names[: len(case["args"])]:
            values["device"] = torch.device(device)
        keywords = {name: values[name] for name in list(values)[len(case["args"]) :]}
        result = op(*list(values.values())[: len(case["args"])], **keywords)
    if [str(each.real_type) for each in op._schema.returns] == ["ScalarType"]:
        dtypes = (each for each in vars(torch).values() if isinstance(each, torch.dtype))
        found = next(each for each in dtypes if torch.ops.prim.dtype(torch.empty(0, dtype=each)) == result)
        return {"dtype": str(found).removeprefix("torch.")}
    return encode(result, [values.get(name) for name in names])


def answer(case):
    for device in ("cpu", "meta"):
        try:
            return {"result": call(case, device), "device": device}
        except Exception as error:
            if isinstance(error, MemoryError | OSError | OverflowError) or NO_MEMORY.search(str(error)):
                continue
            if NO_KERNEL.search(str(error)):
                return {"unsupported": "no kernel for the dtype"}
            return {"error": str(error).partition("\n")[0], "device": device}
    return {"unsupported": "too large to run"}


def work(lines, done, answers):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    for line in lines[done.value :]:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_PER_CALL)
        print(json.dumps(answer(json.loads(line))), file=answers, flush=True)
        done.value += 1


def main():
    """PyTorch crashes or hangs on some invalid calls, so they run in a worker that can be replaced."""
    lines, context = sys.stdin.readlines(), multiprocessing.get_context("fork")
    done = context.RawValue("q")
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # MKL prints its complaints.
    while done.value < len(lines):
        worker = context.Process(target=work, args=(lines, done, answers))
        worker.start()
        worker.join()
        if done.value < len(lines):
            print(json.dumps({"unsupported": "PyTorch crashed or hung"}), file=answers, flush=True)
            done.value += 1


if __name__ == "__main__":
    main()
