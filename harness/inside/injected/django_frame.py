"""A Django project in one file: the calling script is the models of its only app, with tables in SQLite."""

from __future__ import annotations

import os
import sys
import unittest
from contextlib import suppress
from importlib.machinery import ModuleSpec
from typing import Any

import django
from django.conf import settings
from django.db.models import signals

CONTRIB = ["django.contrib." + name for name in ("auth", "contenttypes", "sessions", "messages", "admin")]
MIDDLEWARE = ["sessions.middleware.Session", "auth.middleware.Authentication", "messages.middleware.Message"]
PROCESSORS = ["contrib.auth.%s.auth", "contrib.messages.%s.messages", "template.%s.request"]
made: list[str] = []
"""The tables that no migration has made."""


def set_up(script: dict[str, object], label: str, **own: object) -> None:
    os.makedirs(label + "/migrations", exist_ok=True)
    for folder in (label, label + "/migrations"):
        open(folder + "/__init__.py", "a").close()
    script.update(__name__=label + ".models", __spec__=ModuleSpec(label + ".models", None), urlpatterns=[])
    sys.modules[label + ".models"] = sys.modules["__main__"]
    options = {"context_processors": ["django." + name % "context_processors" for name in PROCESSORS]}
    usual = {
        "SECRET_KEY": "not secret",
        "ALLOWED_HOSTS": ["*"],
        "USE_TZ": True,
        "STATIC_URL": "/static/",
        "DEFAULT_AUTO_FIELD": "django.db.models.AutoField",
        "ROOT_URLCONF": label + ".models",
        "INSTALLED_APPS": [*CONTRIB, label],
        "MIDDLEWARE": ["django.contrib." + name + "Middleware" for name in MIDDLEWARE],
        "DATABASES": {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
        "TEMPLATES": [
            {"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True, "OPTIONS": options}
        ],
    }
    settings.configure(**{**usual, **own})
    django.setup()
    sys.displayhook = show
    signals.pre_migrate.connect(drop_tables)
    signals.post_migrate.connect(make_tables)


def show(value: object) -> None:
    """Show a value as a prompt does. The tables are mostly empty, so a query set is shown with its SQL."""
    sys.__displayhook__(value)
    if isinstance(value, django.db.models.QuerySet):
        with suppress(django.core.exceptions.EmptyResultSet):
            print(value.query)


def stand_in(name: str, *fields: str) -> type:
    from django.db import models

    columns = {field: models.CharField(max_length=100, null=True) for field in fields}
    return type(name, (models.Model,), {"__module__": settings.ROOT_URLCONF, **columns})


def make_tables(**_: object) -> None:
    from django.apps import apps
    from django.db import connection

    known = set(connection.introspection.table_names())
    for model in apps.get_models():
        if model._meta.db_table not in connection.introspection.table_names() and not model._meta.proxy:
            # A model that cannot have a table fails where it is used.
            with suppress(Exception), connection.schema_editor() as editor:
                editor.create_model(model)
    made.extend(set(connection.introspection.table_names()) - known)


def drop_tables(plan: object = True, **_: object) -> None:
    """Drop our tables before a migration. Migrations make their tables themselves."""
    from django.db import connection

    with connection.constraint_checks_disabled(), connection.cursor() as cursor:
        while plan and made:
            cursor.execute("DROP TABLE IF EXISTS " + connection.ops.quote_name(made.pop()))


class Failures(unittest.TestResult):
    first: BaseException | None = None

    def addError(self, test: object, error: Any) -> None:
        self.first = self.first or (error and error[1])

    addFailure = addError  # type: ignore[assignment]

    def addSubTest(self, test: object, subtest: object, error: Any) -> None:
        self.addError(test, error)


def run_test(test: Any) -> None:
    """Run a test by the steps of Django's runner, and raise its failure. A function becomes a TestCase's method."""
    from django.core.management import call_command
    from django.test import TestCase, override_settings, utils

    case = test if isinstance(test, unittest.TestCase) else type("Test", (TestCase,), {"test": test})("test")
    utils.setup_test_environment()
    try:
        with override_settings(MIGRATION_MODULES={settings.ROOT_URLCONF.partition(".")[0]: None}):
            call_command("migrate", verbosity=0, interactive=False)
        failures = Failures()
        unittest.TestSuite([case]).run(failures)
    finally:
        utils.teardown_test_environment()
    if failures.first:
        raise failures.first


def render(template: str) -> object:
    from django.template import Context, Template

    return Template(template).render(Context(vars(sys.modules["__main__"])))


def manage(command: str, *words: str) -> object:
    from django.core.management import call_command

    if command != "makemigrations":
        return call_command(command, *words, no_color=True)
    call_command(command, verbosity=0, interactive=False)
    folder = settings.INSTALLED_APPS[-1] + "/migrations/"
    for name in sorted(name for name in os.listdir(folder) if name.startswith("0")):
        with open(folder + name) as file:
            # Releases differ in their blank lines and quotes.
            print("".join(line for line in file if line.strip() and line[0] != "#").replace('"', "'"))
    return None
