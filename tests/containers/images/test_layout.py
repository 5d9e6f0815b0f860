from dataclasses import replace

from harness.base.model.inputs import InputFile, Pin
from harness.base.model.lock import Base, CondaPackage, Lock, Wheel
from harness.containers.images.layout import layout

BASE = Base(kind="registry", python="3.12.0", arch="x86_64", digest="sha256:" + "0" * 64, size=0)


def wheel(name, mebibytes, version="1", tag="py3-none-any"):
    filename = f"{name}-{version}-{tag}.whl"
    return Wheel(name=name, version=version, filename=filename, sha256=filename, size=mebibytes << 20)


def lock_of(*wheels):
    return Lock(inputs="", subject="widget", resolved="", cutoff=None, variant="cpu", wheels=wheels, base=BASE)


def names_by_layer(*wheels):
    plan = layout(lock_of(*wheels))
    return [[wheel.name for wheel in layer.wheels] for layer in (plan.bottom, *plan.bulky, plan.cell)]


def test_torch_its_libraries_and_huge_wheels_are_stored_with_the_base():
    wheels = [wheel("huge", 64), wheel("nvidia-cublas", 1), wheel("torch", 1), wheel("widget", 1)]
    assert names_by_layer(*wheels) == [["huge", "nvidia-cublas", "torch"], ["widget"]]


def test_bulky_wheels_get_a_layer_each_with_pure_python_lowest_and_then_the_largest():
    wheels = [wheel("numpy", 20, tag="cp312-cp312-linux_x86_64"), wheel("small", 3), wheel("sympy", 6)]
    assert names_by_layer(*wheels) == [[], ["sympy"], ["small"], ["numpy"], []]


def test_bulky_wheels_beyond_eight_share_a_layer():
    layers = names_by_layer(*(wheel(name, 3) for name in "abcdefghij"))
    assert layers[8:] == [["h"], ["i", "j"], []]


def test_small_dependencies_get_a_layer_only_if_they_add_up():
    assert names_by_layer(wheel("a", 1), wheel("b", 1), wheel("widget", 2)) == [[], ["a", "b", "widget"]]
    assert names_by_layer(wheel("a", 1), wheel("b", 2), wheel("widget", 2)) == [[], ["a", "b"], ["widget"]]


def test_two_releases_with_the_same_dependencies_differ_only_in_the_top_layer():
    old, new = (layout(lock_of(wheel("sympy", 6), wheel("widget", 1, version))) for version in ("1", "2"))
    assert old.bulky == new.bulky
    assert old.cell.name != new.cell.name


def test_all_that_is_in_an_image_changes_its_name():
    lock = lock_of(wheel("sympy", 6), wheel("widget", 1))
    locks = [
        lock,
        lock_of(wheel("sympy", 6, version="2"), wheel("widget", 1)),
        replace(lock, base=replace(BASE, digest="sha256:" + "1" * 64)),
        replace(lock, variant="cuda"),
        replace(lock, system=(CondaPackage(subdir="linux-64", filename="jq-1.conda", sha256="2", size=1),)),
        replace(lock, data=(Pin(key="", commit="", files=(InputFile(path="a", sha256="3"),)),)),
    ]
    assert len({layout(lock).cell.name for lock in locks}) == 6
