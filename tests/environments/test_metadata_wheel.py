import io
import zipfile

from harness.environments.metadata_wheel import metadata_wheel


def files_of(wheel):
    with zipfile.ZipFile(io.BytesIO(wheel.content)) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def test_the_metadata_names_requirements_and_extras():
    wheel = metadata_wheel(name="my-widget", version="1.0", requirements=["dep>1"], extras=["fast"])
    assert wheel.filename == "my_widget-1.0-py3-none-any.whl"
    assert files_of(wheel)["my_widget-1.0.dist-info/METADATA"] == (
        "Metadata-Version: 2.1\nName: my-widget\nVersion: 1.0\nRequires-Dist: dep>1\nProvides-Extra: fast\n"
    )


def test_an_editable_wheel_has_its_paths_and_entry_points_and_records_every_file():
    scripts = {"console_scripts": {"w": "w:main"}}
    files = files_of(
        metadata_wheel(name="w", version="1", requirements=[], import_paths=["/work"], entry_points=scripts)
    )
    assert files["_w-1.pth"] == "/work\n"
    assert files["w-1.dist-info/entry_points.txt"] == "[console_scripts]\nw = w:main\n"
    assert files["w-1.dist-info/RECORD"].splitlines() == [f"{name},," for name in files]


def test_the_wheel_does_not_hold_the_present_time():
    wheel = metadata_wheel(name="w", version="1", requirements=[])
    with zipfile.ZipFile(io.BytesIO(wheel.content)) as archive:
        assert {member.date_time for member in archive.infolist()} == {(1980, 1, 1, 0, 0, 0)}
