import errno

import pytest

from harness.base.errors import InputError, MachineError, RecipeError, as_machine_error, disk_error


def test_a_message_loses_the_credentials_of_a_url():
    assert str(InputError("https://me:se@cret@index.test/a@b failed")) == "https://index.test/a@b failed"


def test_a_recipe_error_starts_with_the_file_and_line():
    error = RecipeError("bug.yaml", 3, "no such key")
    assert str(error) == "bug.yaml:3: no such key"
    assert error.status == 2


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EDQUOT])
def test_a_full_disk_gets_advice_that_fits_every_command(number):
    error = disk_error(OSError(number, "No room", "results.json"))
    assert str(error) == "results.json: No room. Free some space (`repro prune` helps), then run the command again."


def test_any_other_os_error_becomes_a_machine_error_without_advice():
    with pytest.raises(MachineError, match=r"^writing a file: Permission denied\.$"), as_machine_error():
        raise OSError(errno.EACCES, "Permission denied")
