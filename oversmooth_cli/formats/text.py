"""Users' text, made safe to show."""

import re

# Control characters, line separators, the marks that reorder text, and what UTF-8 or XML refuse.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """One line, in which each control character is written as its escape, such as `\\x1b`."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def split_code(text: str) -> list[tuple[str, bool]]:
    """The printable pieces of a sentence, each with whether it stood in backticks."""
    pieces = re.split(r"(?<!`)`([^`]+)`(?!`)", printable(text.replace("\n", " ")))
    return [(piece, number % 2 == 1) for number, piece in enumerate(pieces) if piece]
