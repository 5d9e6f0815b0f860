import pytest

from harness.upgrades.environments import wheels as wheels_module


@pytest.fixture
def setup(app, index, prepare):
    """Two equal sides, with a package that has an extra."""
    index.publish("widget", "1.0", requires=["core", "turbo; extra == 'fast'", "pywin32; os_name == 'nt'"])
    index.publish("gadget", "1.0", requires=["widget[fast]"])
    for name in ("core", "turbo"):
        index.publish(name, "1.0")
    app.write(dict.fromkeys(("old.txt", "new.txt"), "widget==1.0\ngadget==1.0\ncore==1.0\nturbo==1.0"))
    return prepare()


def requirements_of_widget(setup, names):
    wheels = {name: setup.good_wheels[name] for name in names}
    return [str(requirement) for requirement in setup.resolver.needs(wheels)["widget"]]


def test_the_requirements_of_an_extra_count_only_while_another_package_asks_for_it(setup):
    assert requirements_of_widget(setup, ["widget", "gadget"]) == ["core", "turbo"]
    assert requirements_of_widget(setup, ["widget"]) == ["core"]


def test_the_requirements_of_a_wheel_are_parsed_only_once(setup, monkeypatch):
    requirements_of_widget(setup, ["widget", "gadget"])
    parsed = []
    parse = wheels_module.Requirement
    monkeypatch.setattr(wheels_module, "Requirement", lambda line: parsed.append(line) or parse(line))
    assert requirements_of_widget(setup, ["widget", "gadget"]) == ["core", "turbo"]
    assert parsed == []
