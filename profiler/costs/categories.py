"""What each buffer is for, and the module that it belongs to."""

from typing import Literal, NamedTuple, TypeAlias, get_args

from profiler.costs.memory import Lifetime, Timeline
from profiler.costs.modules import enclosing_modules
from profiler.costs.traffic import written_by
from profiler.costs.workload import Buffer, Workload

Category: TypeAlias = Literal["parameters", "gradients", "optimizer_state", "activations", "inputs", "other"]
CATEGORIES: tuple[Category, ...] = get_args(Category)
TITLES: dict[Category, str] = {
    "parameters": "parameters",
    "gradients": "gradients",
    "optimizer_state": "optimizer state",
    "activations": "activations",
    "inputs": "inputs and buffers",
    "other": "other temporaries",
}
_OF_ROLE: dict[str, Category] = {
    "parameter": "parameters",
    "gradient": "gradients",
    "optimizer_state": "optimizer_state",
    "buffer": "inputs",
}


class Purpose(NamedTuple):
    category: Category
    module: str


def purposes(workload: Workload, timeline: Timeline) -> dict[Lifetime, Purpose]:
    """A program's marks decide. Without any, autograd's and the optimizer's labels tell what they can."""
    marked = {each.buffer: each.buffer.role for each in timeline.lifetimes if each.buffer.role}
    roles = marked or _roles_from_labels(workload)
    owners = {each.name.rpartition(".")[0] for each in marked if each.role in ("parameter", "buffer")}
    model_starts = next((moment for moment, call in enumerate(timeline.moments) if call.module), 0)
    found = {}
    for lifetime in timeline.lifetimes:
        buffer, maker = lifetime.buffer, timeline.maker(lifetime)
        module = maker.module if maker else ""
        if buffer in marked:
            module = next((each for each in enclosing_modules(buffer.name) if each in owners), "")
        if buffer in roles:
            category = _OF_ROLE[roles[buffer]]
        elif maker is None or lifetime.first < model_starts <= lifetime.last:
            category = "inputs"
        elif lifetime.last < model_starts or maker.label.is_in_backward_pass or maker.label.optimizer_step:
            category = "other"
        else:
            category = "activations"
        found[lifetime] = Purpose(category, module)
    return found


def _roles_from_labels(workload: Workload) -> dict[Buffer, str]:
    """Of the inputs that the optimizer writes, the parameters are those that something else uses too."""
    updated: set[Buffer] = set()
    used_elsewhere: set[Buffer] = set()
    gradients: dict[Buffer, str] = {}
    for call in workload.calls:
        if call.label.optimizer_step:
            updated.update(view.buffer for view in written_by(call))
        else:
            used_elsewhere.update(view.buffer for view in call.inputs)
        if call.stores_a_gradient:
            gradients |= {view.buffer: "gradient" for view in call.outputs}
    state = updated.intersection(workload.inputs)
    return {each: "parameter" if each in used_elsewhere else "optimizer_state" for each in state} | gradients
