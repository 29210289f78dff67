"""YAML 1.2, in which `no` is a gas and not `false`, read within limits."""

import io
import json
import logging
from functools import cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from ozonelab.errors import SpecError
from ozonelab.spec.encoding import detect_encoding, is_guess

MAX_BYTES = 100_000
MAX_VALUES = 50_000
# What stands under these keys names something, so `010` and `1.10` are not numbers there.
NAME_KEYS = ("name", "description", "extends", "stations", "data")
_TAG = "tag:yaml.org,2002:"


def read_yaml(path: Path) -> Any:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise SpecError(f"{path} is larger than {MAX_BYTES:,} bytes, the limit for an experiment file.")
    encoding = detect_encoding(content)
    if encoding is None:
        raise SpecError(f"{path} is not a text file.")
    if is_guess(encoding) and not content.isascii():
        _warn_once(f"{path.name} was read as {encoding}. If that garbles a name, save the file as UTF-8.")
    return parse_yaml(content.decode(encoding, "replace").replace("\N{NO-BREAK SPACE}", " "), str(path))


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning("Warning: %s", message)


def parse_yaml(text: str, where: str, keys: tuple[str, ...] = ()) -> Any:
    """An experiment file, or the value that stands in one under `keys`."""
    reader = YAML(typ="safe", pure=True)
    try:
        if (root := reader.compose(text)) is None:
            return None
        _check_size(root, where)
        _keep_names(root, keys)
        return reader.constructor.construct_document(root)
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or error
        raise SpecError(f"{where}{f', line {mark.line + 1}' if mark else ''} is not valid YAML: {problem}") from None


def _keep_names(node: Node, keys: tuple[str, ...]) -> None:
    """Mark names as text, before YAML turns those that look like numbers or dates into them."""
    names_something = bool(keys) and keys[0] in NAME_KEYS
    if isinstance(node, ScalarNode) and names_something:
        _as_text(node, ("int", "float", "timestamp"))
    elif isinstance(node, SequenceNode):
        for item in node.value:
            if names_something:
                _as_text(item, ("bool", "null"))
            _keep_names(item, keys)
    elif isinstance(node, MappingNode):
        for key, value in node.value:
            if names_something or len(keys) == 1:  # the second level has the names of models and feature sets
                _as_text(key, ("int", "float", "timestamp"))
            _keep_names(value, (*keys, str(key.value).strip().lower()))


def _as_text(node: Node, kinds: tuple[str, ...]) -> None:
    if str(node.tag).removeprefix(_TAG) in kinds:
        node.tag = f"{_TAG}str"


def to_yaml(content: Any) -> str:
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.width = 120
    writer.dump(content, text)
    return text.getvalue()


def rewritten(text: str, content: dict[str, Any]) -> str:
    """A YAML text changed to hold this content. What stays the same keeps its comments."""
    editor, result = YAML(pure=True), io.StringIO()
    editor.width, editor.preserve_quotes = 120, True
    document = editor.load(text)
    _update(document, content)
    editor.dump(document, result)
    return result.getvalue()


def _update(old: dict[str, Any], new: dict[str, Any]) -> None:
    for key in old.keys() - new.keys():
        del old[key]
    for key, value in new.items():
        if isinstance(old.get(key), dict) and isinstance(value, dict):
            _update(old[key], value)
        elif key not in old or (old[key] != value and (old[key], value) != (None, {})):
            old[key] = value


def _check_size(root: Node, where: str) -> None:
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
