"""How a text table is laid out, judged from its first lines: delimiter, titles and comments."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator

DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
NUMBER = r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?"
SPREADSHEET_ERROR = r"#(?:DIV/0!|N/A|NAME\?|NUM!|REF!|VALUE!)"
SAMPLE_ROWS = 60

_MOST_TITLE_ROWS = 20
_SAMPLE_BYTES = 2**22
_QUOTED = rb'(?<![^,;|\t \r\n])"[^"]*+(?:""[^"]*+)*+"'
_LINE_START = rb"(?<![^\r\n])"
_TRAILING_COMMENT = rb' # [^"\r\n]{0,200}+(?![^\r\n])'
_BLANK = rb"(?:[ \t]|\xc2\xa0)"
_NUMBERS = re.compile(rf"{NUMBER}([ \t]+{NUMBER})+")


def is_number(cell: str) -> bool:
    return re.fullmatch(NUMBER, cell.strip()) is not None


def words(name: str) -> list[str]:
    """A column name's words in lower case: `FromNodeId` and `from_node_id` are alike."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\dA-Z_]*|\d+", name)]


def column_key(name: str) -> str:
    return "".join(words(name))


def take_comments(content: bytes) -> tuple[bytes, list[str]]:
    """Remove comments, and rules such as `---,---` under a header, and return them too."""
    comment = rb"(?!%s)(?:[#%%]|//|```)[^\r\n]*" % SPREADSHEET_ERROR.encode()
    line = rb"[ \t]*(?:%s|[|: ]*---[-+|:,; \t]*(?![^\r\n]))" % comment
    # Most comments stand at the top, and removing those spares a search through the rest.
    top = re.match(rb"(?:[\r\n]|" + line + rb")*+", content)
    assert top is not None
    comments = [text.strip() for text in top[0].decode().splitlines() if text.strip()]
    content = content[top.end() :]

    def take(match: re.Match[bytes]) -> bytes:
        if not match[1]:
            comments.append(match[0].decode().strip())
        return match[1] or b""

    if any(byte in content for byte in b"#%/`") or b"---" in content[:4096]:
        pattern = b"(%s)|%s%s|%s" % (_QUOTED, _LINE_START, line, _TRAILING_COMMENT)
        content = re.sub(pattern, take, content)
    return content, comments


def text_before_comment(content: bytes) -> str | None:
    """A line such as `Bob,Flat # 4`, whose end may be a comment or part of a name."""
    line = rb'%s[^"#%%/\r\n]*[^\d\s"#%%]%s' % (_LINE_START, _TRAILING_COMMENT)
    # A large list has its comments at the top, and needs no search past them.
    found = re.compile(line).search(content, 0, content.rfind(b"#") + 256)
    return found[0].decode() if found else None


def lacks_corner(content: bytes, rows: list[list[str]], is_header: bool) -> bool:
    """Whether the header has no cell above the rows' names, as R's `write.table` leaves it."""
    header, *body = rows
    is_one_short = all(len(row) == len(header) + 1 and row[-1] for row in body)
    if len(body) < 2 or not is_one_short or not re.match(rb'"[^\r\n]*"[\r\n]+"', content):
        return False
    names = [row[0] for row in body]
    if is_header:  # Its columns may be the first ones, unless the rows are plainly numbered.
        return names == [str(number + 1) for number in range(len(body))]
    return len(set(names)) == len(names) and all(set(header).isdisjoint(row) for row in body)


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


def count_titles(rows: list[list[str]], is_header: Callable[[list[str]], bool]) -> int:
    """How many rows stand above the table. One whose cells come again below is no title."""
    width = usual_width(rows)
    top = [[cell.strip() for cell in row if cell.strip()] for row in rows[:_MOST_TITLE_ROWS]]

    def comes_again(number: int) -> bool:
        return any(
            cell.strip() in top[number][:9] for row in rows[number + 1 :] for cell in row[:3]
        )

    full_rows = 0
    for number, filled in enumerate(top):
        if is_header(rows[number]) and len(rows[number]) >= min(width, 2):
            return number
        full_rows += len(filled) == width
        is_data = len(filled) > 1 and is_number(filled[0])
        if is_data or full_rows > 3 or (len(filled) == width and comes_again(number)):
            break
    for number, filled in enumerate(top):
        # `,label` is the header of a data frame's one column.
        is_lone = len(filled) == 1 < width and (width > 2 or bool(rows[number][0]))
        is_count = len(rows[number]) == 1 < width and not number
        is_prose = len(filled) > width and not is_number(filled[-1])
        is_prose = is_prose and (width == 1 or is_number(rows[-1][0]) or not comes_again(number))
        if (is_number(filled[0]) and not is_count) or not (is_lone or is_prose):
            return number
    return 0


def offset_of_row(content: bytes, delimiter: str, row: int) -> int:
    """Where the text goes on after the first `row` rows that hold anything."""
    stream = io.StringIO(sample_lines(content), newline="")
    reader = csv.reader(stream, delimiter=delimiter)
    while row:
        row -= any(cell.strip() for cell in next(reader))
    return len(stream.getvalue()[: stream.tell()].encode())


def has_blanks(content: bytes, delimiter: str) -> bool:
    """Whether any cell may be padded. The last byte is that of a no-break space."""
    return any(byte in content for byte in b" \t\xa0".replace(delimiter.encode(), b""))


def strip_padding(content: bytes, delimiter: str) -> bytes:
    """Remove blanks around cells, but not inside quotes. Between blanks, a run is one delimiter.

    Unquoted cells between other delimiters are left for the faster trimming of whole columns.
    """
    if b'"' not in content:
        return _single_blanks(content) if delimiter == " " else content
    blank = rb"(?: |\xc2\xa0)" if delimiter == "\t" else _BLANK
    edge = rb"\r\n" + (b"" if delimiter == " " else re.escape(delimiter.encode()))
    # Stepping over every quoted cell is slow, so first see whether there is anything to do.
    touching = b"[%s]%s|%s[%s]" % (edge, blank, blank, edge)
    may_be_padded = delimiter == " " or has_blanks(content, delimiter)
    if may_be_padded and re.search(touching, b"\n" + content + b"\n"):
        padding = b"(?<![^%s])%s+|(?<! )%s++(?![^%s])" % (edge, blank, blank, edge)
        content = re.sub(b"(%s)|%s" % (_QUOTED, padding), rb"\1", content)
    if delimiter == " " and (b"  " in content or b"\t" in content):
        content = re.sub(b"(%s)|[ \t]+" % _QUOTED, lambda match: match[1] or b" ", content)
    return content


def _single_blanks(content: bytes) -> bytes:
    content = content.replace(b"\t", b" ")
    while b"  " in content:
        content = content.replace(b"  ", b" ")
    for end in (b"\n", b"\r"):
        if end in content:
            content = content.replace(b" " + end, end).replace(end + b" ", end)
    return content.strip(b" ")
