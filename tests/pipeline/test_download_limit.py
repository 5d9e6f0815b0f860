from types import SimpleNamespace

import pytest
from support.lab import Notices

from harness.base.errors import Untestable
from harness.base.model.lock import Wheel
from harness.pipeline.download_limit import DownloadLimit

GIB = 1 << 30


class User(Notices):
    def __init__(self, answer):
        super().__init__()
        self.answer = answer
        self.questions = []

    def confirm(self, question):
        self.questions.append(question)
        return self.answer


def limit(user, cached=()):
    store = SimpleNamespace(has=lambda wheel: wheel.version in cached, cached_versions=lambda name: list(cached))
    return DownloadLimit(SimpleNamespace(store=store, progress=user), GIB)


def lock(version, size=3 * GIB):
    wheel = Wheel(name="torch", version=version, filename="torch.whl", sha256=version[-1] * 64, size=size)
    return SimpleNamespace(wheels=[wheel])


def test_the_first_torch_needs_no_yes_and_the_second_does():
    downloads = limit(User(answer=False))
    downloads.check(lock("2.7"))
    downloads.check(lock("2.7"))
    with pytest.raises(Untestable, match="--max-download 4g"):
        downloads.check(lock("2.8"))


def test_a_torch_in_the_cache_counts_as_the_first():
    user = User(answer=True)
    downloads = limit(user, cached=["2.7"])
    for version in ("2.7", "2.8", "2.8"):
        downloads.check(lock(version))
    assert user.questions == ["This needs a download of 3.2 GB for torch 2.8. Go on?"]


def test_after_a_no_the_user_is_not_asked_again():
    user = User(answer=False)
    downloads = limit(user, cached=["2.7"])
    for version in ("2.8", "2.9"):
        with pytest.raises(Untestable):
            downloads.check(lock(version))
    downloads.check(lock("2.6", size=GIB))
    assert len(user.questions) == 1
