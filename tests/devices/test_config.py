import attrs
import pytest

from symshape import CompilationConfig, InputError, Target, VirtualDevice

H1, H2 = Target("llvm", tag="h1"), Target("llvm", tag="h2")
TENSORRT = Target("tensorrt", device_type="cuda", external=True)


def test_a_lone_accelerator_gets_a_fresh_cpu_host_and_is_the_default():
    config = CompilationConfig(["cuda"])
    assert config.host == Target("cpu")
    assert config.default_device == VirtualDevice("cuda", 0, Target("cuda", host="cpu"))


def test_a_listed_cpu_is_the_host_and_the_default():
    config = CompilationConfig(["cuda", H1])
    assert config.host == H1
    assert config.default_device.target is config.targets[1]
    assert all(target.host is config.host for target in config.targets)


def test_the_host_is_explicit_then_carried_then_listed():
    targets = [Target("cuda", host=H1), Target("cpu")]
    assert CompilationConfig(targets, host=H2).host == H2
    assert CompilationConfig(targets).host == H1


def test_different_carried_hosts_are_refused_by_name():
    with pytest.raises(InputError, match=r"h1.*h2") as caught:
        CompilationConfig([Target("cuda", host=H1), Target("cpu", host=H2)])
    assert caught.value.code == "host-conflict"


def test_a_hosts_own_host_is_stripped():
    assert CompilationConfig(["cuda"], host=attrs.evolve(H1, host=H2)).host == H1


def test_the_host_is_not_the_cpu_that_runs_operators():
    config = CompilationConfig(["cpu"])
    assert config.host_device.index == config.default_device.index == 0
    assert config.host_device.join(config.default_device) is None


@pytest.mark.parametrize(
    ("targets", "options", "code"),
    [
        ([], {}, "no-target"),
        (["cuda", "xpu"], {}, "no-default-target"),
        (["cuda"], {"default": "cpu"}, "no-target"),
        (["cuda", "cuda -arch=sm_80"], {}, "bad-target"),
        (["cpu", "llvm"], {}, "bad-target"),
        ([TENSORRT, "cuda"], {}, "bad-target"),
        (["cuda"], {"host": "cuda"}, "bad-target"),
        ({"cpu": "cuda"}, {}, "bad-target"),
        (["gpu"], {}, "bad-target"),
        ([""], {}, "bad-target"),
        (["cuda arch"], {}, "bad-target"),
        (["cuda -a=1 -a=2"], {}, "bad-target"),
        (["cuda -host"], {}, "bad-target"),
        (["cuda -device_type=cpu"], {}, "bad-target"),
    ],
)
def test_refused_configurations(targets, options, code):
    with pytest.raises(InputError) as caught:
        CompilationConfig(targets, **options)
    assert caught.value.code == code


def test_the_default_may_name_a_kind_a_type_or_a_device():
    targets = ["cpu", "nvptx", TENSORRT]
    for default, index in [("cuda", 0), ("nvptx", 0), ("tensorrt", 0), ("cuda:1", 1)]:
        config = CompilationConfig(targets, default=default)
        assert config.default_device == VirtualDevice("cuda", index, config.targets[1])


def test_the_list_and_the_legacy_map_give_the_same_objects():
    config = CompilationConfig({"cuda": "cuda", "cpu": H1})
    assert config == CompilationConfig(["cuda", H1])
    assert all(config.target_map[target.device_type] is target for target in config.targets)


def test_rebuilding_from_its_own_targets_reproduces_them():
    config = CompilationConfig(["cuda", TENSORRT, "cpu"], host=H2)
    assert CompilationConfig(config.targets) == config


def test_devices_get_the_configured_target_objects():
    config = CompilationConfig(["cuda", TENSORRT, "cpu"])
    assert config.canonical(VirtualDevice("cuda")).target is config.targets[0]
    assert (
        config.canonical(VirtualDevice(target=attrs.evolve(TENSORRT, host="cpu"))).target is config.targets[1]
    )
    assert config.canonical(VirtualDevice(target=Target("cpu"))).target is config.host
    assert config.canonical(VirtualDevice(target=H1)).target is H1
    with pytest.raises(InputError, match="cuda, cpu"):
        config.canonical(VirtualDevice("xpu"))


def test_devices_join_field_by_field():
    joined = VirtualDevice("cuda").join(VirtualDevice(index=1, memory_scope="texture"))
    assert joined == VirtualDevice("cuda", 1, None, "texture")
    assert joined.join(VirtualDevice()) == VirtualDevice().join(joined) == joined
    assert joined.join(VirtualDevice("cuda", 0)) is None
    assert (str(joined), str(VirtualDevice())) == ("cuda:1 (texture memory)", "?")


def test_values_are_frozen_and_hashable():
    config = CompilationConfig(["cuda -arch=sm_80"])
    assert len({config, CompilationConfig([Target("cuda", attributes={"arch": "sm_80"})])}) == 1
    for value, field in [(config, "host"), (config.host, "kind"), (config.default_device, "index")]:
        with pytest.raises(AttributeError):
            setattr(value, field, None)


def test_the_debug_text_shows_every_field_and_no_address():
    text = repr(CompilationConfig(["cuda -arch=sm_80 -tag=a100 -keys=cuda,gpu -host='llvm -mcpu=znver3'"]))
    assert all(part in text for part in ("sm_80", "a100", "('cuda', 'gpu')", "znver3", "default_device"))
    assert "0x" not in text
