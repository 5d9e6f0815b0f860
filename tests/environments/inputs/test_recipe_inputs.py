"""Pinning and fetching. Nothing is run."""

import shutil
from contextlib import contextmanager
from dataclasses import replace

import pytest
from support.hub import FakeHub

from harness.base.errors import InputError, MachineError
from harness.base.progress import Progress
from harness.environments.inputs.recipe_inputs import RecipeInputs
from harness.recipes.schema import Input
from harness.sources.clients import Sources
from harness.sources.consent import Consent


@pytest.fixture
def supply(desk, hub, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE", str(desk.folder / "cache"))

    def make(relock=False, consent=None, **wanted):
        made = RecipeInputs([Input(**wanted)], desk.folder / "locks", Sources(), consent or Consent(), relock=relock)
        made.save()
        return made

    return make


def ask(made, *paths):
    return made.fetch({f"{key}/{path}" for key in made.pins() for path in paths})


LOCAL = Consent(["127.0.0.1"])


def test_only_a_listed_file_that_was_asked_for_is_fetched_and_only_once(supply, hub):
    hub.push("org/model", {"model.safetensors": b"new", "pytorch_model.bin": b"old"})
    assert ask(supply(hub="org/model"), "model.safetensors", "../../secret")
    supply(hub="org/model").ensure()
    ask(supply(hub="org/model", relock=True), "model.safetensors")
    assert hub.downloads() == ["model.safetensors"]


def test_a_repository_stays_at_its_commit_until_relock(supply, hub):
    hub.push("org/model", {"a": b"1"})
    pins = supply(hub="org/model").pins()
    hub.push("org/model", {"a": b"2"})
    assert supply(hub="org/model").pins() == pins
    assert supply(hub="org/model", relock=True).pins() != pins


def test_the_token_is_sent_only_on_request_and_only_to_the_hub(supply, hub, monkeypatch, request):
    elsewhere = FakeHub()
    request.addfinalizer(elsewhere.close)
    hub.push("org/model", {"a": b"1"})
    hub.token, hub.redirects, elsewhere.files = "secret", dict.fromkeys(hub.files, elsewhere.url + "/a"), {"/a": b"1"}
    monkeypatch.setenv("HF_TOKEN", "secret")
    with pytest.raises(InputError, match=r"is gated.*--hub-token"):
        supply(hub="org/model")
    with pytest.raises(InputError, match=r"--fetch 127\.0\.0\.1"):
        ask(supply(hub="org/model", consent=Consent(hub_token=True)), "a")
    assert elsewhere.requests == []
    ask(supply(hub="org/model", consent=replace(LOCAL, hub_token=True)), "a")
    assert elsewhere.requests == [("/a", None)]


def test_an_address_needs_the_users_word_and_gets_none_of_their_passwords(supply, hub, desk, monkeypatch):
    hub.files["/rows.csv"] = b"1"
    monkeypatch.setenv("NETRC", str(desk.write("netrc", "machine 127.0.0.1 login me password secret")))
    with pytest.raises(InputError, match="--fetch"):
        supply(url=hub.url + "/rows.csv")
    supply(url=hub.url + "/rows.csv", consent=LOCAL)
    assert hub.requests == [("/rows.csv", None)]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda hub: hub.files.update({"/rows.csv": b"other"}), "has changed since it was pinned"),
        (lambda hub: hub.files.clear(), "is not there, or no longer"),
        (lambda hub: setattr(hub, "breaks_off_at", -1), "broke off its answer"),
    ],
)
def test_an_input_that_is_not_what_was_pinned_is_an_error(supply, hub, desk, spoil, cause):
    hub.files["/rows.csv"] = b"first"
    supply(url=hub.url + "/rows.csv", consent=LOCAL)
    shutil.rmtree(desk.folder / "cache/inputs")
    spoil(hub)
    with pytest.raises(MachineError, match=cause):
        supply(url=hub.url + "/rows.csv", consent=LOCAL).ensure()


def test_a_large_input_survives_dropped_connections(supply, hub):
    hub.push("org/model", {"large": bytes(range(251)) * 1000})
    hub.breaks_off_at = 100_000
    made = supply(hub="org/model")
    ask(made, "large")
    assert [file.size for pin in made.pins().values() for file in pin.fetched] == [251_000]
    assert len(hub.downloads()) > 2


def test_a_users_progress_class_is_told_a_downloads_size_and_each_piece(desk, hub, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE", str(desk.folder / "cache"))
    told = []

    class Mine(Progress):
        @contextmanager
        def transfer(self, name, size):
            told.append(size)
            yield told.append

    hub.push("org/model", {"large": bytes(5000)})
    ask(
        RecipeInputs(
            [Input(hub="org/model")], desk.folder / "locks", Sources(progress=Mine()), Consent(), relock=False
        ),
        "large",
    )
    assert told == [5000, 5000]


def test_a_file_past_the_limit_is_refused(supply, hub):
    hub.push("org/model", {"large": bytes(5000)})
    with pytest.raises(InputError, match=r"5\.0 kB or more.*--max-input"):
        ask(supply(hub="org/model", consent=Consent(most_bytes=4096)), "large")
