"""Make a node of each span, in one pass from the inside out."""

from collections.abc import Hashable
from functools import cached_property, partial
from itertools import islice

from profiler.kineto.derivation import DerivedCall
from profiler.kineto.events import Event
from profiler.kineto.modules import modules_of
from profiler.kineto.nesting import Span, Tree
from profiler.kineto.placement import ON_CPU, Placements
from profiler.kineto.results import is_convolution_result
from profiler.kineto.signatures import Signature, signature_of
from profiler.trace import BACKWARD_SCOPE, LABEL_SCOPE, OPERATOR_SCOPE, Attr, Node, TensorValue, tensors_in
from profiler.trace.model import (
    ALLOCATED_ATTR,
    ANY_SCHEMA,
    DEVICE_TIME_ATTR,
    ESTIMATE_ATTR,
    MODULE_ATTR,
    OPERATOR_NAME,
    PROCESS_ID,
    node_attrs,
    process_node,
    thread_node,
)
from profiler.trace.values import UNKNOWN

_COLLECTIVE_FIELDS = ("collective_name", "in_msg_nelems", "out_msg_nelems", "dtype", "pg_name", "pg_size")
_CONVOLUTIONS = frozenset(f"aten::conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3))
_LOOKAHEAD = 200


class NodeBuilder:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._placements = Placements(tree)
        self._modules = modules_of(tree)
        self._signatures: dict[Hashable, Signature] = {}
        self._calls: dict[Hashable, DerivedCall] = {}
        self._attrs: dict[Hashable, list[Attr]] = {}
        self._last_dtypes: dict[Hashable, str] = {}
        self._recent: list[DerivedCall] = []
        """The calls that `_last_dtypes` does not reflect yet."""
        self._last_devices: dict[Hashable, str] = {}

    @property
    def has_shapes(self) -> bool:
        operators = [each for each in self._signatures.values() if each.name.startswith("aten::")]
        return not operators or any(each.has_shapes for each in operators)

    @property
    def has_estimates(self) -> bool:
        return any(call.is_estimate for call in self._calls.values())

    def nodes(self) -> list[Node]:
        """Threads first and children before their parents, as PyTorch writes them. Ids are in call order."""
        nodes = [_measured(thread_node(each.id, each.tid), each) for each in self._tree.threads.values()]
        inner: dict[Span | None, list[DerivedCall]] = {}
        for span in self._tree.spans:
            call, parent = self._call(span, inner.pop(span, None)), span.parent
            assert parent
            if call.is_aten:
                inner.setdefault(parent, []).append(call)
            attrs = self._attrs_of(span, call)
            node = Node(span.id, call.name, parent.id, call.inputs, call.outputs, attrs)
            nodes.append(_measured(node, span) if span.kernels or span.allocated else node)
        everything = Span(Event(), 0, PROCESS_ID, 0, kernels=self._tree.stray_kernels)
        return [*nodes, _measured(process_node(), everything)]

    def _signature(self, span: Span) -> Signature:
        name, args = span.event.name, span.event.args
        dims = args.dims or args.early_dims
        text = name, span.overload, bytes(dims), bytes(args.types), bytes(args.strides), bytes(args.concrete)
        signature = self._signatures.get(text)
        if signature is None:
            signature = self._signatures[text] = signature_of(*text)
        return signature

    def _call(self, span: Span, inner: list[DerivedCall] | None) -> DerivedCall:
        signature, has_device = self._signature(span), self._placements.has_device
        key = (
            signature,
            self._placements.of(span, signature, self._last_devices) if has_device else ON_CPU,
            tuple(inner) if inner and signature.op else (),
            self._dtypes(signature.list_layouts) if signature.list_layouts else (),
            self._convolved(span, signature) if signature.name in _CONVOLUTIONS else None,
        )
        call = self._calls.get(key)
        if call is None:
            call = self._calls[key] = DerivedCall(*key)
        self._recent.append(call)
        if has_device and not span.is_in_call:
            self._last_devices.update(call.devices)
        return call

    @cached_property
    def _by_id(self) -> dict[int, Span]:
        return {span.id: span for span in self._tree.spans}

    def _convolved(self, span: Span, signature: Signature) -> TensorValue | None:
        """Early files lack a convolution's stride and padding, but one of the next calls takes its result."""
        if span.event.args.concrete or not signature.op:
            return None
        following = map(self._by_id.get, range(span.id + 1, span.id + _LOOKAHEAD))
        later = (each for each in following if each and each.parent is span.parent)
        operands = (
            tensor for each in islice(later, 3) for tensor in tensors_in(self._signature(each).arguments)
        )
        return next(
            filter(partial(is_convolution_result, signature.name, signature.arguments), operands), None
        )

    def _dtypes(self, layouts: list[Hashable]) -> tuple[str, ...]:
        """A tensor in a list gets the dtype last seen with its sizes and strides, or else a neighbour's."""
        for call in reversed(dict.fromkeys(reversed(self._recent))):
            self._last_dtypes.update(call.dtypes)
        self._recent.clear()
        seen = list(map(self._last_dtypes.get, layouts))
        usual = next(filter(None, seen), UNKNOWN)
        return tuple(dtype or usual for dtype in seen)

    def _attrs_of(self, span: Span, call: DerivedCall) -> list[Attr]:
        event, args = span.event, span.event.args
        key = call.op or call.name, event.cat, span.tid, args.forward_thread, args.kernel_file
        usual = self._attrs.get(key)
        if usual is None:
            usual = self._attrs[key] = node_attrs(_usual_attributes(span, call))
        attrs = usual.copy()
        if args.record_id:
            attrs[0] = Attr("rf_id", "uint64", args.record_id)
        if args.sequence >= 0:
            attrs[2] = Attr("seq_id", "int64", args.sequence)
        if call.is_estimate:
            attrs.append(Attr.of(ESTIMATE_ATTR, "outputs"))
        if not span.is_in_call and (module := self._modules.get(span)):
            attrs.append(Attr.of(MODULE_ATTR, module))
        if args.collective_name is not None:
            values = ((name, getattr(args, name)) for name in _COLLECTIVE_FIELDS)
            attrs += [Attr.of(name, value) for name, value in values if type(value) in (int, str)]
        return attrs


def _usual_attributes(span: Span, call: DerivedCall) -> dict[str, int | str]:
    event, name = span.event, call.name
    attributes: dict[str, int | str] = {"tid": span.tid, "fw_tid": event.args.forward_thread}
    if event.cat == "user_annotation":
        return attributes | {"scope": LABEL_SCOPE}
    if OPERATOR_NAME.fullmatch(name):
        return attributes | {"op_schema": call.op.schema.text if call.op else name + ANY_SCHEMA}
    if event.args.kernel_file is not None or name.startswith("triton_"):
        return attributes | {"kernel_backend": "triton", "kernel_file": event.args.kernel_file or ""}
    is_backward = event.args.forward_thread > 0 or name == "torch::autograd::AccumulateGrad"
    is_function = is_backward and not name.startswith("autograd::engine::")
    return attributes | {"scope": BACKWARD_SCOPE if is_function else OPERATOR_SCOPE}


def _measured(node: Node, span: Span) -> Node:
    if span.kernels:
        nanoseconds = sum(round(max(kernel.dur, 0) * 1000) for kernel in span.kernels)
        node.attrs.append(Attr.of(DEVICE_TIME_ATTR, nanoseconds))
    node.attrs += [
        Attr.of(ALLOCATED_ATTR + device, nbytes) for device, nbytes in (span.allocated or {}).items()
    ]
    return node
