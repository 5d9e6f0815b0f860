"""Write a wheel that has metadata and no code."""

import io
import zipfile
from collections.abc import Iterable, Mapping

from harness.base.model.lock import WheelFile


def metadata_wheel(
    *,
    name: str,
    version: str,
    requirements: Iterable[object],
    extras: Iterable[str] = (),
    import_paths: Iterable[str] | None = None,
    entry_points: Mapping[str, Mapping[str, str]] | None = None,
) -> WheelFile:
    """Return a wheel that only says what a package requires. The same arguments give the same bytes.

    With `import_paths` it is an editable wheel: a .pth file adds those folders to sys.path. `entry_points` maps each
    group to its names and their targets, as in {"console_scripts": {"widget": "widget.cli:main"}}.
    """
    stem = f"{name.replace('-', '_')}-{version}"
    dist_info = f"{stem}.dist-info"
    lines_by_path: dict[str, list[str]] = {}
    if import_paths is not None:
        lines_by_path[f"_{stem}.pth"] = list(import_paths)
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata += [f"Requires-Dist: {requirement}" for requirement in requirements]
    metadata += [f"Provides-Extra: {extra}" for extra in extras]
    lines_by_path[f"{dist_info}/METADATA"] = metadata
    if entry_points is not None:
        lines_by_path[f"{dist_info}/entry_points.txt"] = _entry_point_lines(entry_points)
    lines_by_path[f"{dist_info}/WHEEL"] = ["Wheel-Version: 1.0", "Root-Is-Purelib: true", "Tag: py3-none-any"]
    record = f"{dist_info}/RECORD"
    lines_by_path[record] = [f"{path},," for path in (*lines_by_path, record)]

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, lines in lines_by_path.items():
            # A ZipInfo has a fixed date, where a plain name would get the present time.
            archive.writestr(zipfile.ZipInfo(path), "\n".join(lines) + "\n")
    return WheelFile(f"{stem}-py3-none-any.whl", content.getvalue())


def _entry_point_lines(entry_points: Mapping[str, Mapping[str, str]]) -> list[str]:
    lines = []
    for group, targets in entry_points.items():
        lines.append(f"[{group}]")
        lines += [f"{name} = {target}" for name, target in targets.items()]
    return lines
