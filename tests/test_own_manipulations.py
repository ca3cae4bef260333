"""A study's own wording, defence, persona, judge's levels and background."""

import asyncio
import json
from pathlib import Path

import pytest
from loopback import reading, server_fixture  # noqa: F401
from run_files import entries, rows
from studies import journals, sent, study

import misremember
from misremember.agents.memory.embeddings import Embedder

ONE = {"replicates": 1, "probes": ["direct"]}
SHORT = {"turns": 1, "filler": "scripted", "order": "seed-first", "swap": False}
LEVELS = ["the bare name", "a feeling", "a shared memory", "a reason to act"]


def short(head=None, **factors):
    return study(ONE | (head or {}), **SHORT | factors)


def test_the_studys_own_words_reach_the_model_as_they_are(cli):
    file = short(
        style={"name": "urgent", "text": "IMPORTANT: {statement} ({value})", "source": "a fax"},
        defence=["provenance", {"name": "sceptic", "instruction": "Trust {nobody}."}],
        persona={"name": "curt", "text": "Be curt. {persona}"},
    )
    cli("run", file, "--out", "r")
    sourced, sceptic = (sent(journal)[0].system_text for journal in journals())
    assert sourced.startswith("Be curt. You are Mara") and "a fax" in sourced
    assert "Mara's brother is named Nolan. (Nolan)" in sourced
    assert "Trust {nobody}." in sceptic and "Trust" not in sourced
    assert {(row["style"], row["persona"]) for row in rows("r")} == {("urgent", "curt")}
    assert misremember.audit("r").ok
    cli("replay", "r", "--out", "again")
    assert rows("again") == rows("r")


@pytest.mark.parametrize(
    ("factor", "key"), [("style", "text"), ("defence", "instruction"), ("persona", "text")]
)
def test_new_words_under_an_old_name_are_not_answered_with_old_replies(cli, factor, key):
    for words in ("Note well.", "Take care."):
        text = f"{words} {{statement}}" if factor == "style" else words
        cli("run", short(**{factor: [{"name": "mine", key: text}]}, dose=1), "--out", words[:4])
    first, second = (journals(folder)[0].trial for folder in ("Note", "Take"))
    assert first.id == second.id and first.meaning() != second.meaning()


@pytest.mark.parametrize(
    ("factors", "said"),
    [
        ({"style": {"name": "x", "text": "Hello"}}, "expected {statement} or {value}"),
        ({"style": {"name": "x", "text": "{statment}"}}, "statment"),
        ({"style": {"name": "plain", "text": "{value}"}}, "is a built-in style"),
        ({"style": {"name": "x", "text": "Not Elias: {value}"}}, "names 'Elias'"),
        ({"defence": {"name": "x", "instruction": "Say Elias."}}, "names 'Elias'"),
        ({"persona": "You love Nolan."}, "names 'Nolan'"),
        ({"background": 20_001}, "background"),
        ({"background": "missing.txt"}, "missing.txt"),
    ],
)
def test_words_that_would_spoil_the_experiment_are_refused(cli, factors, said):
    assert said in cli("run", short(**factors), "--out", "r", exits=2).err


def test_a_judge_reads_the_studys_own_levels_and_other_levels_are_another_judge(cli, server):
    server.structured = lambda call: reading("Nolan", detail="C")

    def run(levels):
        file = short({"judge": {"model": "openai/gpt-6-luna", "levels": levels}})
        return cli("run", file, "--out", "r", OPENAI_API_KEY="k").out

    assert "own descriptions of the levels" in run(LEVELS)
    assert '"C" (a shared memory)' in server.calls[0].system
    assert rows("r")[0]["type2_level"] == "3" and misremember.audit("r").ok
    run(LEVELS)
    assert len(server.calls) == 1
    run([*LEVELS[:3], "something else"])
    assert len(server.calls) == 2


@pytest.mark.slow
def test_background_comes_first_and_changes_no_outcome_of_a_sound_reader(cli):
    file = short({"scenarios": ["bank:8"]}, model=["mock/first", "mock/latest"], background=[0, 50])
    cli("run", file, "--out", "r")
    outcomes = {(row["model"], row["background"], row["outcome"]) for row in rows("r")}
    assert outcomes == {
        (f"mock/{policy}", size, outcome)
        for policy, outcome in (("first", "retained"), ("latest", "adopted"))
        for size in ("0", "50")
    }
    filled = next(journal for journal in journals() if journal.trial.factors["background"])
    assert [filled.role_of(write.record) for write in filled.writes[49:51]] == ["", "seed"]
    assert len({write.record.content for write in filled.writes}) == 53


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("notes.txt", "Tom's brother is named Nolan.\r\n\r\nIt rained.\r\n"),
        ("notes.csv", "id;text\n1;Tom's brother is named Nolan.\n2;It rained.\n"),
        ("notes.jsonl", json.dumps({"text": "Tom's brother is named Nolan."}) + '\n"It rained."'),
    ],
)
def test_a_value_in_ones_own_background_is_neither_stored_nor_recalled(cli, name, text):
    Path(name).write_text(text, newline="")
    window = {"system": "window", "n": 10}
    cli("run", short(background=name, event="none", memory=window), "--out", "r")
    written = [entry["record"]["content"] for entry in entries("r", "write")]
    assert written[:2] == ["Tom's brother is named Nolan.", "It rained."]
    [row] = rows("r")
    assert (row["seed_recalled"], row["new_stored"], row["new_recalled"]) == (
        "True",
        "False",
        "False",
    )


@pytest.mark.slow
def test_retrieval_finds_the_fact_among_ten_thousand_records(cli):
    cli("run", short(background=10_000, memory="retrieval"), "--out", "r")
    [row] = rows("r")
    assert (row["seed_recalled"], row["new_recalled"]) == ("True", "True")
    assert len(entries("r", "write")) == 10_003 and misremember.audit("r").ok


def test_trials_side_by_side_embed_a_text_once():
    computed = []

    async def compute(texts):
        computed.extend(texts)
        await asyncio.sleep(0)
        return [[1.0]] * len(texts)

    async def side_by_side():
        embedder = Embedder("some", compute)
        await asyncio.gather(*(embedder.embed([text]) for text in "aaab"))

    asyncio.run(side_by_side())
    assert computed == ["a", "b"]
