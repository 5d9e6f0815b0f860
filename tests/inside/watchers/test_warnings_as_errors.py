import warnings

import pytest

from harness.inside.watchers import warning_watch


def test_a_filter_from_before_the_watcher_still_turns_a_hidden_warning_into_an_error(watcher_channel, monkeypatch):
    # As `python -W error` leaves them: the user's filter comes before the default one.
    filters = [("error", None, Warning, None, 0), ("ignore", None, ResourceWarning, None, 0)]
    monkeypatch.setattr(warnings, "filters", filters)
    # The watcher replaces this hook, and monkeypatch puts it back.
    monkeypatch.setattr(warnings, "_showwarnmsg", lambda issued: None)
    warning_watch.install(watcher_channel)
    with pytest.raises(ResourceWarning, match="left open"):
        warnings.warn("left open", ResourceWarning, stacklevel=1)
