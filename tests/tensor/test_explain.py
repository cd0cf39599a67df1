import json

import pytest


def explained(symshape_cli, *args):
    result = symshape_cli("explain", "--json", *args)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("options", "status", "policy"),
    [
        ("--sizes 4,3", "definitely_not", "default"),
        ("--sizes B-B+4,3", "definitely_not", "default"),
        ("--sizes B,3", "definitely", "sizes"),
        ("--sizes 4,3 --strides T,1", "definitely", "sizes"),
        ("--sizes 4,3 --offset k", "definitely", "sizes"),
        ("--sizes 4,3 --custom-policy strides", "maybe", "strides"),
        ("--sizes 4,3 --custom-policy strides --python-policy sizes", "maybe", "sizes"),
        ("--sizes 4,3 --stale-bit", "maybe", "sizes"),
    ],
)
def test_status(symshape_cli, options, status, policy):
    report = explained(symshape_cli, *options.split())
    assert (report["status"], report["effective_policy"]) == (status, policy)


@pytest.mark.parametrize(
    "typed", ["[B, 3]", "(B, 3)", " B , 3, ", "B 3", "[B 3]", "torch.Size([B, 3])", "B\uff0c3"]
)
def test_sizes_as_people_type_them(symshape_cli, typed):
    assert explained(symshape_cli, "--sizes", typed) == explained(symshape_cli, "--sizes", "B,3")


def test_a_hidden_hinted_size_is_pinned_by_the_int_accessor(symshape_cli):
    options = "--sizes 4,3 --python-policy sizes --override-sizes B,3 --hint B=8"
    sizes, sym_sizes, *_ = explained(symshape_cli, *options.split())["accessors"]
    assert (sizes["value"], sizes["guards"]) == ("[8, 3]", ["B == 8"])
    assert (sym_sizes["value"], sym_sizes["guards"]) == ("[B, 3]", [])


@pytest.mark.parametrize(
    "options",
    [
        "--sizes 2,-3",
        "--sizes 2,3 --strides 1",
        "--sizes 2,,3",
        "--sizes 1.5",
        "--sizes 9**9**9",
        "--sizes B --hint C=1",
        "--sizes 4//n --hint n=0",
    ],
)
def test_bad_options(symshape_cli, options):
    result = symshape_cli("explain", *options.split())
    assert result.exit_code == 2 and result.stdout == ""
