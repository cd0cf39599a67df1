"""Implementations of operators, each with one planted fault, and the aspect that should give it away."""

import symshape as ss

aten = ss.ops.aten
FAULTS = {}


def fault(op, aspect):
    def register(function):
        FAULTS[function.__name__] = op, function, aspect
        return function

    return register


def relaid(x, strides=None, offset=None, **changes):
    """The tensor with some of its metadata changed, on the same storage unless told otherwise."""
    strides = x.stride() if strides is None else strides
    offset = x.storage_offset() if offset is None else offset
    return ss.Tensor(x.shape, strides, offset, **{"dtype": x.dtype, "storage": x.untyped_storage()} | changes)


def transpose(x, dim0, dim1):
    rank = max(x.dim(), 1)
    if not (-rank <= dim0 < rank and -rank <= dim1 < rank):
        raise IndexError("dim out of range")
    sizes, strides = list(x.shape), list(x.stride())
    if sizes:
        sizes[dim0], sizes[dim1] = sizes[dim1], sizes[dim0]
        strides[dim0], strides[dim1] = strides[dim1], strides[dim0]
    return x.as_strided(sizes, strides, x.storage_offset())


@fault("aten::transpose.int", "strides")
def transpose_assumes_contiguous_input(x, dim0, dim1):
    return transpose(relaid(x, ss.Tensor(x.shape).stride()), dim0, dim1)


@fault("aten::transpose.int", "offset")
def transpose_drops_the_offset(x, dim0, dim1):
    return relaid(transpose(x, dim0, dim1), offset=0)


@fault("aten::transpose.int", "aliasing")
def transpose_copies_an_empty_tensor(x, dim0, dim1):
    result = transpose(x, dim0, dim1)
    return relaid(result, storage=None) if x.numel() == 0 else result


@fault("aten::transpose.int", "rejection")
def transpose_wraps_any_dim(x, dim0, dim1):
    return transpose(x, dim0 % max(x.dim(), 1), dim1 % max(x.dim(), 1))


@fault("aten::transpose.int", "strides")
def transpose_skips_two_dims_of_size_1(x, dim0, dim1):
    result = transpose(x, dim0, dim1)
    return x if x.dim() and x.shape[dim0] == x.shape[dim1] == 1 else result


@fault("aten::unsqueeze", "sizes|strides")
def unsqueeze_miscounts_negative_dims(x, dim):
    aten.unsqueeze(x, dim)
    return aten.unsqueeze(x, max(dim + x.dim(), 0) if dim < 0 else dim)


@fault("aten::select.int", "offset")
def select_forgets_the_offset_at_a_negative_index(x, dim, index):
    result = aten.select(x, dim, index)
    return relaid(result, offset=result.storage_offset() - x.storage_offset()) if index < 0 else result


@fault("aten::slice.Tensor", "strides")
def slice_ignores_the_step_of_one_element(x, dim=0, start=None, end=None, step=1):
    result = aten.slice.Tensor(x, dim, start, end, step)
    return relaid(result, x.stride()) if result.shape[dim] == 1 else result


@fault("aten::clone", "strides")
def clone_multiplies_strides_by_a_size_of_0(x, *, memory_format=None):
    result = aten.clone(x, memory_format=memory_format)
    if memory_format is not ss.contiguous_format:
        return result
    return relaid(result, [ss.Tensor(x.shape[dim + 1 :]).numel() for dim in range(x.dim())])


@fault("aten::contiguous", "aliasing")
def contiguous_copies_at_an_offset(x, *, memory_format=ss.contiguous_format):
    result = aten.contiguous(x, memory_format=memory_format)
    return relaid(result, storage=None) if x.storage_offset() else result


@fault("aten::sum.dim_IntList", "dtype")
def sum_keeps_int16(x, dim, keepdim=False, *, dtype=None):
    return aten.sum.dim_IntList(x, dim, keepdim, dtype=dtype or (x.dtype if x.dtype is ss.int16 else None))


@fault("aten::add.Tensor", "dtype")
def add_takes_the_first_dtype_beside_a_0d_tensor(x, y, *, alpha=1):
    result = aten.add(x, y, alpha=alpha)
    return relaid(result, dtype=x.dtype) if y.dim() == 0 else result


@fault("aten::mul.Tensor", "sizes")
def broadcast_takes_the_larger_of_0_and_1(x, y):
    result = aten.mul(x, y)
    pairs = zip(x.shape[::-1], y.shape[::-1])
    return ss.Tensor([size or 1 for size in result.shape]) if (1, 0) in pairs else result


@fault("aten::mm", "rejection")
def mm_broadcasts_an_inner_size_of_1(a, b):
    return aten.mm(a.expand(a.shape[0], b.shape[0]) if a.dim() == b.dim() == 2 and a.shape[1] == 1 else a, b)


@fault("aten::view", "rejection")
def view_accepts_what_only_reshape_can(x, size):
    return aten.reshape(x, size)


@fault("aten::relu", "strides")
def relu_loses_channels_last_in_bfloat16(x):
    result = aten.relu(x)
    is_hit = x.dtype is ss.bfloat16 and x.dim() == 4
    return ss.Tensor(x.shape, dtype=x.dtype) if is_hit else result


@fault("aten::t", "what becomes of self")
def t_transposes_its_argument(x):
    return x.t_()
