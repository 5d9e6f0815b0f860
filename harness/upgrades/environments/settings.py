"""How the project's command is run: its Python, variables, servers, system packages and limits."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, ValidationError, field_validator

from harness.base.errors import InputError
from harness.recipes.fields import Model, Python, Seconds, SystemPackage, Text, Variable, Variant
from harness.recipes.schema import Limits, Service, with_server_packages

_USUAL_LIMITS = {"memory": "4g", "pids": 2048}


class RunSettings(Model):
    """The settings of every run. Each has the form and the meaning of the recipe's key with that name."""

    python: Python
    env: dict[Variable, Text] = Field(default_factory=dict)
    services: tuple[Service, ...] = ()
    system: tuple[SystemPackage, ...] = ()
    limits: Limits
    timeout: Seconds = 600
    variant: Variant = "cpu"

    @field_validator("variant")
    @classmethod
    def _refuse_real_gpus(cls, variant: str) -> str:
        if variant == "cuda":
            raise ValueError("culprit cannot use real GPUs; use cuda-sim")
        return variant

    @property
    def system_packages(self) -> tuple[str, ...]:
        """The packages of `system`, and those that the services need."""
        return with_server_packages(self.system, self.services)


def read_settings(python: str, keys: Mapping[str, Any]) -> RunSettings:
    """Validate the settings. Raises InputError, which names the first key that is wrong."""
    limits = _USUAL_LIMITS | keys.get("limits", {})
    try:
        return RunSettings.model_validate({"python": python, **keys, "limits": limits})
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(part for part in first["loc"] if isinstance(part, str) and part != "[key]")
        message = first["msg"].removeprefix("Value error, ")
        raise InputError(f"{key}: {message}") from None
