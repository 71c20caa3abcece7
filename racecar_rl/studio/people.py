"""Who may use the studio: the teacher, who is also the one user of a studio without a class, and students."""

import secrets
import time
import unicodedata
from pathlib import Path

from werkzeug.exceptions import Conflict, Forbidden, NotFound, TooManyRequests

from racecar_rl.studio.database import Database, Row

TEACHER = 0
MAX_STUDENTS = 300
WRONG_CODES, WRONG_CODE_SECONDS = 10, 60
"""From one address."""
_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"
"""No two look alike."""
_JOIN_CODE_LENGTH, _OWN_CODE_LENGTH = 6, 9
_COLUMNS = "id, name, key, reading_key, code, is_locked"


class People:
    """A key allows everything that its owner may do. A reading key is for a cookie, and changes nothing."""

    def __init__(self, database: Database, folder: Path) -> None:
        self._database = database
        self._folder = folder
        self._wrong_codes: list[tuple[float, str]] = []
        with database.transaction():
            if not database.setting("join_code"):
                database.set("join_code", _code(_JOIN_CODE_LENGTH))
                database.insert("people", id=TEACHER, name="Teacher", **_keys())

    def get(self, number: int) -> Row:
        person = self._database.row(f"SELECT {_COLUMNS} FROM people WHERE id = ? AND NOT is_removed", number)
        if not person:
            raise NotFound("There is no such student.")
        return person

    def with_key(self, column: str, key: str) -> Row | None:
        return self._database.row(f"SELECT {_COLUMNS} FROM people WHERE {column} = ? AND NOT is_removed", key)

    def names(self) -> dict[int, str]:
        """Of all who have not been removed."""
        rows = self._database.rows("SELECT id, name FROM people WHERE NOT is_removed")
        return {row["id"]: row["name"] for row in rows}

    def workspace(self, number: int) -> Path:
        return self._folder if number == TEACHER else self._folder / "students" / str(number)

    def is_join_code(self, code: str) -> bool:
        return secrets.compare_digest(_tidy(code).encode(), self._database.setting("join_code").encode())

    def returning(self, code: str, address: str) -> Row | None:
        """The student whose own code that is, or None for the class's code. Any other counts as a guess."""
        with self._database.transaction():
            recent = time.monotonic() - WRONG_CODE_SECONDS
            self._wrong_codes = [each for each in self._wrong_codes if each[0] > recent]
            if sum(guesser == address for _, guesser in self._wrong_codes) >= WRONG_CODES:
                raise TooManyRequests("Too many wrong codes. Wait a minute, then try again.")
            if self.is_join_code(code):
                return None
            if student := self.with_key("code", _tidy(code)):
                return student
            self._wrong_codes.append((time.monotonic(), address))
        raise Forbidden("That code is not right. Check it, and try again.")

    def join(self, name: str) -> Row:
        with self._database.transaction():
            if self._database.setting("is_closed"):
                raise Forbidden("The teacher has closed the class to newcomers.")
            if len(self.names()) > MAX_STUDENTS:
                raise Forbidden(f"The class is full: it has {MAX_STUDENTS} students.")
            self._require_free(
                name, None, " If that is you, give your own code, which the teacher can tell you."
            )
            return self.get(
                self._database.insert("people", name=name, code=_code(_OWN_CODE_LENGTH), **_keys())
            )

    def rename(self, number: int, name: str) -> None:
        with self._database.transaction():
            self._require_free(name, number)
            self._database.update("people", number, name=name)

    def _require_free(self, name: str, own: int | None, advice: str = "") -> None:
        if any(_plain(name) == _plain(taken) for number, taken in self.names().items() if number != own):
            raise Conflict(f"Someone here is already called {name}.{advice}")


def _keys() -> dict[str, str]:
    return {"key": secrets.token_urlsafe(24), "reading_key": secrets.token_urlsafe(24)}


def _code(length: int) -> str:
    return "".join(secrets.choice(_LETTERS) for _ in range(length))


def _tidy(code: str) -> str:
    return "".join(filter(str.isalnum, code.upper()))


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
