"""Encoding detection for study files and text extracts."""

from charset_normalizer import from_bytes

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # unrestricted, the library misdetects Western European text


def detect_encoding(content: bytes) -> str | None:
    """Return the first of UTF-8, UTF-16 and cp1252 that decodes `content`, or None."""
    # The library's ranking assumes prose and can prefer cp1252 for short UTF-8 text, so it is not used.
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False, steps=1)
    return next((name for name in _ENCODINGS if any(name in m.could_be_from_charset for m in matches)), None)
