"""Pinning and fetching. Nothing is run."""

import hashlib
import shutil
from contextlib import contextmanager
from dataclasses import replace

import pytest
from support.hub import FakeHub

from harness.base.errors import InputError, MachineError, RecordError
from harness.base.model.lock import Base, Lock
from harness.base.progress import Progress
from harness.environments.inputs.recipe_inputs import RecipeInputs
from harness.recipes.schema import Input
from harness.sources.clients import Sources
from harness.sources.consent import Consent


@pytest.fixture
def open_inputs(desk, hub, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE", str(desk.folder / "cache"))

    def make(relock=False, consent=None, **wanted):
        inputs = RecipeInputs([Input(**wanted)], desk.folder / "locks", Sources(), consent or Consent(), relock=relock)
        inputs.save()
        return inputs

    return make


def ask(inputs, *paths):
    return inputs.fetch({f"{key}/{path}" for key in inputs.pins() for path in paths})


LOCAL = Consent(["127.0.0.1"])


def test_only_a_listed_file_that_was_asked_for_is_fetched_and_only_once(open_inputs, hub):
    hub.push("org/model", {"model.safetensors": b"new", "pytorch_model.bin": b"old"})
    assert ask(open_inputs(hub="org/model"), "model.safetensors", "../../secret")
    open_inputs(hub="org/model").restore_cached_files()
    ask(open_inputs(hub="org/model", relock=True), "model.safetensors")
    assert hub.downloads() == ["model.safetensors"]


def test_a_repository_stays_at_its_commit_until_relock(open_inputs, hub):
    hub.push("org/model", {"a": b"1"})
    pins = open_inputs(hub="org/model").pins()
    hub.push("org/model", {"a": b"2"})
    assert open_inputs(hub="org/model").pins() == pins
    assert open_inputs(hub="org/model", relock=True).pins() != pins


def test_the_token_is_sent_only_on_request_and_only_to_the_hub(open_inputs, hub, monkeypatch, request):
    elsewhere = FakeHub()
    request.addfinalizer(elsewhere.close)
    hub.push("org/model", {"a": b"1"})
    hub.token = "secret"
    hub.redirects = dict.fromkeys(hub.files, elsewhere.url + "/a")
    elsewhere.files = {"/a": b"1"}
    monkeypatch.setenv("HF_TOKEN", "secret")
    with pytest.raises(InputError, match=r"is gated.*--hub-token"):
        open_inputs(hub="org/model")
    with pytest.raises(InputError, match=r"--fetch 127\.0\.0\.1"):
        ask(open_inputs(hub="org/model", consent=Consent(hub_token=True)), "a")
    assert elsewhere.requests == []
    ask(open_inputs(hub="org/model", consent=replace(LOCAL, hub_token=True)), "a")
    assert elsewhere.requests == [("/a", None)]


def test_an_address_needs_the_users_consent_and_gets_none_of_their_passwords(open_inputs, hub, desk, monkeypatch):
    hub.files["/rows.csv"] = b"1"
    monkeypatch.setenv("NETRC", str(desk.write("netrc", "machine 127.0.0.1 login me password secret")))
    with pytest.raises(InputError, match="--fetch"):
        open_inputs(url=hub.url + "/rows.csv")
    open_inputs(url=hub.url + "/rows.csv", consent=LOCAL)
    assert hub.requests == [("/rows.csv", None)]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda hub: hub.files.update({"/rows.csv": b"other"}), "has changed since it was pinned"),
        (lambda hub: hub.files.clear(), "is not there, or no longer"),
        (lambda hub: setattr(hub, "breaks_off_at", -1), "broke off its answer"),
    ],
)
def test_an_input_that_is_not_what_was_pinned_is_an_error(open_inputs, hub, desk, spoil, cause):
    hub.files["/rows.csv"] = b"first"
    open_inputs(url=hub.url + "/rows.csv", consent=LOCAL)
    shutil.rmtree(desk.folder / "cache/inputs")
    spoil(hub)
    with pytest.raises(MachineError, match=cause):
        open_inputs(url=hub.url + "/rows.csv", consent=LOCAL).restore_cached_files()


def test_a_large_input_survives_dropped_connections(open_inputs, hub):
    hub.push("org/model", {"large": bytes(range(251)) * 1000})
    hub.breaks_off_at = 100_000
    inputs = open_inputs(hub="org/model")
    ask(inputs, "large")
    assert [file.size for pin in inputs.pins().values() for file in pin.fetched] == [251_000]
    assert len(hub.downloads()) > 2


def test_a_users_progress_class_is_told_a_downloads_size_and_each_piece(desk, hub, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE", str(desk.folder / "cache"))
    reported = []

    class Mine(Progress):
        @contextmanager
        def transfer(self, name, size):
            reported.append(size)
            yield reported.append

    hub.push("org/model", {"large": bytes(5000)})
    sources = Sources(progress=Mine())
    ask(RecipeInputs([Input(hub="org/model")], desk.folder / "locks", sources, Consent(), relock=False), "large")
    assert reported == [5000, 5000]


def test_a_file_past_the_limit_is_refused(open_inputs, hub):
    hub.push("org/model", {"large": bytes(5000)})
    with pytest.raises(InputError, match=r"5\.0 kB or more.*--max-input"):
        ask(open_inputs(hub="org/model", consent=Consent(max_bytes=4096)), "large")


def test_a_file_that_differs_from_the_hubs_listing_is_refused(open_inputs, hub):
    hub.push("org/model", {"a": b"1"})
    hub.files = dict.fromkeys(hub.files, b"2")
    with pytest.raises(MachineError, match="not the file that the Hub lists"):
        ask(open_inputs(hub="org/model"), "a")


def test_a_repository_that_the_hub_lacks_is_bad_input(open_inputs):
    with pytest.raises(InputError, match="the Hub does not have the input org/absent"):
        open_inputs(hub="org/absent")


def test_damaged_pins_are_refused(open_inputs, desk):
    desk.write("locks/inputs.json", '{"format": 1, "inputs": [{}]}')
    with pytest.raises(RecordError, match="is damaged"):
        open_inputs(hub="org/model")


def test_a_run_is_served_only_the_files_in_its_own_lock(open_inputs, hub):
    hub.push("org/model", {"early": b"1", "late": b"2"})
    inputs = open_inputs(hub="org/model")
    assert inputs.awaits_first_request
    ask(inputs, "early")
    assert not inputs.awaits_first_request
    base = Base(kind="registry", python="3.12.0", arch="x86_64", digest="sha256:" + "0" * 64, size=0)
    lock = inputs.add_to_lock(
        Lock(inputs="", subject="", resolved="", cutoff=None, variant="cpu", wheels=(), base=base)
    )
    ask(inputs, "late")
    (repository,) = inputs.server_settings(lock)["repos"]
    hashes = {file["path"]: file["sha256"] for file in repository["files"]}
    assert hashes == {"early": hashlib.sha256(b"1").hexdigest(), "late": None}
