import warnings

import pytest

from harness.inside.watchers import warning_watch

DEFAULT_FILTERS = [("ignore", None, ImportWarning, None, 0), ("ignore", None, ResourceWarning, None, 0)]


@pytest.fixture
def shown(watcher_channel, monkeypatch):
    """Install the watcher over default filters, and return the list of the warnings that a user would see."""
    messages = []
    monkeypatch.setattr(warnings, "filters", list(DEFAULT_FILTERS))
    monkeypatch.setattr(warnings, "_showwarnmsg", lambda issued: messages.append(str(issued.message)))
    warning_watch.install(watcher_channel)
    return messages


def test_a_warning_that_is_hidden_by_default_is_reported_and_stays_hidden(shown, received):
    warnings.warn("hidden", ImportWarning, stacklevel=1)
    warnings.warn("visible", UserWarning, stacklevel=1)
    assert [warning["type"] for _, warning in received()] == ["ImportWarning", "UserWarning"]
    assert shown == ["visible"]


def test_a_warning_that_the_probe_ignores_is_not_reported(shown, received):
    warnings.simplefilter("ignore", UserWarning)
    warnings.warn("ignored", UserWarning, stacklevel=1)
    assert received() == []


def test_the_filters_look_unchanged(shown):
    assert warnings.filters == DEFAULT_FILTERS
    assert repr(warnings.filters) == repr(DEFAULT_FILTERS)
