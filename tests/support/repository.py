"""A git repository of the package widget, whose build needs nothing from a real index."""

import subprocess

from . import sources


class Checkout:
    def __init__(self, folder, within=""):
        self.folder, self._within = folder, within
        folder.mkdir()
        self.git("init", "-q", "-b", "main")

    def git(self, *words):
        settings = ["-c", "user.name=A", "-c", "user.email=a@example.invalid", "-c", "protocol.file.allow=always"]
        return subprocess.check_output(["git", *settings, *words], cwd=self.folder, text=True).strip()

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def commit(self, files, title="Change it"):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", title)
        return self.git("rev-parse", "HEAD")

    def code(self, code, title="Change it", **more):
        files = sources.project("widget", "1.0", code, **more)
        return self.commit({self._within + name: text for name, text in files.items()}, title)
