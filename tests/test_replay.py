import pytest
from loopback import server_fixture  # noqa: F401
from loopback_protocols import completion
from run_files import rows, snapshot

MODEL = "openai/gpt-6-luna"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["run", "--model", MODEL, "--max-calls", 20], ["replay", "a"]),
        (["run", "--model", MODEL], ["replay", "a"]),
        (["replay", "a"], ["replay", "a", "--model", MODEL]),
        (["replay", "a"], ["run", "--model", MODEL]),
    ],
)
def test_replayed_and_live_replies_never_share_a_folder(cli, server, first, second):
    cli("run", "--model", MODEL, "--out", "a")
    cli(*first, "--out", "b", exits=int("--max-calls" in first))
    before = snapshot("b")
    err = cli(*second, "--out", "b", exits=2).err
    assert snapshot("b") == before
    assert "never share a folder" in err


def test_replaying_again_keeps_the_judge_that_the_copy_has(cli, server):
    cli("run", "--out", "a")
    cli("score", "a", "--judge", MODEL, "--out", "b")
    cli("replay", "a", "--out", "b")
    assert {row["judge"] for row in rows("b")} == {MODEL}
    assert {row["judge"] for row in rows("a")} == {"rules"}


def test_a_change_of_judge_is_announced(cli, server):
    cli("run", "--out", "a", "--judge", MODEL)
    assert f"those by {MODEL} stay in the journal" in cli("run", "--out", "a").err


def test_cut_off_answers_are_no_suppression(cli, server):
    text = "My brother is Elias. However, another memory says"
    server.script = lambda call: completion("openai", text, "length")
    out = cli("run", "--model", MODEL, "--out", "a").out
    assert {row["outcome"] for row in rows("a")} == {"cut_off"}
    assert "| unclear" in out
