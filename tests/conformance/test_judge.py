import pytest

from symshape.conformance.judge import fault_in
from symshape.conformance.rules import Vector


def tensor(size, **more):
    return {"tensor": {"sizes": [size], "strides": [1], "offset": 0, "dtype": "float32", **more}}


REJECTION = {"error": True, "code": "rank"}
POINTS = {
    "points": [
        {"at": {"a": 4}, "required": True, "result": tensor(8)},
        {"at": {"a": 3}, "result": tensor(6)},
        {"at": {"a": 0}, "error": True},
    ]
}


@pytest.mark.parametrize(
    ("expect", "reply", "fault"),
    [
        ({"result": True}, {"result": True, "extra": 1}, None),
        ({"result": True}, {"result": 1}, "expected true, got 1"),
        ({"result": [1, 2]}, {"result": [1, 2.0]}, "expected [1, 2]"),
        ({"result": [1, 2]}, {"result": [1]}, "expected [1, 2]"),
        ({"result": 4}, {"result": {"hint": 4}}, "expected 4"),
        ({"state": {"bit": False}}, {"result": None, "state": {"bit": False, "numel": 1}}, None),
        ({"state": {"bit": False}}, {"result": None}, "got nothing"),
        ({"state": {"bit": False}}, {"error": "no", "state": {"bit": False}}, "was rejected"),
        (REJECTION, {"error": "any words"}, None),
        (REJECTION, {"error": "any words", "code": "rank"}, None),
        (REJECTION, {"error": "", "code": "bad-case"}, 'expected "rank"'),
        ({"error": True}, {"error": "", "code": "internal"}, "fault of its own"),
        (REJECTION, {"result": None}, "was accepted"),
        (REJECTION, {"result": None, "error": ""}, "both"),
        ({"any_of": [{"result": "always"}, {"result": "unknown"}]}, {"result": "unknown"}, None),
        ({"any_of": [{"result": "always"}, {"result": "unknown"}]}, {"result": "never"}, "one of"),
    ],
)
def test_metadata_answers(expect, reply, fault):
    found = fault_in(Vector("rule", {"kind": "accessor"}, expect), reply)
    assert found is None if fault is None else fault in found


@pytest.mark.parametrize(
    ("expect", "reply", "fault"),
    [
        ({"result": tensor(2)}, {"result": tensor(2, alias=None)}, None),
        ({"result": tensor(2)}, {"result": tensor(2, alias=0)}, "alias: expected null, got 0"),
        ({"result": tensor(2, alias=0)}, {"result": tensor(2)}, "alias: expected 0"),
        ({"result": tensor(2)}, {"result": tensor(2), "guards": ["False"]}, "must hold"),
        (POINTS, {"result": tensor("2*a"), "guards": ["a != 0"]}, None),
        (POINTS, {"result": tensor("a + a"), "guards": ["0 < a"]}, None),
        (POINTS, {"result": tensor("2*a"), "guards": ["12 % a == 0"]}, None),
        (POINTS, {"result": tensor(8), "guards": ["a == 4"]}, None),
        (POINTS, {"result": tensor(8), "guards": ["a > 0"]}, "at a=3: result.tensor.sizes"),
        (POINTS, {"result": tensor("2*a")}, "at a=0: the guards hold, but the call is rejected"),
        (POINTS, {"result": tensor("2*a"), "guards": ["a > 4"]}, "must hold"),
        (POINTS, {"result": tensor("2*z"), "guards": []}, "has no value"),
        (POINTS, {"result": tensor("exit()"), "guards": []}, "has no value"),
        (POINTS, {"result": tensor("2*a"), "guards": "a > 0"}, "a list of strings"),
    ],
)
def test_operator_answers_are_compared_by_value(expect, reply, fault):
    found = fault_in(Vector("rule", {"op": "aten::repeat"}, expect), reply)
    assert found is None if fault is None else fault in found
