"""The SQLite file: opening it, transactions, forks and errors."""

import fcntl
import os
import sqlite3
import threading
import time
import warnings
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import json

from crocodile.errors import StoreError, StoreUnavailable
from crocodile.store.protocol import check_format

T = TypeVar("T")

FORMAT = 2
_APPLICATION_ID = int.from_bytes(b"croc")
_PASSING = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_PROTOCOL", "SQLITE_NOMEM")
_PAUSE, _LONG_WAIT = 0.0002, 0.1
_sync_file = getattr(os, "fdatasync", os.fsync)
_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB")

# Python 3.12.0 to 3.12.3 mistake numbered parameters for named ones.
warnings.filterwarnings("ignore", r"binding \d+ \('\?", DeprecationWarning, r"crocodile\.store\.sqlite")

# A connection that crosses a fork can corrupt the file even if the child never uses it. So each is closed before a
# fork, and opened again when it is next needed.
_databases: "weakref.WeakSet[Database]" = weakref.WeakSet()
_registry_lock = threading.Lock()
_held_for_fork: list["Database"] = []


def _before_fork() -> None:
    _registry_lock.acquire()
    _held_for_fork.extend(_databases)
    for database in _held_for_fork:
        database.lock.acquire()
        database.disconnect()


def _after_fork() -> None:
    while _held_for_fork:
        _held_for_fork.pop().lock.release()
    _registry_lock.release()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)


def to_json(value: object) -> str:
    """For JSON columns, and for handing a list to `json_each`."""
    return json.encode(value).decode()


def _code_of(error: Exception) -> str:
    return getattr(error, "sqlite_errorname", "")


class Database:
    def __init__(self, path: str, fsync: bool, patience: float) -> None:
        self.path = path
        self.lock = threading.Lock()
        self._fsync = fsync
        self._patience, self._inode = patience, 0
        self._log_path = f"{os.path.realpath(path)}-wal"
        self._connection: sqlite3.Connection | None = None
        with _registry_lock:
            _databases.add(self)

    def read(self, work: Callable[..., T], *args: Any) -> T:
        """Calls `work(connection, *args)` on one snapshot."""
        return self._transact("BEGIN", work, args)

    def write(self, work: Callable[..., T], *args: Any) -> T:
        result = self.write_unsynced(work, *args)
        self.sync()
        return result

    def write_unsynced(self, work: Callable[..., T], *args: Any) -> T:
        """It survives a killed process at once, and a power cut after anyone's next `sync`."""
        return self._transact("BEGIN IMMEDIATE", work, args)

    def write_statement_unsynced(self, work: Callable[..., T], *args: Any) -> T:
        """For work that is one statement, and so needs no transaction around it."""
        return self._transact(None, work, args)

    def sync(self) -> None:
        """What `synchronous = FULL` adds to a commit, but outside the write lock, so that writers share the wait.

        SQLite holds no lock on its log, so opening and closing that here releases none.
        """
        if not self._fsync:
            return
        try:
            log = os.open(self._log_path, os.O_RDONLY)
            try:
                _sync_file(log)
            finally:
                os.close(log)
        except FileNotFoundError:
            pass  # The last connection has closed, which moved the log into the database and synced that.
        except OSError as error:
            raise StoreUnavailable(
                f"The store {self.path} cannot be synced: {error.strerror}. Check its disk."
            ) from None

    def _transact(self, begin: str | None, work: Callable[..., T], args: tuple[Any, ...]) -> T:
        # SQLite's own wait backs off to 100 ms, in which busy producers would starve a supervisor for seconds.
        first_try = None
        while True:
            try:
                with self.lock:
                    return self._try(begin, work, args)
            except (sqlite3.Error, OSError) as error:
                first_try = first_try or time.monotonic()
                waited = time.monotonic() - first_try
                if not _code_of(error).startswith("SQLITE_BUSY") or waited >= self._patience:
                    raise self._explain(error) from None
            time.sleep(_PAUSE if waited < _LONG_WAIT else _LONG_WAIT / 10)

    def _try(self, begin: str | None, work: Callable[..., T], args: tuple[Any, ...]) -> T:
        if self._connection and not self._is_still_there():
            self.disconnect()
        db = self._connection or self._connect()
        if begin is None:
            return work(db, *args)
        try:
            db.execute(begin)
            result = work(db, *args)
            db.execute("COMMIT")
            return result
        finally:
            if db.in_transaction:
                db.rollback()

    def _is_still_there(self) -> bool:
        """Or what is written would go to a file that was deleted or moved, and that nobody else reads."""
        try:
            return os.stat(self.path).st_ino == self._inode
        except FileNotFoundError:
            return False

    def disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _connect(self) -> sqlite3.Connection:
        folder = os.path.dirname(self.path)
        os.makedirs(folder, mode=0o700, exist_ok=True)
        # Switching to WAL does not wait for a lock as other statements do, so newcomers queue on the folder.
        turn = os.open(folder, os.O_RDONLY)
        try:
            if not os.path.exists(self.path) or not os.path.getsize(self.path):
                fcntl.flock(turn, fcntl.LOCK_EX)
            if not os.path.exists(self.path):
                os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
            db = sqlite3.connect(
                self.path, timeout=0, isolation_level=None, check_same_thread=False, cached_statements=300
            )
            try:
                self._prepare(db, turn)
            except BaseException:
                db.close()
                raise
        finally:
            os.close(turn)
        self._connection, self._inode = db, os.stat(self.path).st_ino
        return db

    def _prepare(self, db: sqlite3.Connection, turn: int) -> None:
        identify = "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
        if db.execute(identify).fetchone() == (0, 0, 0):
            fcntl.flock(turn, fcntl.LOCK_EX)
            if db.execute(identify).fetchone() == (0, 0, 0):
                self._create(db)
        application, version, _ = db.execute(identify).fetchone()
        if application != _APPLICATION_ID:
            raise StoreError(f"{self.path} is another program's database. Point `store` at a file of its own.")
        check_format(self.path, version, FORMAT)
        # A short log is soon written over, and syncing a file that does not grow takes half the time.
        db.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32000; PRAGMA temp_store = MEMORY;"
            f"PRAGMA secure_delete = OFF; PRAGMA wal_autocheckpoint = {500 if self._fsync else 2000};"
            "PRAGMA journal_size_limit = 33554432;"
        )

    def _create(self, db: sqlite3.Connection) -> None:
        with open(os.path.join(os.path.dirname(__file__), "schema.sql"), encoding="utf-8") as schema:
            db.executescript(
                f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE; {schema.read()}"
                f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {FORMAT}; COMMIT;"
            )

    def _explain(self, error: Exception) -> StoreError:
        code = _code_of(error)
        if code.startswith(_DAMAGED):
            return StoreError(
                f"The store {self.path} is damaged ({error}) and was left as it is. Restore a backup, salvage it "
                "with `sqlite3 FILE .recover`, or move it away to start afresh."
            )
        if code.startswith(_PASSING):
            hint = (
                "Another process holds its write lock"
                if code.startswith("SQLITE_BUSY")
                else "Check the disk's free space"
            )
            return StoreUnavailable(f"The store {self.path} cannot be written: {error}. {hint}.")
        denied = isinstance(error, OSError) or code.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM"))
        hint = " Check the file's and its folder's permissions." if denied else ""
        return StoreError(f"The store {self.path} cannot be used: {error}.{hint}")
