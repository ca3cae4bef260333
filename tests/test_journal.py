import asyncio
import random
from pathlib import Path
from types import SimpleNamespace

import pytest
from run_files import rows, snapshot

from misremember.core.errors import RunError
from misremember.journal import chain
from misremember.journal.calls import JournalledModel
from misremember.journal.folder import FORMAT, Listing, Manifest
from misremember.journal.trial_journal import Journal
from misremember.models.base import Reply, Request

JOURNAL = Path("r/journal/T0_r1.jsonl")


def crashed_at(cli, size):
    """A folder as kill -9 leaves it: the manifest of the start, and part of the journal."""
    cli("run", "--out", "whole")
    cli("run", "--out", "r")
    opening = Manifest.load(Path("r"))
    opening.trials["T0_r1"] = Listing(opening.trials["T0_r1"].identity)
    opening.save(Path("r"))
    JOURNAL.write_bytes(JOURNAL.read_bytes()[:size])


@pytest.mark.parametrize("size", [0, 100, 15_000, 30_001, -1, -2])
def test_a_run_resumes_from_any_torn_line(cli, size):
    crashed_at(cli, size)
    kept = JOURNAL.read_bytes().rpartition(b"\n")[0]
    cli("run", "--out", "r")
    assert rows("r") == rows("whole")
    assert JOURNAL.read_bytes().startswith(kept)
    assert len(Journal(JOURNAL).entries) == len(Journal("whole" / JOURNAL.relative_to("r")).entries)


def test_a_damaged_journal_is_named_and_left_alone(cli):
    cli("run", "--out", "r")
    JOURNAL.write_bytes(JOURNAL.read_bytes().replace(b"named Nolan", b"named Nolen", 2))
    before = JOURNAL.read_bytes()
    err = cli("run", "--out", "r", exits=1).err
    assert JOURNAL.read_bytes() == before
    assert "T0_r1.jsonl:1: the hash chain breaks" in err


def test_fuzzed_journals_give_a_true_prefix_or_one_error(cli):
    cli("run", "--out", "r")
    whole, original = JOURNAL.read_bytes(), [entry for _, entry in Journal(JOURNAL).entries]
    dice, refused = random.Random(1), 0
    for _ in range(200):
        place = dice.randrange(len(whole))
        rest = whole[place + dice.randint(0, 40) :] if dice.random() < 0.7 else b""
        JOURNAL.write_bytes(whole[:place] + dice.randbytes(dice.randint(0, 5)) + rest)
        try:
            read = [entry for _, entry in Journal(JOURNAL).entries]
        except RunError:
            refused += 1
        else:
            assert read == original[: len(read)]
    assert 100 < refused < 200


def test_a_newer_format_is_refused_untouched(cli):
    cli("run", "--out", "r")
    path = Path("r/manifest.json")
    path.write_bytes(path.read_bytes().replace(b'"format": %d' % FORMAT, b'"format": 99'))
    before = snapshot("r")
    for command in (["run", "--out", "r"], ["summary", "r"], ["score", "r"]):
        err = cli(*command, exits=2).err
        assert snapshot("r") == before
        assert "format 99 is newer" in err


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-16", "\r\n"), ("utf-8", "\r"), ("utf-8", "\n")]
)
def test_a_torn_journal_that_an_editor_saved_resumes(cli, encoding, end):
    crashed_at(cli, 30_001)
    JOURNAL.write_bytes((JOURNAL.read_text("utf-8") + "\n").replace("\n", end).encode(encoding))
    cli("run", "--out", "r")
    assert rows("r") == rows("whole")
    cli("audit", "r")


def test_a_slow_reply_is_synced_at_once_and_quick_ones_once_a_second(monkeypatch):
    now, synced = [0.0], []
    monkeypatch.setattr(chain, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(chain.os, "fsync", lambda file: synced.append(now[0]))

    class Timed:
        async def complete(self, request):
            now[0] += float(request.user)
            return Reply("Noted.")

    async def play(journal):
        model = JournalledModel(Timed(), journal, "t1", "agent")
        for seconds in (2, 0.25, 0.25, 0.5, 0.25, 3):
            await model.complete(Request((), str(seconds), 10))

    journal = Journal(Path("j.jsonl"))
    asyncio.run(play(journal))
    assert synced == [2, 3, 6.25]
    journal.chain.close()
