"""Tables for the user's spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence

_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|nov(?:ember)?|dec(?:ember)?"
)
_NOT_TEXT = re.compile(
    rf"""[=+@-].*                                                       # a formula
    | true | false | \#[a-z/0]+[!?]?                                    # a truth value or an error
    | (?=.*\d) [($€£]? [\d.,]+ (?:e[+-]?\d+)? [%)]?                     # a number
    | (?=.*\d) (?:(?:\d{{1,4}}(?!\d) | {_MONTH} | [ap]m) [-/:.,\ ]*)+   # a date or a time
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


def csv_file(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    """Without a byte order mark, Excel would read it in the machine's own code page."""
    writer = csv.DictWriter(text := io.StringIO(), columns)
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running a text, or turning it into a number or a date."""
    return f"'{value}" if isinstance(value, str) and _NOT_TEXT.fullmatch(value.strip()) else value
