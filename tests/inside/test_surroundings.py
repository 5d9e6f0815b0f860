"""Inputs, services and shell probes, in real runs."""

import secrets

import pytest

from harness.base.model.values import digest


def printed(entry):
    assert entry.verdict == "not-reproduced", entry.detail
    return entry.evidence.runs[0].ranks[0].stdout.split()


def test_the_real_client_finds_what_it_asks_for_and_nothing_else_is_fetched(public_lab, hub):
    mark = secrets.token_hex()
    hub.push("org/model", {"config.json": mark.encode(), "one/a.txt": b"A" + mark.encode(), "other.bin": b"unused"})
    probe = """
        import os
        from huggingface_hub import hf_hub_download, snapshot_download
        print(open(hf_hub_download("org/model", "config.json")).read())
        print(*os.listdir(snapshot_download("org/model", allow_patterns="one/*") + "/one"))
    """
    public_lab.recipe(probe, matrix={"huggingface-hub": ["0.20.0", "latest"]}, inputs=[{"hub": "org/model"}])
    assert [printed(entry) for entry in public_lab.matrix().entries] == [[mark, "a.txt"]] * 2
    assert hub.downloads() == ["config.json", "a.txt"]


def test_a_bug_after_load_dataset_is_not_taken_for_a_missing_network(public_lab, hub):
    hub.push("datasets/org/table", {"train.csv": b"a\n1\n2\n"})
    probe = """
        from datasets import load_dataset
        open("local.csv", "w").write("a\\n3\\n")
        both = load_dataset("org/table"), load_dataset("csv", data_files="local.csv")
        raise ValueError([row["a"] for dataset in both for row in dataset["train"]])
    """
    keys = {"inputs": [{"hub": "datasets/org/table"}], "symptom": {"raises": "ValueError", "message": "[1, 2, 3]"}}
    public_lab.recipe(probe, matrix={"datasets": ["2.14.6", "2.17.0", "latest"]}, **keys)
    entries = public_lab.matrix().entries
    assert [entry.verdict for entry in entries] == ["reproduced"] * 3, [entry.detail for entry in entries]


def test_an_https_address_is_served_and_an_unlisted_one_is_no_bug(lab, hub):
    address = "https://data.invalid/rows.csv"
    hub.files["/rows.csv"] = b"a,b"
    probe = "import os, urllib.request\nprint(urllib.request.urlopen(os.environ['URL']).read().decode())"
    lab.recipe(probe, inputs=[{"url": hub.url + "/rows.csv"}], env={"URL": hub.url + "/rows.csv"})
    assert printed(lab.matrix(fetch=["127.0.0.1"]).entries[0]) == ["a,b"]
    # The same pin under the other address, as if it had been fetched from there.
    pins = lab.folder / "results/bug/locks/inputs.json"
    fetched_key = digest(None, None, hub.url + "/rows.csv")[:12]
    https_key = digest(None, None, address)[:12]
    pins.write_text(pins.read_text().replace(fetched_key, https_key))
    lab.recipe(probe, inputs=[{"url": address}], env={"URL": [address, address + "2"]}, symptom={"raises": "OSError"})
    served, unlisted = lab.matrix().entries
    assert printed(served) == ["a,b"]
    assert unlisted.reason == "sandbox"
    assert "url: https://data.invalid:443/rows.csv2" in unlisted.detail


def test_redis_and_postgres_are_fresh_in_each_run(lab, in_channel, shell_tools):
    in_channel("redis-server")
    in_channel("postgresql")
    script = """
        redis-cli -p 7000 -a word incr runs
        PGPASSWORD=secret psql -h localhost -U me -d shop -Atc 'create table runs (n int)'
    """
    lab.write("recipes/bug.sh", script)
    postgres = {"postgres": {"user": "me", "password": "secret", "database": "shop"}}
    entry = lab.cell(probe="bug.sh", services=[{"redis": {"port": 7000, "password": "word"}}, postgres], runs=2)
    assert printed(entry) == ["1", "CREATE", "TABLE"]
    assert len({run.ranks[0].stdout for run in entry.evidence.runs}) == 1


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        ("raise SystemExit('no luck')", "before it was ready: no luck"),
        ("import socket; s = socket.create_server(('', 8000)); s.accept(); s.accept()", "died"),
    ],
)
def test_a_service_that_fails_is_no_bug(lab, server, cause):
    probe = "import socket, time\nsocket.create_connection(('127.0.0.1', 8000))\ntime.sleep(2)\nraise ValueError"
    entry = lab.cell(probe, services=[{"command": ["python", "-c", server], "port": 8000}])
    assert entry.reason == "sandbox"
    assert cause in entry.detail


@pytest.mark.parametrize(
    ("script", "symptom", "verdict"),
    [
        ("true\r\npython -c 'import widget; widget.work()' | cat\r\ntrue\r\n", {"raises": "ValueError"}, "reproduced"),
        ("(exit 3)\ntrue", {"exit": 3}, "reproduced"),
        ("python -c 'import os; os.abort()'\ntrue", {"signal": "SIGABRT"}, "reproduced"),
        ("exit 134", {"signal": "SIGABRT"}, "other-failure"),
        ("nowhere", {"exit": 127}, "other-failure"),
        ("echo fine", {"exit": 1}, "not-reproduced"),
    ],
)
def test_a_shell_probe_ends_with_its_first_failure(lab, shell_tools, script, symptom, verdict):
    lab.write("recipes/bug.sh", script)
    assert lab.cell(probe="bug.sh", symptom=symptom).verdict == verdict
