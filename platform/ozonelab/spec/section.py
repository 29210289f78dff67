"""The base of every part of an experiment file."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from ozonelab.errors import unknown


class Section(BaseModel):
    """Frozen, and strict about its keys. The docstring under a field is its text in the schema and the reference."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = {str(key).strip().lower(): value for key, value in given.items()}
        for key in given:
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        return given
