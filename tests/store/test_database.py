import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from leadline.store import Store, StoreError, database, default_path
from leadline.store.migrations import MIGRATIONS
from leadline.store.profiles import Profiles
from leadline.store.runs import Runs


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store.db"


def execute(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(statement)


def assert_refused_untouched(path, words):
    before = path.read_bytes()
    with pytest.raises(StoreError, match=words) as caught, Store(path) as store:
        Runs(store).all()
    assert str(path) in str(caught.value)
    assert path.read_bytes() == before


def test_the_environment_names_the_store(monkeypatch, path):
    monkeypatch.setenv("LEADLINE_STORE", str(path))
    assert default_path() == path
    monkeypatch.delenv("LEADLINE_STORE")
    assert default_path().parts[-2:] == ("leadline", "leadline.db")


def test_an_old_store_is_upgraded_with_its_runs(monkeypatch, path):
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", MIGRATIONS[:1])
        with Store(path) as store:
            run = Runs(store).create("m", "cards", "key", b"{}")
    with Store(path) as store:
        assert Runs(store).plan(run) == b"{}"
        assert Profiles(store).all() == []


def test_a_failed_upgrade_changes_nothing(monkeypatch, path):
    Store(path).close()
    monkeypatch.setattr(database, "MIGRATIONS", (*MIGRATIONS, ("CREATE TABLE a (b)", "NOT SQL")))
    assert_refused_untouched(path, "syntax error")


def test_a_newer_store_is_refused(path):
    Store(path).close()
    execute(path, "PRAGMA user_version = 999")
    assert_refused_untouched(path, "newer Leadline")


def test_another_programs_database_is_refused(path):
    execute(path, "CREATE TABLE theirs (a)")
    assert_refused_untouched(path, "another program")


def test_a_file_that_is_no_database_is_refused(path):
    path.write_text("my notes\n" * 100)
    assert_refused_untouched(path, "not a store")


def test_a_damaged_store_is_refused(path):
    Store(path).close()
    whole = path.read_bytes()
    path.write_bytes(whole[:4096] + b"\xff" * (len(whole) - 4096))
    assert_refused_untouched(path, "damaged")


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(StoreError, match="can't be used"):
        Store(tmp_path)


def test_a_locked_store_can_be_read_but_says_why_it_cannot_be_written(path):
    with Store(path) as holder, holder.write(), Store(path, wait=0.01) as store:
        assert Runs(store).all() == []
        with pytest.raises(StoreError, match="locked"):
            Runs(store).create("m", "cards", "key", b"{}")


def test_a_full_store_keeps_what_it_had(path):
    with Store(path) as store:
        Runs(store).create("m", "cards", "key", b"{}")
        store.read("PRAGMA max_page_count = 1")
        with pytest.raises(StoreError, match="disk is full"):
            Runs(store).create("m", "cards", "key", bytes(100_000))
        assert Runs(store).resumable("key") == 1


def test_many_can_create_the_store_at_once(path):
    def add(index):
        with Store(path) as store:
            return Runs(store).create("m", "cards", str(index), b"{}")

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(add, range(8))) == list(range(1, 9))
