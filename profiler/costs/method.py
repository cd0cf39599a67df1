"""What a report's figures count and leave out, in the words that are shown with them."""

from collections.abc import Iterable

from profiler.costs.memory import CUDA_BLOCK

_WORK = (
    "FLOPs: two for each multiply-add of a matrix product or convolution, as in FlopCounterMode.",
    "Attention is counted apart, with no causal discount. Elementwise work is not counted.",
    "Bytes moved: each top-level call reads its operands and writes its results once. Views move nothing.",
)
_ESTIMATED_MEMORY = (
    "Peak memory: inputs live throughout, and any other storage from its first use to its last.",
    "Views share their storage. Allocator overhead and references that Python keeps are not counted.",
)
_EXACT_MEMORY = "Peak memory: each storage lives until it is freed. Scratch space in kernels is not counted."
_CUDA_MEMORY = (
    f"On CUDA, each block is rounded up to {CUDA_BLOCK} bytes, as in torch.cuda.max_memory_allocated().",
    "Left out are the CUDA context, the workspaces of cuDNN and cuBLAS, and the allocator's free blocks.",
)


def describe_method(has_exact_lifetimes: bool, devices: Iterable[str]) -> list[str]:
    if not has_exact_lifetimes:
        return [*_WORK, *_ESTIMATED_MEMORY]
    uses_cuda = any(device.startswith("cuda") for device in devices)
    return [*_WORK, _EXACT_MEMORY, *(_CUDA_MEMORY if uses_cuda else ())]
