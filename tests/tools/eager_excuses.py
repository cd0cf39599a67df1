"""The ways in which a rule may differ from eager PyTorch. docs/differences.md lists each."""


def runs_on_cpu(op):
    return op.name.startswith("aten::") and "cudnn" not in op.name


def excuse(call, mismatch):
    return None
