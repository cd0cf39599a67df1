"""The rows of symshape/api/spellings.tsv, read from the installed torch."""

import inspect
from types import BuiltinFunctionType, MethodDescriptorType

import torch

OWNERS = {
    "Tensor": torch.Tensor,
    "torch": torch,
    "torch.linalg": torch.linalg,
    "torch.fft": torch.fft,
    "torch.special": torch.special,
    "torch.nn.functional": torch.nn.functional,
    "torch.nn.utils.rnn": torch.nn.utils.rnn,
}
ATTRIBUTES = {"T": "numpy_T", "H": "matrix_H"} | {
    name: name for name in ("mT", "mH", "real", "imag", "is_leaf", "retains_grad", "output_nr")
}
# Python functions that only hand their arguments on, by name, to the operator of their name or after a colon.
FUNCTIONAL_WRAPPERS = """
    alpha_dropout celu cosine_embedding_loss cross_entropy:cross_entropy_loss ctc_loss dropout
    dropout2d:feature_dropout elu feature_alpha_dropout fold:col2im glu hardsigmoid hardswish
    hinge_embedding_loss layer_norm leaky_relu margin_ranking_loss max_pool1d max_pool2d max_pool3d
    max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices mish multi_margin_loss
    multilabel_margin_loss nll_loss:nll_loss_nd pad poisson_nll_loss relu relu6 rms_norm rrelu selu sigmoid
    silu soft_margin_loss tanh threshold triplet_margin_loss unfold:im2col
"""
WRAPPERS = {
    "torch.nn.functional": FUNCTIONAL_WRAPPERS,
    "torch.nn.utils.rnn": "pad_sequence",
    "torch": "stft",
    "Tensor": "stft istft unflatten",
}


def schemas_of(operator, known):
    """The overloads that Python reaches without `out`."""
    return [schema for schema in known[f"aten::{operator}"] if not schema.outs]


def is_integers(argument):
    return argument.element_type in ("int", "SymInt") and "[" in argument.type


def form_of(owner, schemas):
    """PyTorch lets a list of integers be spread out where it is all that goes by position."""
    is_method = owner == "Tensor"
    positional = [
        [each for each in schema.arguments if not each.keyword_only][is_method:] for schema in schemas
    ]
    lone = [arguments[0] for arguments in positional if len(arguments) == 1]
    if not any(map(is_integers, lone)):
        return ""
    return (
        "several" if any(each.type.rstrip("?") in ("int", "SymInt", "int[1]") for each in lone) else "spread"
    )


def results_of(operator, schemas):
    fields = getattr(getattr(torch.return_types, operator, None), "__match_args__", ())
    if fields:
        return ",".join(fields)
    return "*" if any([each.type for each in schema.returns] == ["Tensor[]"] for schema in schemas) else ""


def parameters_of(function):
    """As text, without annotations. The poolings hide theirs behind a switch on `return_indices`."""
    function = inspect.getclosurevars(function).nonlocals.get("if_false", function)
    parameters = inspect.signature(function).parameters.values()
    return f"({', '.join(str(each.replace(annotation=each.empty)) for each in parameters)})"


def rows(known):
    """The operator, the form, the results and the full name. `known` has the schemas by base name."""
    for name, operator in ATTRIBUTES.items():
        yield operator, "attribute", "", f"Tensor.{name}"
    for owner, holder in OWNERS.items():
        wrappers = {each.split(":")[0]: each.split(":")[-1] for each in WRAPPERS.get(owner, "").split()}
        for name in dir(holder):
            function = inspect.getattr_static(holder, name, None)
            if name in wrappers:
                parameters, schema = parameters_of(function), schemas_of(wrappers[name], known)[0]
                is_plain = parameters == f"({', '.join(each.name for each in schema.arguments)})"
                yield wrappers[name], "" if is_plain else parameters, "", f"{owner}.{name}"
            elif isinstance(function, BuiltinFunctionType | MethodDescriptorType) and not name.startswith(
                "__"
            ):
                operator = function.__name__
                if f"aten::{operator}" in known:
                    schemas = schemas_of(operator, known)
                    yield operator, form_of(owner, schemas), results_of(operator, schemas), f"{owner}.{name}"
