"""From the file's text to a trace, whose header has what the file says of the run."""

from typing import Any

from profiler.kineto.events import Profile, decode
from profiler.kineto.nesting import Tree
from profiler.kineto.nodes import NodeBuilder
from profiler.trace import Trace
from profiler.trace.model import BLANK_HEADER, DATA_FLOW_KEY, PROFILER_KEY
from profiler.trace.repair import REPAIRED_KEY
from symshape.base import InputError, LimitError, Position, collector_paused
from symshape.devices import targeting


def parse_profiler_trace(data: bytes, source: str) -> Trace:
    """From UTF-8 text. What could not be read is listed in the result's `problems`."""
    where = Position(source)
    try:
        with collector_paused():
            profile, problems = decode(data, source)
            tree = Tree(profile.events)
            profile.events = []
            if not tree.spans and not tree.kernels:
                reason = problems[0].message if problems else "it holds no operator or kernel of PyTorch"
                raise InputError("not-a-trace", f"this Chrome trace cannot be used: {reason}", where)
            builder = NodeBuilder(tree)
            with targeting(_target(profile, tree)):
                nodes = builder.nodes()
    except RecursionError:
        raise LimitError("the JSON is nested too deeply", where) from None
    except LimitError as error:
        raise LimitError(error.message, where) from None
    header = BLANK_HEADER | {DATA_FLOW_KEY: False, PROFILER_KEY: _facts(profile, tree, builder)}
    if problems:
        header[REPAIRED_KEY] = sorted({problem.code for problem in problems})
    return Trace(nodes, header, source, tuple(problems))


def _objects(listed: Any) -> list[dict[str, Any]]:
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def _cards(profile: Profile, tree: Tree) -> dict[str, dict[str, Any]]:
    """The properties of each device that ran a kernel."""
    by_device = {f"{tree.device_type}:{each.get('id')}": each for each in _objects(profile.devices)}
    return {device: by_device.get(device, {}) for device in sorted(tree.kernel_counts)}


def _target(profile: Profile, tree: Tree) -> str:
    """Some rules choose their kernel by the card."""
    card = next(iter(_cards(profile, tree).values()), {})
    capability = f"{card.get('computeMajor')}{card.get('computeMinor')}"
    if tree.is_amd:
        return "rocm"
    return f"cuda -arch=sm_{capability}" if capability.isdecimal() else "cuda"


def _facts(profile: Profile, tree: Tree, builder: NodeBuilder) -> dict[str, Any]:
    distributed = profile.distributed if isinstance(profile.distributed, dict) else {}
    return {
        "devices": {device: str(card.get("name") or "") for device, card in _cards(profile, tree).items()},
        "target": _target(profile, tree),
        "has_shapes": builder.has_shapes,
        "has_estimates": builder.has_estimates,
        "has_memory_totals": tree.has_totals,
        **{key: distributed[key] for key in ("rank", "world_size") if type(distributed.get(key)) is int},
        **_groups(distributed.get("pg_config")),
    }


def _groups(listed: Any) -> dict[str, Any]:
    ranks = {str(each.get("pg_name")): each["ranks"] for each in _objects(listed) if each.get("ranks")}
    return {"groups": ranks} if ranks else {}
