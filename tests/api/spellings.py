"""Everyday spellings, as text in which `lib` is symshape or torch. Some are calls that PyTorch refuses."""

SETUP = """
x = lib.ones(4, 5, 6)
p = lib.ones(6, 5, 4).permute(2, 1, 0)
w = lib.ones(6, 3)
n = lib.ones(4, 6, dtype=lib.int32)
i = lib.zeros(2, 3, dtype=lib.long)
image = lib.ones(2, 3, 4, 5)
F = lib.nn.functional
v = lib.ones(6)
m = lib.eye(6)
labels = lib.zeros(6, dtype=lib.long)
c = lib.ones(3)
mask = lib.ones(5, 6, dtype=lib.bool)
"""

OPERATORS = """
x + p; x + 2; 2 + n; x - p; 2 - x; 2.5 * n; p * x; n / 2; 2 / p; n // 2; 7 // n; n % 2; 7 % n
p ** 2; 2 ** p; x ** p; x @ w; -p; +p; abs(p); ~n; n & n; n | 1; 1 ^ n; 1 & n; 1 | n; n << 1; n >> n
x < p; x <= 2; 2 > p; x >= p; x == p; n != 1; x == None
x.__iadd__(p); x.__isub__(1); p.__imul__(2); p.__itruediv__(x); n.__ifloordiv__(2); n.__imod__(2)
x.__ipow__(2); n.__iand__(n); n.__ior__(1); n.__ixor__(1); n.__itruediv__(2); x + w
"""
VIEWS = """
x.view(20, -1); x.view((20, 6)); x.view([-1]); x.view(size=(120,)); x.view(lib.int32); p.view(-1)
p.reshape(4, 30); x.reshape(shape=[-1]); x.permute(2, 0, 1); x.permute(dims=(1, 0, 2)); w.T; x.mT; w.H; x.mH
w.t(); w.t_(); x.transpose(0, -1); x.transpose(dim0=1, dim1=2); x.swapaxes(0, 1); x.movedim(0, 2)
w.expand(2, -1, -1); w.expand((1, 6, 3)); mask.expand_as(x); w.broadcast_to(2, 6, 3); x.view_as(p)
x.flatten(); p.flatten(1); x.flatten(start_dim=0, end_dim=1); x.unflatten(2, (2, -1)); p.ravel()
x.unsqueeze(-1); x[:1, :1].squeeze(); x[:1, :1].squeeze(1); x[:1, :1].squeeze(0, 1); x[:1].squeeze(dim=0)
x.narrow(1, 1, 2); x.select(1, -1); x.diagonal(); x.unfold(2, 3, 2); x.detach(); x.data; x.real
x.split(3); x.split([1, 5], dim=-1); x.chunk(2, 1); x.unbind(); x.tensor_split(4, 2); list(x); len(x)
x.as_strided((2, 2), (1, 3)); x.as_strided((121,), (1,)); w.resize_(5, 5); x.is_floating_point(); x.is_cuda
"""
COPIES = """
x.contiguous(); p.contiguous(); image.contiguous(memory_format=lib.channels_last); p.clone()
x.float(); p.half(); x.long(); x.bool(); x.int(); x.double(); x.bfloat16(); x.cpu(); x.type_as(n)
x.to(); x.to(lib.float64); x.to("cpu"); p.to("meta"); x.to("meta", lib.int8); x.to(n); x.to(copy=True)
x.to(dtype=lib.half, copy=True); x.to(device="meta", dtype=lib.half)
image.to(memory_format=lib.channels_last)
w.repeat(2, 1, 2); w.tile(2); p.flip(0, 1); p.roll(1, 0); p.tril(); w.triu(diagonal=1); w.diag_embed()
x.new_zeros(2, 3); x.new_ones((2,)); n.new_empty(3, dtype=lib.half)
x.new_full((2,), 1); x.fill_(1); x.zero_()
w.gather(0, i); w.index_select(1, i[0]); w.scatter(0, i, 1.0); w.scatter_add_(0, i, p[0])
w.index_put_((i,), p[0, 0, :3])
x.masked_fill(mask, float("-inf")); x.where(mask, 0.0); x.where(mask, p); x.repeat_interleave(2, dim=1)
"""
MATH = """
x.add(p, alpha=2); x.mul_(2); n.div(2, rounding_mode="floor")
x.pow(2); x.clamp(min=0); x.clamp(0, 1); p.relu()
x.sum(); x.sum(1); x.sum((0, 1), keepdim=True)
x.sum(axis=1, keepdims=True); n.sum(dtype=lib.half); x.mean(-1)
x.var(1); x.var(dim=1, unbiased=False); x.std(1, correction=0)
x.std(); mask.all(); mask.any(0); x.amax((0, 1))
x.max(); x.max(1).values; x.min(dim=0, keepdim=True).indices
x.max(p); x.topk(2).indices; p.sort(); x.argmax(-1)
x.softmax(-1); x.log_softmax(dim=1); x.cumsum(0)
x.norm(); x.norm(1, dim=-1, keepdim=True); x.prod(1); x.round()
x.matmul(w); w.mm(w.T); x.bmm(x.mT); x.eq(1); x.lerp(p, 0.5); x.argsort(); x.logsumexp(1)
"""
FUNCTIONS = """
lib.empty(2, 3); lib.empty((2, 3), dtype=lib.int8); lib.empty(()); lib.empty(size=[0]); lib.empty(-1)
lib.empty(2, 3, 4, 5, memory_format=lib.channels_last)
lib.zeros(2, device="meta"); lib.ones([2, 3], out=None)
lib.full((2,), 1); lib.full((2,), fill_value=True); lib.rand(2, 3); lib.randn((2,), requires_grad=False)
lib.randint(5, (2,)); lib.randint(5, (2,), dtype=None)
lib.randperm(3, dtype=None); lib.randint(1, 5, (2, 3))
lib.arange(5); lib.arange(1, 5.0); lib.arange(9, 1, -3); lib.eye(3)
lib.empty_strided((2, 3), (1, 2)); lib.empty_like(p)
lib.zeros_like(input=p, dtype=lib.bool); lib.ones_like(n)
lib.full_like(p, 2); lib.rand_like(p); lib.randn_like(p, memory_format=lib.contiguous_format)
lib.cat([x, p]); lib.cat((x, p), dim=-1); lib.cat([x, p], axis=1); lib.stack([x, p], 1); lib.matmul(x, w)
lib.where(mask, x, p); lib.where(mask, 1, 2.0); lib.einsum("abc,cd->dab", x, w); lib.einsum("ab->ba", [w])
"""
SUBSCRIPTS = """
x[0]; x[-1, 2]; x[:]; x[:, :]; x[...]; x[None]
x[()]; x[:, None, 1:]; x[..., ::2]; x[1:-1, ..., None]; x[:9, 0]
x[i]; x[:, i]; x[i, :, i]; p[None, i, 0]; x[..., i[0]]; x[0, :, i]; x[4]; x[0, 0, 0, 0]; x[::-1]; x[1.0]; x[w]
x.__setitem__(0, p[0]); x.__setitem__((slice(None), 1), w[:, 0]); x.__setitem__(i, p[0]); x.__setitem__(0, w)
x.__setitem__((slice(None), mask), w[0, 0]); x.__setitem__(..., p[None]); x.__setitem__(0, w[0, 0])
"""
MORE_METHODS = """
x.subtract(p); x.absolute(); x.arctan(); x.erfinv(); x.lgamma(); x.logit(); x.sgn(); x.signbit(); x.angle()
x.swapdims(0, 1); x.moveaxis(0, -1); x.adjoint(); x.aminmax(); x.aminmax(dim=1).max; x.frexp().exponent
x.nanmedian(1); x.msort(); x.diff(); x.logcumsumexp(0); x.hypot(p); x.fmax(p); x.xlogy(p); n.gcd(n)
x.hardshrink(); x.polygamma(1); v.ger(c); v.inner(v); m.matrix_power(2); m.slogdet(); m.svd().S; x.histc()
x.narrow_copy(0, 0, 2); x.cauchy_(); x.unsafe_chunk(2); x.hsplit(5); x.dsplit(1, 2); x.count_nonzero(0, 1)
x.count_nonzero(0); x.std(False); x.std(0, True); x.var((0, 1)); x.where(condition=mask, other=p)
x.unflatten(dim=0, sizes=(2, 2)); x.byte(); x.char(); x.cfloat(); x.type(lib.half); x.to(float); x.nelement()
x.ndimension(); x.is_sparse; x.is_nested; x.get_device(); x.is_same_size(p); reversed(x); 1 << n; 8 >> n
x.sort(dim=1, descending=True, stable=True); x.norm("nuc", (1, 2)); x.norm(p=None); x.norm(dim=(0, 1, 2))
"""
MORE_FUNCTIONS = """
lib.sum(x, dim=1); lib.sum(input=x, axis=(0, 1), keepdims=True); lib.mean(p, -1, True); lib.exp(p)
lib.add(x, 1); lib.add(x1=x, x2=p); lib.sub(2, x); lib.mul(x, p, out=x); lib.div(n, 2, rounding_mode="trunc")
lib.pow(2, x); lib.clamp(x, min=0); lib.relu(x); lib.softmax(x, -1)
lib.log_softmax(x, dim=0, dtype=lib.double)
lib.max(x); lib.max(x, 1); lib.max(x, p); lib.min(x, dim=1).values; lib.topk(x, k=2); lib.sort(x).indices
lib.max(w, 1, out=(v, labels)); lib.var_mean(x, 1); lib.std(x, dim=0); lib.argmax(x, 1); lib.cumsum(n, 0)
lib.transpose(x, 0, 1); lib.permute(x, (2, 0, 1)); lib.reshape(p, (-1,)); lib.flatten(x, 1); lib.squeeze(x)
lib.unsqueeze(x, 0); lib.flip(x, [0]); lib.flip(x, 0, 1); lib.roll(x, 1, 0); lib.tile(x, (2,)); lib.t(w)
lib.split(x, 2); lib.split(x, [1, 3]); lib.split(x, split_size_or_sections=2, dim=2); lib.chunk(x, 2)
lib.unbind(x, 1); lib.tensor_split(x, 3); lib.concat([x, p]); lib.concatenate([x, p], axis=1)
lib.hstack([w, w])
lib.vstack([v, v]); lib.narrow(x, 0, 1, 2); lib.gather(w, 0, i); lib.index_select(x, 0, i[0]); lib.tril(m)
lib.take_along_dim(w, i, 0); lib.repeat_interleave(x, 2, dim=0); lib.diag(v); lib.diagonal(m); lib.trace(m)
lib.mm(m, w); lib.bmm(x, x.mT); lib.addmm(c, m, w); lib.outer(v, c); lib.dot(v, v); lib.kron(m, w)
lib.tensordot(x, w, 1); lib.tensordot(x, p, ([0, 1], [0, 1])); lib.tensordot(x, w, 3); lib.cdist(w, w)
lib.norm(x); lib.norm(x, 1, dim=1); lib.norm(m, "nuc"); lib.meshgrid(v, c, indexing="xy")
lib.meshgrid([v, c])
lib.broadcast_tensors(x, v); lib.broadcast_to(v, (2, 6)); lib.atleast_2d(v); lib.atleast_3d(v, w)
lib.block_diag(m, w); lib.cartesian_prod(v, c); lib.linspace(0, 1, 5); lib.linspace(0, 1, steps=5)
lib.logspace(0, 1, 3); lib.randperm(4); lib.tril_indices(3, 3); lib.hann_window(8); lib.normal(0, 1, (2, 3))
lib.normal(x, p); lib.bernoulli(x); lib.multinomial(w, 2); lib.zeros(2, dtype=int); lib.ones(2, dtype=bool)
lib.zeros(2, dtype=lib.uint32); lib.empty(2, dtype=lib.float8_e5m2); lib.empty(2, layout=lib.strided)
lib.isnan(x); lib.isin(n, n); lib.logical_and(mask, mask); lib.eq(x, 1); lib.searchsorted(v, c)
lib.complex(v, v)
lib.view_as_real(lib.polar(v, v)); lib.numel(x); lib.is_tensor(x); lib.is_floating_point(n)
lib.result_type(n, 1.0)
lib.promote_types(lib.half, lib.long); lib.get_default_dtype(); lib._foreach_add([x, p], 1); lib.sum(x, 3)
lib.linalg.norm(x); lib.linalg.norm(x, ord=1, dim=1); lib.linalg.norm(m, "fro")
lib.linalg.vector_norm(x, axis=1)
lib.linalg.matrix_norm(x); lib.linalg.inv(m); lib.linalg.det(m); lib.linalg.solve(m, w); lib.linalg.qr(w).R
lib.linalg.svd(w, full_matrices=False); lib.linalg.eigh(m); lib.linalg.cholesky(m); lib.linalg.slogdet(m)
lib.linalg.pinv(w); lib.linalg.cross(w, w); lib.linalg.multi_dot([m, m, w]); lib.linalg.lu(m).U
lib.linalg.inv(w)
lib.fft.fft(x); lib.fft.rfft(x, n=8, dim=1); lib.fft.irfft2(lib.fft.rfft2(x)); lib.fft.fftshift(x)
lib.fft.fftfreq(4)
lib.special.expit(x); lib.special.erf(n); lib.special.gammaln(p); lib.special.softmax(x, 1)
lib.special.xlogy(2, x)
lib.nn.utils.rnn.pad_sequence([v, c], batch_first=True)
"""
LAYERS = """
F.linear(x, w.T); F.linear(input=x, weight=w.T, bias=c); F.linear(x, w); F.bilinear(w, w, lib.ones(2, 3, 3))
F.conv1d(x, lib.ones(2, 5, 3), padding="same"); F.conv2d(image, lib.ones(6, 3, 3, 3), v, 2, 1)
F.conv2d(image, lib.ones(3, 1, 2, 2), groups=3); F.conv_transpose2d(image, lib.ones(3, 2, 2, 2), stride=2)
F.relu(p); F.relu(p, inplace=True); F.relu(p, True); F.relu6(p); F.gelu(p); F.gelu(p, approximate="tanh")
F.silu(p); F.silu(p, inplace=True); F.mish(p); F.elu(p, 0.5); F.selu(p); F.celu(p); F.leaky_relu(p, 0.2, True)
F.hardtanh(p, -2, 2); F.hardtanh(p, 2, -2); F.hardswish(p); F.hardsigmoid(p); F.threshold(p, 0.1, 0)
F.rrelu(p)
F.glu(x); F.prelu(image, c); F.softplus(p); F.softshrink(p); F.logsigmoid(p); F.sigmoid(p); F.tanh(p)
F.softsign(p); F.tanhshrink(p); F.softmax(p, dim=-1); F.softmax(p); F.softmax(p, 1, dtype=lib.double)
F.log_softmax(p, -1); F.softmin(w, 1); F.gumbel_softmax(w); F.gumbel_softmax(w.T, hard=True); F.relu(p, 1, 2)
F.dropout(p); F.dropout(p, 0.1, training=False); F.dropout(p, p=0.1, inplace=True); F.dropout(p, 2)
F.dropout1d(x); F.dropout1d(w); F.dropout1d(image); F.dropout2d(image); F.dropout3d(image, inplace=True)
F.alpha_dropout(p, training=True); F.feature_alpha_dropout(image, 0.2, True)
F.layer_norm(x, (6,)); F.layer_norm(p, [5, 6], eps=1e-6); F.layer_norm(x, x.shape[-1:], v, v)
F.layer_norm(x, [5])
F.rms_norm(x, [6], v); F.group_norm(image, 3, c, c); F.group_norm(image, 2); F.group_norm(v[None], 6)
F.group_norm(v[None, :1], 1); F.batch_norm(image, c, c); F.batch_norm(image, None, None, c, c, training=True)
F.batch_norm(c[None], c, c, training=True); F.instance_norm(image); F.instance_norm(w[..., None])
F.normalize(p); F.normalize(p, p=1, dim=-1); F.local_response_norm(x, 2); F.local_response_norm(image, 3)
F.embedding(i, w); F.embedding(i, w, padding_idx=-1); F.embedding(i, w, 6); F.embedding(i.T, w, max_norm=1.0)
F.embedding_bag(i, w); F.embedding_bag(labels, w, i[0], mode="sum", per_sample_weights=v)
F.embedding_bag(labels, w)
F.one_hot(i, 4); F.one_hot(i, num_classes=4)
F.scaled_dot_product_attention(image, image, image, is_causal=True)
F.pad(x, (1, 1)); F.pad(image, [1, 1, 2, 0], mode="reflect"); F.pad(x, (0, 1), value=1); F.pad(x, (1,))
F.max_pool1d(x, 2); F.max_pool2d(image, 2); F.max_pool2d(image, 3, 2, 1, return_indices=True)
F.max_pool3d(image, (1, 2, 2), ceil_mode=True); F.max_pool2d_with_indices(image, 2); F.avg_pool1d(x, 2)
F.avg_pool2d(image, kernel_size=2, stride=1); F.adaptive_avg_pool1d(x, 1); F.adaptive_avg_pool2d(image, 1)
F.adaptive_avg_pool2d(image, (None, 2)); F.adaptive_max_pool1d(x, 2)
F.adaptive_max_pool2d(image, (2, None), True)
F.lp_pool1d(x, 2, 2); F.lp_pool2d(image, 2, 2, 1); F.lp_pool2d(image, lib.inf, 2)
F.fractional_max_pool2d(image, 2, output_ratio=(0.5, 0.5))
F.fractional_max_pool2d(image, 2, 2, return_indices=True)
F.max_unpool1d(*F.max_pool1d(x, 2, return_indices=True), 2)
F.max_unpool2d(*F.max_pool2d(image, 2, return_indices=True), 2, output_size=image.shape)
F.max_unpool3d(*F.max_pool3d(image, 2, return_indices=True), 2)
F.interpolate(image, scale_factor=2); F.interpolate(x, 9); F.interpolate(image, (8, 3), mode="bilinear")
F.interpolate(image, scale_factor=(0.5, 1.5), mode="bicubic", align_corners=True); F.interpolate(image)
F.interpolate(image, scale_factor=0.7, mode="area"); F.interpolate(image, 2, mode="bilinear", antialias=True)
F.interpolate(image, scale_factor=1.3, recompute_scale_factor=True); F.interpolate(x, 3, mode="nearest-exact")
F.interpolate(image[None], 3, mode="trilinear"); F.interpolate(x, 3, mode="bilinear")
F.interpolate(x, (3, 3))
F.interpolate(image, 3, align_corners=False); F.interpolate(image, 3, mode="cubic")
F.grid_sample(image, image[..., :2], padding_mode="border"); F.affine_grid(x[:2, :2, :3], image.shape)
F.unfold(image, 2); F.fold(lib.ones(1, 12, 12), (4, 5), 2); F.pixel_shuffle(x, 2)
F.pixel_unshuffle(x[:, :4], 2)
F.cosine_similarity(x, p, dim=-1); F.pairwise_distance(w, w); F.pdist(w)
"""
LOSSES = """
F.cross_entropy(w, labels); F.cross_entropy(w, labels, c, ignore_index=0, reduction="none")
F.cross_entropy(w, w)
F.cross_entropy(w, labels, label_smoothing=0.1); F.cross_entropy(w, labels, reduction="all")
F.cross_entropy(w, i)
F.cross_entropy(w, labels, reduce=False); F.nll_loss(w, labels, reduction="sum"); F.mse_loss(x, p)
F.mse_loss(x, w)
F.mse_loss(x, v, reduction="none"); F.mse_loss(x, p, weight=x); F.l1_loss(p, x, reduction="none", weight=p)
F.l1_loss(x, p); F.smooth_l1_loss(x, p, beta=0.5); F.smooth_l1_loss(x, p, beta=0)
F.huber_loss(x, p, weight=x)
F.huber_loss(p, x, "none"); F.binary_cross_entropy(x, p, v); F.binary_cross_entropy(x, v)
F.binary_cross_entropy_with_logits(x, p, pos_weight=v); F.kl_div(w, w, reduction="batchmean"); F.kl_div(w, w)
F.poisson_nll_loss(x, p); F.soft_margin_loss(x, p); F.hinge_embedding_loss(x, p)
F.margin_ranking_loss(v, v, v)
F.cosine_embedding_loss(w, w, v); F.triplet_margin_loss(w, w, w, reduction="none")
F.multi_margin_loss(w, labels)
F.multilabel_margin_loss(w[:2], i); F.multilabel_soft_margin_loss(w, w, c)
F.ctc_loss(x[:, :2], i + 1, [4, 4], [1, 2])
"""
# PyTorch makes tensors of Python data by calls that vary, so here only the results are compared.
WITH_PYTHON_DATA = """
x[[0, 1]]; x[[0, 1], :, [1, 2]]; x[:, [[0], [1]]]; x[[]]; x[[4]]; x[[True, False, True, True]]; x[[True]]
x[True]; x[False]; x[0, True, 1]; x[[slice(None), 0]]; x[range(2), 0]; x[:, (0, 1)]
x.__setitem__(0, 1); x.__setitem__(x > 0, 0); x.__setitem__([0, 1], 2.5); x.__setitem__(False, 1)
lib.tensor(1); lib.tensor([1.0, 2]); lib.tensor([[True], [False]]); lib.tensor([]); lib.tensor(1j)
lib.tensor(p)
lib.tensor([1, 2], dtype=lib.half, device="meta"); lib.tensor([[1], [2, 3]]); lib.tensor(range(3))
lib.tensor([n[0, 0], n[0, 1]]); lib.as_tensor(p); lib.as_tensor(p, dtype=lib.half); lib.as_tensor([1])
n.new_tensor([1.5])
x.new(2, 3); x.new(); lib.Size([2, 3]).numel(); lib.empty(lib.Size([2, 3]))
lib.broadcast_shapes((2, 1), 3, ()); lib.broadcast_shapes((2,), (3,)); lib.Size([4, 5, 6]) == x.shape
lib.finfo(x.dtype).min; x.masked_fill(mask, lib.finfo(x.dtype).min); x.requires_grad_(False); x[lib.newaxis]
x.is_leaf; x.retains_grad; x.output_nr; x[0, [i[0, 0], i[0, 1]]]
x.add(p, alpha=v[0]); len(n.tolist()[0]); n.__ilshift__(1); lib.stft(lib.ones(32), 8, return_complex=True)
lib.ones(32).stft(8, center=False, return_complex=True).istft(8)
"""


def spellings(*tables):
    return [
        text.strip() for table in tables for line in table.split("\n") for text in line.split(";") if text
    ]


SAME_CALLS = spellings(
    OPERATORS, VIEWS, COPIES, MATH, FUNCTIONS, SUBSCRIPTS, MORE_METHODS, MORE_FUNCTIONS, LAYERS, LOSSES
)
SAME_RESULT = spellings(WITH_PYTHON_DATA)


def inputs(lib):
    names = {"lib": lib}
    exec(SETUP, names)
    return names
