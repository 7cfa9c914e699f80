"""How a text table is laid out, judged from its first lines: delimiter, titles and comments."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator

DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
NUMBER = r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?"
SPREADSHEET_ERROR = r"#(?:DIV/0!|N/A|NAME\?|NUM!|REF!|VALUE!)"
SAMPLE_ROWS = 60

_SAMPLE_BYTES = 2**22
_QUOTED = rb'(?<![^,;|\t \r\n])"[^"]*+(?:""[^"]*+)*+"'
_LINE_START = rb"(?<![^\r\n])"
_BLANK = rb"(?:[ \t]|\xc2\xa0)"
_NUMBERS = re.compile(rf"{NUMBER}([ \t]+{NUMBER})+")


def is_number(cell: str) -> bool:
    return re.fullmatch(NUMBER, cell.strip()) is not None


def words(name: str) -> list[str]:
    """A column name's words in lower case: `FromNodeId` and `from_node_id` are alike."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\dA-Z_]*|\d+", name)]


def column_key(name: str) -> str:
    return "".join(words(name))


def take_comments(content: bytes, bare: bool) -> tuple[bytes, list[str]]:
    """Remove comments, and return them too. Unless `bare`, `#name` is a name."""
    mark = rb"(?!%s)(?:[#%%]|//|```)" % SPREADSHEET_ERROR.encode() if bare else rb"[#%](?=[\s#%])"
    line = rb"[ \t]*" + mark + rb"[^\r\n]*"
    # Most comments stand at the top, and removing those spares a search through the rest.
    top = re.match(rb"(?:[\r\n]|" + line + rb")*+", content)
    assert top is not None
    comments = [text.strip() for text in top[0].decode().splitlines() if text.strip()]
    content = content[top.end() :]

    def take(match: re.Match[bytes]) -> bytes:
        if not match[1]:
            comments.append(match[0].decode().strip())
        return match[1] or b""

    if any(character in content for character in b"#%/`"):
        pattern = b'(%s)|%s%s| # [^"\r\n]{0,200}+(?![^\r\n])' % (_QUOTED, _LINE_START, line)
        content = re.sub(pattern, take, content)
    return content, comments


def sample_lines(content: bytes) -> str:
    ends = re.finditer(rb"[\r\n]+", content[:_SAMPLE_BYTES])
    stop = max((end.end() for _, end in zip(range(SAMPLE_ROWS), ends, strict=False)), default=0)
    whole = len(content) <= _SAMPLE_BYTES and not re.search(rb"[\r\n]", content[stop:])
    return (content if whole else content[:stop]).decode()


def split_rows(text: str, delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=strict)


def sample_rows(content: bytes, delimiter: str) -> list[list[str]]:
    """The first rows that hold anything."""
    text = strip_padding(sample_lines(content).encode(), delimiter).decode()
    return [row for row in split_rows(text, delimiter) if any(cell.strip() for cell in row)]


def usual_width(rows: list[list[str]]) -> int:
    """The commonest number of cells. Later rows break a tie, since titles come first."""
    return Counter(len(row) for row in reversed(rows)).most_common(1)[0][0]


def guess_delimiter(content: bytes) -> str:
    """The delimiter that splits most rows alike, the earliest in DELIMITERS among equals."""
    sample = sample_lines(content).encode()

    def regular_rows(delimiter: str) -> int:
        if delimiter != " " and delimiter.encode() not in sample:
            return 0
        try:
            rows = sample_rows(sample, delimiter)
        except csv.Error:
            return 0
        # "1 2 0,5" is three numbers, and not the name "1 2 0" beside a 5.
        split = [row for row in rows if len(row) > 1 and not _NUMBERS.fullmatch(row[0].strip())]
        if delimiter == " ":
            # Blanks within names do not split a table that has a proper delimiter.
            split = [row for row in split if not re.search(r"[;|]|,(?!\d)|^\d+,", "".join(row[:2]))]
        return len(split) if 2 * len(split) >= len(rows) else 0

    counts = {delimiter: regular_rows(delimiter) for delimiter in DELIMITERS.values()}
    # A title has blanks and no delimiter, so it counts for blanks alone.
    if any(count >= 0.7 * counts[" "] and count for key, count in counts.items() if key != " "):
        counts[" "] = 0
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] else ","


def strip_padding(content: bytes, delimiter: str) -> bytes:
    """Remove blanks around cells, but not inside quotes. Between blanks, a run is one delimiter.

    Unquoted cells between other delimiters are left for the faster trimming of whole columns.
    """
    if b'"' not in content:
        if delimiter != " ":
            return content
        content = content.replace(b"\t", b" ")
        while b"  " in content:
            content = content.replace(b"  ", b" ")
        for end in (b"\n", b"\r"):
            if end in content:
                content = content.replace(b" " + end, end).replace(end + b" ", end)
        return content.strip(b" ")
    if not any(character in content for character in b" \t\xa0".replace(delimiter.encode(), b" ")):
        return content
    blank = rb"(?: |\xc2\xa0)" if delimiter == "\t" else _BLANK
    edge = rb"\r\n" + (b"" if delimiter == " " else re.escape(delimiter.encode()))
    padding = b"(?<![^%s])%s+|(?<![ ])%s++(?![^%s])" % (edge, blank, blank, edge)
    content = re.sub(b"(%s)|%s" % (_QUOTED, padding), rb"\1", content)
    if delimiter == " ":
        content = re.sub(b"(%s)|[ \t]+" % _QUOTED, lambda match: match[1] or b" ", content)
    return content
