"""With the real Django."""

PROJECT = """
import django_frame as frame
frame.set_up(globals(), "app")
from django.contrib.auth.models import Permission
from django.core import mail
from django.db import models
from django.test import TestCase

class Book(models.Model):
    title = models.TextField()

class Books(TestCase):
    @classmethod
    def setUpTestData(cls):
        Book.objects.create()

    def test(self):
        mail.send_mail("a", "b", "c@example.invalid", ["d@example.invalid"])
        assert (Book.objects.count(), len(mail.outbox), Permission.objects.exists()) == (1, 1, True)
        assert self.client.get("/").status_code in (200, 404)

frame.make_tables()
for _ in range(2):
    frame.run_test(Books("test"))
frame.manage("makemigrations")
frame.manage("migrate")
Book.objects.create()
frame.run_test(lambda self: self.assertEqual(1, 2))
"""


def test_tests_and_migrations_run_as_in_a_project(public_lab):
    symptom = {"raises": "AssertionError", "message": "1 != 2"}
    public_lab.recipe(PROJECT, matrix={"django": ["4.0", "5.1"]}, frame="django", symptom=symptom)
    assert [(entry.verdict, entry.reason) for entry in public_lab.matrix().entries] == [("reproduced", None)] * 2


BOOKS = """\
from django.db import models
USE_TZ = False
class Book(models.Model):
    pages = models.IntegerField()
Book.objects.create(pages=3)
"""


def test_a_recipe_can_ask_for_the_frame(public_lab):
    public_lab.write(
        "recipes/bug.py", BOOKS + "from django.conf import settings\nprint(Book.objects.count(), settings.USE_TZ)"
    )
    public_lab.write(
        "recipes/bug.yaml", "{probe: bug.py, frame: Django, matrix: {django: 4.2.1}, symptom: {prints: 1 False}}"
    )
    assert public_lab.matrix(runs=1).entries[0].verdict == "reproduced"
