"""A project for `repro culprit`: this passes with the packages of old.txt, and fails with those of new.txt."""

import tomllib

import flask
import tomlkit


def test_the_application_starts():
    assert flask.Flask(__name__).test_client().get("/").status_code == 404


def test_a_key_is_added():
    settings = tomlkit.parse('server = { host = "a", ports = [80] }')
    settings["server"]["debug"] = True
    assert tomllib.loads(tomlkit.dumps(settings))["server"]["debug"]
