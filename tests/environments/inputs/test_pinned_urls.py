"""An input with a URL, before and after it is pinned."""

from harness.environments.inputs.recipe_inputs import RecipeInputs
from harness.recipes.schema import Input
from harness.sources.clients import Sources
from harness.sources.consent import Consent


def test_a_pinned_file_needs_neither_consent_nor_its_server_again(desk, hub, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE", str(desk.folder / "cache"))
    hub.files["/words.txt"] = b"abc"
    declared = [Input(url=hub.url + "/words.txt")]
    RecipeInputs(declared, desk.folder / "locks", Sources(), Consent(["127.0.0.1"]), relock=False).save()
    hub.requests.clear()

    reopened = RecipeInputs(declared, desk.folder / "locks", Sources(), Consent(), relock=False)
    reopened.restore_cached_files()
    assert (reopened.fetched_count, hub.requests) == (1, [])
