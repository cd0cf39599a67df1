"""Give every site a device.

Firm devices flow forward, and a clash between two is an error. Then what consumers want flows
backward, and a clash there is left for a copy to mend. What is still free takes a default.
"""

import logging
from collections import deque

from symshape.base import InputError
from symshape.devices import CompilationConfig, VirtualDevice
from symshape.program.planning.sites import FunctionGraph, Graph, Placement, Site, Use, logger


def solve(graph: Graph, config: CompilationConfig) -> None:
    sites = [site for function in graph.functions.values() for site in function.sites]
    _spread_firm_devices(sites)
    for function in graph.functions.values():
        _follow_consumers(function)
    for site in sites:
        _place_by_scalars(site)
    for name in graph.source_order:
        _settle_signature(graph.functions[name], config)
    for name in graph.source_order:
        _settle_body(graph.functions[name], config)


def _unify(use: Use) -> bool:
    value, site = use.value, use.site
    if logger.isEnabledFor(logging.DEBUG) and value.site.domain.find() is not site.domain.find():
        before = f"{value} ({value.site.domain.device}) meets {site.title} ({site.domain.device})"
        joined = value.site.domain.device.join(site.domain.device)
        logger.debug(
            "%s: %s: %s", site.where, before, "they clash" if joined is None else f"both on {joined}"
        )
    return value.site.domain.unify(site.domain)


def _may_stay_behind(use: Use) -> bool:
    """Whether it is a 0-d CPU tensor in a call that another operand places."""
    return _is_cpu_scalar(use) and any(each.is_tied and not _is_cpu_scalar(each) for each in use.site.inputs)


def _is_cpu_scalar(use: Use) -> bool:
    return use.is_scalar and use.value.site.domain.device.type == "cpu"


def _spread_firm_devices(sites: list[Site]) -> None:
    pending = deque(site for site in sites if site.is_firm)
    while pending:
        for use in pending.popleft().consumers:
            if _may_stay_behind(use):
                continue
            if not _unify(use):
                raise _conflict(use)
            if not use.site.is_firm:
                use.site.is_firm = True
                pending.append(use.site)


def _conflict(use: Use) -> InputError:
    site = use.site
    clash = (
        f"{use.value} is on {use.value.site.domain.placement}, but {site.title} is on {site.domain.placement}"
    )
    if site.is_in_signature:
        advice = "a function has one device for each parameter and one for its result"
    else:
        advice = "move one with device_copy, or with an on_device that is not fixed"
    return InputError("device-conflict", f"{clash}; {advice}", use.where)


def _follow_consumers(function: FunctionGraph) -> None:
    """A value goes where its first placed consumer is. Any other consumer will get a copy."""
    for site in reversed(function.sites):
        for use in () if site.is_firm else site.consumers:
            writes_behind_a_hint = use.written_by is not None and site is not use.value.home
            if not writes_behind_a_hint and not _may_stay_behind(use):
                _unify(use)


def _place_by_scalars(site: Site) -> None:
    """A fixed hint on a 0-d CPU tensor still pins a consumer that nothing else places."""
    for use in site.consumers if site.has_fixed_hint else ():
        _unify(use)


def _settle(site: Site, config: CompilationConfig, fallback: VirtualDevice, reason: str) -> None:
    placement = site.domain.placement
    device = placement.device
    if device.type is None:
        site.domain.settle(Placement(config.settled(device, fallback), reason))
    elif device.index is None or device.target is None:
        site.domain.settle(placement._replace(device=config.settled(device, fallback)))


def _settle_signature(function: FunctionGraph, config: CompilationConfig) -> None:
    _settle(function.result, config, config.default_device, "the default device")
    for site in function.parameters.values():
        _settle(site, config, function.result.domain.device, f"it follows {function.result.title}")


def _settle_body(function: FunctionGraph, config: CompilationConfig) -> None:
    """A free write goes to the tensor that it writes to. The rest follows the function's result."""
    for site in function.sites:
        for use in site.inputs:
            if use.is_tied and use.written_by is not None and use.site.domain.device.type is None:
                site.domain.unify(use.value.home.domain)
    device, reason = function.result.domain.device, f"it follows {function.result.title}"
    for site in function.sites:
        _settle(site, config, device, reason)
