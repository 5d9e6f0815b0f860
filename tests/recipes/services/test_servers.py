import pytest

from harness.recipes import plan
from harness.recipes.schema import Service


def launch(**keys):
    return plan.service_launches([Service(**keys)])[0]


@pytest.mark.parametrize(
    ("login", "expected"),
    [
        ({}, ""),
        ({"password": "secret"}, "--requirepass secret"),
        ({"user": "ann"}, "--user ann on nopass ~* &* +@all"),
        ({"user": "ann", "password": "secret"}, "--user ann on >secret ~* &* +@all"),
    ],
)
def test_redis_gets_the_recipes_login(login, expected):
    common = ("redis-server", "--port", "6379", "--bind", "127.0.0.1", "-::1", "--dir", "/var/services/6379")
    assert launch(name="redis", **login).command == (*common, "--save", "", *expected.split())


def test_postgres_trusts_everyone_if_there_is_no_password():
    postgres = launch(name="postgres")
    assert "--auth-host=trust" in postgres.before
    assert postgres.ready == ("pg_isready", "--host=/tmp", "--port=5432", "--username=postgres")


def test_postgres_checks_a_password():
    postgres = launch(name="postgres", password="secret")
    assert postgres.files == {"/var/services/5432/password": "secret"}
    assert {"--pwfile=/var/services/5432/password", "--auth-host=scram-sha-256"} <= set(postgres.before)
    assert "--auth-host=trust" not in postgres.before


@pytest.mark.parametrize(("keys", "database"), [({}, "ann"), ({"database": "shop"}, "shop")])
def test_postgres_creates_the_database_which_is_named_after_the_user_by_default(keys, database):
    postgres = launch(name="postgres", user="ann", port=7000, **keys)
    assert postgres.ready == ("createdb", "--host=/tmp", "--port=7000", "--username=ann", "--", database)


def test_another_server_is_started_by_its_command():
    server = launch(command=["serve", "--quiet"], port=7000)
    assert (server.name, server.port, server.command) == ("serve", 7000, ("serve", "--quiet"))
