"""Why a service is not ready. Whether its port is open is made up."""

import pytest

from harness.inside.servers import services


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setattr(services, "SERVICES", str(tmp_path))

    def start_service(*, is_listening=False, timeout=60, **commands):
        monkeypatch.setattr(services, "_accepts_connections", lambda port: is_listening)
        launch = {"name": "db", "port": 1, "files": {}, "before": [], "command": ["true"], "ready": [], **commands}
        return services.Services({"services": [launch], "env": {}, "startup_timeout": timeout}).start()

    return start_service


def test_a_server_that_leaves_a_listening_child_in_its_place_has_started(start):
    assert start(is_listening=True, ready=["true"]) is None


def test_a_server_that_fails_is_quoted_by_the_end_of_its_log(start):
    failure = start(command=["sh", "-c", "printf 'a\\nb\\nc\\nd\\n'; exit 2"])
    assert failure == "the service db ended with status 2 before it was ready: b c d"


def test_a_failed_setup_is_named(start):
    assert start(is_listening=True, before=["false"]) == "the service db could not be set up"


def test_an_open_port_is_not_enough_while_the_ready_command_fails(start):
    failure = start(is_listening=True, ready=["false"], timeout=0)
    assert failure == "the service db did not answer on port 1 within startup_timeout"


def test_a_missing_program_says_how_to_install_it(start):
    assert start(command=["no-such-program"]).endswith("install its program with `system` or `pins`")
