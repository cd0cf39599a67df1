"""Measure the peak memory of a real step on the CPU. It needs torch."""

import torch
from torch.profiler import ProfilerActivity, profile


def measured_peak(step, inputs):
    """The bytes of `inputs`, plus the most that PyTorch's allocator has handed out during the step."""
    storages = {tensor.untyped_storage().data_ptr(): tensor.untyped_storage().nbytes() for tensor in inputs}
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        step()
    events = [event for event in profiler.profiler.kineto_results.events() if event.name() == "[memory]"]
    level = peak = 0
    for event in sorted(events, key=lambda event: event.start_ns()):
        level += event.nbytes()
        peak = max(peak, level)
    return sum(storages.values()) + peak


def make_step(model, inputs, is_training):
    """The step, and a function that lists the tensors that exist between steps."""
    model.train(is_training)
    optimizer = torch.optim.AdamW(model.parameters())

    def train():
        output = model(inputs)
        loss = (output if isinstance(output, torch.Tensor) else output[0]).square().mean()
        del output
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    def resident():
        state = [tensor for each in optimizer.state.values() for tensor in each.values()]
        return [inputs, *model.parameters(), *model.buffers(), *state]

    return train if is_training else torch.no_grad()(lambda: model(inputs)), resident
