"""The device of each call. The profiler records none, but a kernel shows where its call ran."""

from collections.abc import Hashable, Mapping
from functools import lru_cache

from profiler.kineto.derivation import Placement
from profiler.kineto.nesting import Span, Tree
from profiler.kineto.signatures import Signature
from profiler.trace import tensors_in
from symshape.ops import Tag, find_op, overload_names, work_of

ON_CPU = Placement("cpu", "cpu")
_COPIES = frozenset(f"aten::{name}" for name in ("copy_", "to", "_to_copy", "type_as"))
_PASS_THROUGH = frozenset(f"aten::{name}" for name in ("dropout", "type_as", "view_as", "result_type"))


class Placements:
    def __init__(self, tree: Tree) -> None:
        counts = tree.kernel_counts
        main = counts.most_common(1)[0][0] if counts else f"{tree.device_type}:0"
        self._on_main = Placement(main, main)
        self._shown: dict[Span, Placement] = {}
        self._busy: set[Span] = set()
        self.has_device = bool(counts) or any(span.has_launch for span in tree.spans)
        for span in tree.spans if self.has_device else ():
            self._note(span, tree)

    def _note(self, span: Span, tree: Tree) -> None:
        """Children come first, and pass what they show on to their parent."""
        name, shown = span.event.name, self._shown.get(span)
        if span.kernels:
            device = tree.device_of(span.kernels[0])
            shown = Placement(device, device)
            for kernel in span.kernels if name in _COPIES else ():
                if "HtoD" in kernel.name or "DtoH" in kernel.name:
                    shown = Placement("cpu", device) if "HtoD" in kernel.name else Placement(device, "cpu")
        elif shown is None and span.has_launch:
            shown = self._on_main
        assert span.parent
        if shown is None:
            if span in self._busy or not _needs_no_kernel(name):
                self._busy.add(span.parent)
            return
        if shown.source != shown.destination and name not in _COPIES:
            shown = Placement(*[shown.destination if shown.source == "cpu" else shown.source] * 2)
        self._shown[span] = self._shown[span.parent] = shown

    def of(self, span: Span, signature: Signature, last_devices: Mapping[Hashable, str]) -> Placement:
        """A view is taken to be where a tensor of its dtype and shape was last seen."""
        if shown := self._shown.get(span):
            return shown
        outer = span
        while outer.is_in_call and outer.parent:
            outer = outer.parent
            if shown := self._shown.get(outer):
                return Placement(shown.destination, shown.destination)
        if outer in self._busy or not _needs_no_kernel(outer.event.name):
            return ON_CPU
        if span.allocated:
            device = next(iter(span.allocated))
        elif first := next(tensors_in(signature.arguments), None):
            device = last_devices.get((first.dtype, first.shape)) or self._on_main.source
        else:
            return self._on_main
        return Placement(device, device)


@lru_cache(maxsize=4096)
def _needs_no_kernel(name: str) -> bool:
    """Whether it may be a label, a view or an allocation. Any other call without a launch ran on the CPU."""
    if name in _PASS_THROUGH or not name.startswith("aten::"):
        return True
    return any(
        ((work := work_of(overload)) is not None and Tag.METADATA_ONLY in work.tags)
        or any(each.may_alias and not each.is_written for each in find_op(overload).schema.returns)
        for overload in overload_names(name)
    )
