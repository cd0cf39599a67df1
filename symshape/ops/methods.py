"""The spellings that call operators: `x.view(B, -1)`, `x @ w`, `x[:, None]`.

Each is listed, so that type checkers and completion see it. A `__getattr__` would slow every attribute.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from symshape.base import InputError
from symshape.ops.spellings import special_methods, subscripts
from symshape.ops.spellings.calls import (
    binary,
    computed,
    reflected,
    several_results,
    spelling,
    spread,
    with_in_place,
    with_indices,
)
from symshape.ops.spellings.special_methods import converter, on_device
from symshape.ops.subclassing import Overridable
from symshape.tensor import DType

if TYPE_CHECKING:
    from symshape.ops.tensor import Tensor


class TensorMethods(Overridable):
    __slots__ = ()

    # Python's operators
    __add__ = __radd__ = binary("add")
    __mul__ = __rmul__ = binary("mul")
    __iadd__, __imul__ = binary("add_"), binary("mul_")
    __sub__, __rsub__, __isub__ = binary("sub"), binary("rsub"), binary("sub_")
    __truediv__, __itruediv__ = binary("div"), binary("div_")
    __rtruediv__ = binary(lambda self, other: self.reciprocal() * other)
    __floordiv__, __ifloordiv__ = binary("floor_divide"), binary("floor_divide_")
    __rfloordiv__ = reflected("floor_divide")
    __mod__, __rmod__, __imod__ = binary("remainder"), reflected("remainder"), binary("remainder_")
    __pow__, __rpow__, __ipow__ = binary("pow"), reflected("pow"), binary("pow_")
    __matmul__ = binary("matmul")
    __and__, __rand__, __iand__ = binary("__and__"), binary("bitwise_and"), binary("__iand__")
    __or__, __ror__, __ior__ = binary("__or__"), binary("bitwise_or"), binary("__ior__")
    __xor__, __rxor__, __ixor__ = binary("__xor__"), binary("bitwise_xor"), binary("__ixor__")
    __lshift__, __rshift__ = binary("__lshift__"), binary("__rshift__")
    __neg__, __pos__ = spelling("neg"), spelling("positive")
    __abs__, __invert__ = spelling("abs"), spelling("bitwise_not")
    __lt__, __le__, __gt__, __ge__ = binary("lt"), binary("le"), binary("gt"), binary("ge")
    __eq__, __ne__ = binary("eq"), binary("ne")  # type: ignore[assignment]
    __hash__ = object.__hash__
    __getitem__, __setitem__ = subscripts.get_item, subscripts.set_item
    __len__, __iter__ = special_methods.length, special_methods.rows
    __bool__ = __int__ = __float__ = __contains__ = special_methods.unknown_value
    __array_ufunc__ = None  # a NumPy number on the left then defers to the operators above

    # Views
    T, H, mT, mH = computed("numpy_T"), computed("matrix_H"), computed("mT"), computed("mH")
    real, imag = computed("real"), computed("imag")
    squeeze, squeeze_ = special_methods.squeeze, spelling("squeeze_")
    split = special_methods.split
    view = spread("view")
    reshape = spread("reshape")
    permute = spread("permute")
    expand = spread("expand")
    broadcast_to = spread("broadcast_to")
    resize_ = spread("resize_")
    t, t_ = with_in_place("t")
    transpose, transpose_ = with_in_place("transpose")
    unsqueeze, unsqueeze_ = with_in_place("unsqueeze")
    detach, detach_ = with_in_place("detach")
    as_strided, as_strided_ = with_in_place("as_strided")
    view_as = spelling("view_as")
    reshape_as = spelling("reshape_as")
    expand_as = spelling("expand_as")
    flatten = spelling("flatten")
    unflatten = spelling("unflatten")
    ravel = spelling("ravel")
    movedim = spelling("movedim")
    swapaxes = spelling("swapaxes")
    narrow = spelling("narrow")
    select = spelling("select")
    diagonal = spelling("diagonal")
    unfold = spelling("unfold")
    conj = spelling("conj")
    hsplit = several_results("hsplit")
    vsplit = several_results("vsplit")
    dsplit = several_results("dsplit")
    chunk = several_results("chunk")
    unbind = several_results("unbind")
    tensor_split = several_results("tensor_split")
    split_with_sizes = several_results("split_with_sizes")

    # Copies and new tensors
    contiguous, to = special_methods.contiguous, special_methods.to
    cpu, cuda = special_methods.cpu, special_methods.cuda
    repeat = spread("repeat")
    tile = spread("tile")
    flip = spread("flip")
    new_empty = spread("new_empty")
    new_zeros = spread("new_zeros")
    new_ones = spread("new_ones")
    clone = spelling("clone")
    type_as = spelling("type_as")
    new_full = spelling("new_full")
    new_empty_strided = spelling("new_empty_strided")
    roll = spelling("roll")
    fliplr = spelling("fliplr")
    flipud = spelling("flipud")
    rot90 = spelling("rot90")
    diag = spelling("diag")
    diagflat = spelling("diagflat")
    fill_diagonal_ = spelling("fill_diagonal_")
    diag_embed = spelling("diag_embed")
    copy_ = spelling("copy_")
    fill_ = spelling("fill_")
    zero_ = spelling("zero_")
    uniform_ = spelling("uniform_")
    normal_ = spelling("normal_")
    exponential_ = spelling("exponential_")
    random_ = spelling("random_")
    multinomial = spelling("multinomial")
    bernoulli, bernoulli_ = with_in_place("bernoulli")
    tril, tril_ = with_in_place("tril")
    triu, triu_ = with_in_place("triu")

    # Indexing
    where = special_methods.where
    gather = spelling("gather")
    index_select = spelling("index_select")
    take = spelling("take")
    take_along_dim = spelling("take_along_dim")
    select_scatter = spelling("select_scatter")
    slice_scatter = spelling("slice_scatter")
    diagonal_scatter = spelling("diagonal_scatter")
    scatter, scatter_ = with_in_place("scatter")
    scatter_add, scatter_add_ = with_in_place("scatter_add")
    scatter_reduce, scatter_reduce_ = with_in_place("scatter_reduce")
    index_add, index_add_ = with_in_place("index_add")
    index_copy, index_copy_ = with_in_place("index_copy")
    index_fill, index_fill_ = with_in_place("index_fill")
    index_reduce, index_reduce_ = with_in_place("index_reduce")
    put, put_ = with_in_place("put")
    index_put, index_put_ = with_in_place("index_put")
    masked_fill, masked_fill_ = with_in_place("masked_fill")
    masked_scatter, masked_scatter_ = with_in_place("masked_scatter")

    # Results whose size or value depends on data
    item, nonzero = special_methods.item, special_methods.nonzero
    unique, unique_consecutive = special_methods.unique, special_methods.unique_consecutive
    masked_select = spelling("masked_select")
    repeat_interleave = spelling("repeat_interleave")
    bincount = spelling("bincount")
    argwhere = spelling("argwhere")

    # Elementwise
    add, add_ = with_in_place("add")
    sub, sub_ = with_in_place("sub")
    mul, mul_ = with_in_place("mul")
    div, div_ = with_in_place("div")
    true_divide, true_divide_ = with_in_place("true_divide")
    floor_divide, floor_divide_ = with_in_place("floor_divide")
    remainder, remainder_ = with_in_place("remainder")
    fmod, fmod_ = with_in_place("fmod")
    pow, pow_ = with_in_place("pow")
    atan2, atan2_ = with_in_place("atan2")
    lerp, lerp_ = with_in_place("lerp")
    addcmul, addcmul_ = with_in_place("addcmul")
    addcdiv, addcdiv_ = with_in_place("addcdiv")
    clamp, clamp_ = with_in_place("clamp")
    clip, clip_ = with_in_place("clip")
    clamp_min, clamp_min_ = with_in_place("clamp_min")
    clamp_max, clamp_max_ = with_in_place("clamp_max")
    abs, abs_ = with_in_place("abs")
    neg, neg_ = with_in_place("neg")
    sign, sign_ = with_in_place("sign")
    reciprocal, reciprocal_ = with_in_place("reciprocal")
    square, square_ = with_in_place("square")
    sqrt, sqrt_ = with_in_place("sqrt")
    rsqrt, rsqrt_ = with_in_place("rsqrt")
    exp, exp_ = with_in_place("exp")
    exp2, exp2_ = with_in_place("exp2")
    expm1, expm1_ = with_in_place("expm1")
    log, log_ = with_in_place("log")
    log1p, log1p_ = with_in_place("log1p")
    log2, log2_ = with_in_place("log2")
    log10, log10_ = with_in_place("log10")
    sin, sin_ = with_in_place("sin")
    cos, cos_ = with_in_place("cos")
    tan, tan_ = with_in_place("tan")
    asin, asin_ = with_in_place("asin")
    acos, acos_ = with_in_place("acos")
    atan, atan_ = with_in_place("atan")
    sinh, sinh_ = with_in_place("sinh")
    cosh, cosh_ = with_in_place("cosh")
    tanh, tanh_ = with_in_place("tanh")
    asinh, asinh_ = with_in_place("asinh")
    acosh, acosh_ = with_in_place("acosh")
    atanh, atanh_ = with_in_place("atanh")
    erf, erf_ = with_in_place("erf")
    sigmoid, sigmoid_ = with_in_place("sigmoid")
    relu, relu_ = with_in_place("relu")
    floor, floor_ = with_in_place("floor")
    ceil, ceil_ = with_in_place("ceil")
    round, round_ = with_in_place("round")
    trunc, trunc_ = with_in_place("trunc")
    frac, frac_ = with_in_place("frac")
    nan_to_num, nan_to_num_ = with_in_place("nan_to_num")
    eq, eq_ = with_in_place("eq")
    ne, ne_ = with_in_place("ne")
    lt, lt_ = with_in_place("lt")
    le, le_ = with_in_place("le")
    gt, gt_ = with_in_place("gt")
    ge, ge_ = with_in_place("ge")
    logical_and, logical_and_ = with_in_place("logical_and")
    logical_or, logical_or_ = with_in_place("logical_or")
    logical_xor, logical_xor_ = with_in_place("logical_xor")
    logical_not, logical_not_ = with_in_place("logical_not")
    bitwise_and, bitwise_and_ = with_in_place("bitwise_and")
    bitwise_or, bitwise_or_ = with_in_place("bitwise_or")
    bitwise_xor, bitwise_xor_ = with_in_place("bitwise_xor")
    bitwise_not, bitwise_not_ = with_in_place("bitwise_not")
    isclose = spelling("isclose")
    maximum = spelling("maximum")
    minimum = spelling("minimum")
    isnan = spelling("isnan")
    isinf = spelling("isinf")
    isfinite = spelling("isfinite")

    # Reductions and products
    norm = special_methods.norm
    sum = spelling("sum")
    mean = spelling("mean")
    prod = spelling("prod")
    var = spelling("var")
    std = spelling("std")
    all = spelling("all")
    any = spelling("any")
    amax = spelling("amax")
    amin = spelling("amin")
    argmax = spelling("argmax")
    argmin = spelling("argmin")
    argsort = spelling("argsort")
    nansum = spelling("nansum")
    nanmean = spelling("nanmean")
    quantile = spelling("quantile")
    trace = spelling("trace")
    dist = spelling("dist")
    kron = spelling("kron")
    cross = spelling("cross")
    inverse = spelling("inverse")
    det = spelling("det")
    logdet = spelling("logdet")
    sum_to_size = spread("sum_to_size")
    logsumexp = spelling("logsumexp")
    count_nonzero = spelling("count_nonzero")
    cumsum, cumsum_ = with_in_place("cumsum")
    cumprod, cumprod_ = with_in_place("cumprod")
    softmax = spelling("softmax")
    log_softmax = spelling("log_softmax")
    matmul = spelling("matmul")
    mm = spelling("mm")
    bmm = spelling("bmm")
    mv = spelling("mv")
    dot = spelling("dot")
    outer = spelling("outer")
    addmm, addmm_ = with_in_place("addmm")
    addmv, addmv_ = with_in_place("addmv")
    addbmm, addbmm_ = with_in_place("addbmm")
    renorm, renorm_ = with_in_place("renorm")
    baddbmm, baddbmm_ = with_in_place("baddbmm")
    max = with_indices("max")
    min = with_indices("min")
    sort = with_indices("sort")
    topk = with_indices("topk")
    median = with_indices("median")
    mode = with_indices("mode")
    kthvalue = with_indices("kthvalue")
    cummax = with_indices("cummax")
    cummin = with_indices("cummin")

    @property
    def data(self) -> Tensor:
        """A plain tensor on the same storage. Assigning to it replaces this tensor's metadata and storage."""
        from symshape.ops.tensor import Tensor  # late, because it inherits from this class

        return Tensor.from_impl(self.impl.shallow_copy_and_detach())

    @data.setter
    def data(self, source: Tensor) -> None:
        if not isinstance(source, Overridable):
            raise InputError("bad-argument", f"data must be a tensor, got {type(source).__name__}")
        self.impl.shallow_copy_from(source.impl)

    is_floating_point, is_complex = special_methods.is_floating_point, special_methods.is_complex
    is_cpu, is_cuda, is_meta = on_device("cpu"), on_device("cuda"), on_device("meta")

    # Last, because they hide the builtins from the rest of the class.
    half, bfloat16 = converter(DType.float16), converter(DType.bfloat16)
    float, double = converter(DType.float32), converter(DType.float64)
    byte, char, short = converter(DType.uint8), converter(DType.int8), converter(DType.int16)
    int, long, bool = converter(DType.int32), converter(DType.int64), converter(DType.bool)
