"""The user's own code behind a launch, as the launch stores it."""

import base64

from pydantic import BaseModel, TypeAdapter

from ozonelab.sweep.plan import Plan

FILE = "own_code.json"


class OwnCode(BaseModel):
    reference: str
    """What the experiment calls it, such as `/home/me/mine.py:Model`."""
    path: str
    """`module:Name`."""
    files: dict[str, str]
    """Its modules and the files that they declare, in Base64, by relative path."""


_LIST = TypeAdapter(list[OwnCode])


def dump_own_code(plan: Plan) -> bytes:
    models = {entry.model or name: model for name, (model, entry, _) in plan.models.items()}
    found = [
        OwnCode(reference=reference, path=part.path, files=_encoded(part.sources) | part.files)
        for reference, model in (models | plan.inputs.own_code).items()
        for part in model.family()
        if part.sources
    ]
    return _LIST.dump_json(found)


def parse_own_code(content: bytes) -> list[OwnCode]:
    return _LIST.validate_json(content)


def _encoded(sources: dict[str, str]) -> dict[str, str]:
    return {file: base64.b64encode(text.encode()).decode() for file, text in sources.items()}
