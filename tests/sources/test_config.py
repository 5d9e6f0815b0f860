import os

import pytest

from harness import InputError
from harness.sources.config import IndexConfig, is_http

UV_TOML = """
[[index]]
name = "my-team"
url = "https://extra.invalid/simple"
[[index]]
url = "https://explicit.invalid/simple"
explicit = true
[[index]]
url = "https://uv.invalid/simple"
default = true
"""


@pytest.fixture
def read_config(tmp_path, monkeypatch):
    """A function that reads the configuration from these files and variables, and from no others."""

    def read(pip="", uv="", **variables):
        (tmp_path / "pip.conf").write_text(pip, "utf-8-sig")
        (tmp_path / "uv.toml").write_text(uv, "utf-8-sig")
        pip_file = str(tmp_path / "pip.conf") if pip else os.devnull
        files = {"PIP_CONFIG_FILE": pip_file, "UV_CONFIG_FILE": str(tmp_path / "uv.toml")}
        monkeypatch.setattr(os, "environ", files | variables)
        return IndexConfig.read()

    return read


def test_without_any_setting_the_only_index_is_pypi(read_config):
    assert read_config().is_public


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "https://pip.invalid"),
        ({"uv": '[pip]\nindex-url = "https://old-style.invalid"'}, "https://old-style.invalid"),
        ({"uv": UV_TOML}, "https://uv.invalid/simple"),
        ({"uv": UV_TOML, "PIP_INDEX_URL": "https://a.invalid"}, "https://a.invalid"),
        ({"PIP_INDEX_URL": "https://a.invalid", "UV_DEFAULT_INDEX": "name=https://b.invalid"}, "https://b.invalid"),
    ],
)
def test_variables_override_files_and_uv_overrides_pip(read_config, settings, expected):
    assert read_config(pip="[global]\nindex_url = https://pip.invalid", **settings).index == expected


def test_a_named_index_gets_its_credentials_and_an_explicit_one_is_left_out(read_config):
    config = read_config(uv=UV_TOML, UV_INDEX_MY_TEAM_USERNAME="ann", UV_INDEX_MY_TEAM_PASSWORD="s3cr@t")
    assert config.extras == ("https://ann:s3cr%40t@extra.invalid/simple",)
    assert "s3cr" not in repr(config)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"PIP_EXTRA_INDEX_URL": "https://a.invalid"}, False),
        ({"UV_INDEX": "https://a.invalid"}, True),
        ({"UV_INDEX": "https://a.invalid", "UV_INDEX_STRATEGY": "unsafe-best-match"}, False),
    ],
)
def test_the_first_index_wins_only_where_it_would_for_uv(read_config, variables, expected):
    assert read_config(**variables).first_index_wins is expected


def test_network_settings_come_from_both_tools(read_config):
    config = read_config(
        uv='allow-insecure-host = ["c"]', PIP_TRUSTED_HOST="a", UV_INSECURE_HOST="b", PIP_PROXY="proxy.invalid:3128"
    )
    assert (config.trusted_hosts, config.proxy) == (("a", "b", "c"), "http://proxy.invalid:3128")


@pytest.mark.parametrize("tool", ["pip", "uv"])
def test_a_broken_file_is_reported_without_its_content(read_config, tool):
    with pytest.raises(InputError, match=f"{tool}'s configuration cannot be read") as caught:
        read_config(**{tool: "s3cret"})
    assert "s3cret" not in str(caught.value)


def test_an_index_that_is_a_folder_is_refused(read_config):
    with pytest.raises(InputError, match="not a valid http or https URL"):
        read_config(PIP_INDEX_URL="file:///wheels")


@pytest.mark.parametrize("url", ["https://", "http://a.invalid:0", "http://a.invalid:port", "http://[::1"])
def test_a_url_without_a_usable_host_is_not_http(url):
    assert not is_http(url)
