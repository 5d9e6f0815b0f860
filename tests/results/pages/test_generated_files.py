import pytest

from harness import Progress
from harness.results.pages.generated_files import remove_generated, write_generated


@pytest.fixture
def readme(tmp_path):
    path = tmp_path / "README.md"
    write_generated(path, "first\n", Progress())
    return path


def test_a_generated_file_is_overwritten(readme):
    assert write_generated(readme, "second\n", Progress()) == "README.md"
    assert readme.read_text().startswith("second\n")


@pytest.mark.parametrize("template", ["Mine.\n{generated}", "Mine."])
def test_a_file_that_the_user_edited_or_wrote_is_left_alone(readme, template):
    text = template.format(generated=readme.read_text())
    readme.write_text(text)
    assert write_generated(readme, "second\n", Progress()) == "README.repro.md"
    remove_generated(readme)
    assert readme.read_text() == text
    assert list(readme.parent.iterdir()) == [readme]


def test_the_name_gets_a_number_if_the_second_one_is_taken_too(readme):
    readme.write_text("Mine.")
    readme.with_name("README.repro.md").mkdir()
    assert write_generated(readme, "second\n", Progress()) == "README.repro2.md"
