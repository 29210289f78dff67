"""The JSON Schema of experiment files, for editors."""

from collections.abc import Sequence
from typing import Any

from ozonelab.spec.experiment import Experiment


def experiment_schema(models: Sequence[str]) -> dict[str, Any]:
    """The validated form, widened by the short forms that files may use."""
    schema = Experiment.model_json_schema(mode="serialization")
    for section in [schema, *schema["$defs"].values()]:
        section.pop("required", None)  # the file that this one extends may hold it
        for field in section.get("properties", {}).values():
            field.pop("title", None)
            if field.get("type") == "array":
                field["type"] = ["array", "string", "number"]
    top = schema["properties"]
    top["data"]["anyOf"] = [{"$ref": top["data"].pop("$ref")}, {"type": ["string", "array"]}]
    for name in ("models", "feature_sets"):
        entry = {"anyOf": [top[name].pop("additionalProperties"), {"enum": [None, False]}]}
        by_name = {"type": "object", "additionalProperties": entry}
        names = {"type": "string", "examples": list(models) if name == "models" else []}
        top[name] = {
            "description": top[name]["description"],
            "anyOf": [by_name, {"type": "array", "items": {"anyOf": [names, by_name]}}, names],
        }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema
