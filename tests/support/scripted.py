"""A stand-in for the pipeline, so that searches are tested without an engine."""

from datetime import UTC, datetime

from packaging.version import Version

from harness.base.model.lock import Base, Lock, Wheel
from harness.base.model.release import Download, Release
from support.made_up import ran

BASE = Base(kind="registry", python="3.12.0", arch="x86_64", digest="sha256:" + "0" * 64, size=0)


class Scripted:
    """`own` gives each release of widget its dependencies, `forced` those that it insists on, `has_bug` the truth."""

    runs = 1

    def __init__(self, own, has_bug, forced=None, days=None):
        self._own, self._has_bug, self._forced, self._days = own, has_bug, forced or {}, days or {}
        self._entries, self.blames = {}, []

    def lock(self, cell):
        own, held = self._own[cell.version], cell.held or {}
        versions = {name: held.get(name, version) for name, version in own.items()}
        versions |= self._forced.get(cell.version, {}) | cell.versions
        wheels = [Wheel(name=name, version=version, filename="", sha256=version) for name, version in versions.items()]
        cutoff = "2024-06-30T00:00:00Z"
        return Lock(
            inputs="", subject="widget", resolved=cutoff, cutoff=cutoff, variant="cpu", wheels=tuple(wheels), base=BASE
        )

    def can_run(self, cell):
        return True

    def entry(self, cell):
        return self._entries.get(cell.key)

    def run_or_raise(self, orders):
        for cell in (order.cell for order in orders):
            self._entries[cell.key] = ran(
                "", "S" if self._has_bug(self.lock(cell).versions | {"python": cell.python}) else "C", **cell.axes()
            )
        return [self.entry(order.cell) for order in orders]

    def releases(self, name):
        def release(version, day):
            uploaded = datetime.fromisoformat(day).replace(tzinfo=UTC)
            file = Download(
                filename="", url="", sha256=None, size=0, uploaded=uploaded, requires_python=None, yanked=False
            )
            return Release(version=version, files=(file,))

        days = {"1": "2024-01-01", "2": "2024-02-01"} | self._days
        return {Version(version): release(version, days[version]) for version in sorted(days, key=Version)}

    def likely_pythons(self, cell):
        return ["3.9", "3.12"]

    def save_blame(self, blame):
        self.blames.append(blame)
