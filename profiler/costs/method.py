"""What a report's figures count and leave out, in the words that are shown with them."""

from collections.abc import Iterable

from profiler.costs.memory import CUDA_BLOCK
from profiler.costs.workload import Workload

_WORK = (
    "FLOPs: two for each multiply-add of a matrix product or convolution, as in FlopCounterMode.",
    "Factorisations and solvers have their textbook counts, with typical iterations for eigenvalues and SVD.",
    "Attention is counted apart, with no causal discount. Elementwise work is not counted.",
    "Bytes moved: each top-level call reads its operands and writes its results once. Views move nothing.",
)
_ESTIMATED_MEMORY = (
    "Peak memory: inputs live throughout, and any other storage from its first use to its last.",
    "Views share their storage. Allocator overhead and references that Python keeps are not counted.",
)
_EXACT_MEMORY = (
    "Peak memory: each storage lives until it is freed. A CPU kernel's temporaries are counted if modelled.",
    "They are those of one thread, with AVX2, on the branches that the symbols' hints take.",
)
_CUDA_MEMORY = (
    f"On CUDA, each block is rounded up to {CUDA_BLOCK} bytes, as in torch.cuda.max_memory_allocated().",
    "Left out are the CUDA context, the workspaces of cuDNN and cuBLAS, and the allocator's free blocks.",
)
PEAK_RANGE = (
    "A trace records no frees, so the peak is a range. The low end frees each storage at its last use, and"
    " the high end keeps it until the trace proves it freed. `symprof record` gives one figure."
)
UNKNOWN_PEAK = (
    "The real peak is unknown: compiled code allocates without a node in the trace, so some of its buffers"
    " are missing and others pass for inputs. `symprof record` gives the peak of the code in eager mode."
)
_NO_MEMORY = "No peak is predicted, since torch.profiler does not record which tensor is which."
_DEVICE_TIME = (
    "Device time: the sum of the kernels and copies that a call launched, on any stream, without idle time.",
    "A rate is over the calls whose FLOPs or bytes are known.",
)
_ROOFLINE = (
    "Roofline time: for each call the longer of its FLOPs and its bytes, at the GPU's peak rates.",
    "Causal attention counts half. It is a lower bound, though a cache or Winograd's method can beat it.",
    "In real traces, kernels took 1.4 to 2.8 times as long on large tensors, and 7 to 420 times on small.",
)
COLLECTIVES = (
    "All figures are one rank's. A collective counts the bytes of that rank's input, and no bytes moved.",
)


def describe_method(workload: Workload, devices: Iterable[str], *, has_roofline: bool) -> list[str]:
    times = [*_DEVICE_TIME * bool(workload.measured.device_time_ns), *_ROOFLINE * has_roofline]
    return [*_WORK, *_memory(workload, devices), *times]


def _memory(workload: Workload, devices: Iterable[str]) -> list[str]:
    if not workload.has_data_flow:
        return [_NO_MEMORY]
    if not workload.has_exact_lifetimes:
        return [*_ESTIMATED_MEMORY]
    uses_cuda = any(device.startswith("cuda") for device in devices)
    return [*_EXACT_MEMORY, *(_CUDA_MEMORY if uses_cuda else ())]
