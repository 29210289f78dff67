"""The encoding of a text file, for data and experiment files alike."""

import chardet

# Not cp1250: with few letters to go by it is confused with cp1252 and cp1254, and garbles more names than it mends.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252", "cp1254", "cp1251", "gb18030", "big5"]


def detect_encoding(content: bytes) -> str | None:
    """None if the content is not text."""
    return chardet.detect(content, max_bytes=max(len(content), 1), include_encodings=_ENCODINGS)["encoding"]


def is_guess(encoding: str) -> bool:
    """Whether a detected encoding may be wrong, so that users must be told of it. Unicode proves itself."""
    return not encoding.lower().startswith(("utf", "ascii"))
