"""YAML 1.2, in which `no` is a gas and not `false`, read within limits."""

import io
import json
from pathlib import Path
from typing import Any

import chardet
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from ozonelab.errors import SpecError

MAX_BYTES = 100_000
MAX_VALUES = 50_000


def read_yaml(path: Path) -> Any:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise SpecError(f"{path} is larger than {MAX_BYTES:,} bytes, the limit for an experiment file.")
    encoding = chardet.detect(content, include_encodings=["utf-8", "utf-8-sig", "utf-16", "cp1252"])["encoding"]
    if encoding is None:
        raise SpecError(f"{path} is not a text file.")
    return parse_yaml(content.decode(encoding, "replace").replace("\N{NO-BREAK SPACE}", " "), str(path))


def parse_yaml(text: str, where: str) -> Any:
    try:
        _check_size(YAML(typ="safe", pure=True).compose(text), where)
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or error
        raise SpecError(f"{where}{f', line {mark.line + 1}' if mark else ''} is not valid YAML: {problem}") from None


def to_yaml(content: Any) -> str:
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.width = 120
    writer.dump(content, text)
    return text.getvalue()


def _check_size(root: Node | None, where: str) -> None:
    """Count the values with aliases expanded, before anything is built from them."""
    waiting, count = [root], 0
    while waiting:
        node = waiting.pop()
        if isinstance(node, MappingNode | SequenceNode):
            count += len(node.value)
            waiting += [part for pair in node.value for part in pair] if isinstance(node, MappingNode) else node.value
        if count > MAX_VALUES:
            raise SpecError(f"{where} expands to more than {MAX_VALUES:,} values, the limit. Check its aliases.")


def to_inline_yaml(value: Any) -> str:
    """JSON is YAML, and fits on one line."""
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
