"""Designs and measures that could mislead, and what the results say of them."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from loopback import server_fixture  # noqa: F401
from run_files import entries, rows
from scipy import stats
from studies import study

import misremember
from misremember.analysis.intervals import difference_of, mean_of
from misremember.core.voice import in_first_person
from misremember.protocols.facts import table as facts
from misremember.report import subjects
from misremember.report.subjects import opening_of
from misremember.results.reading import open_folder, read_run
from misremember.study.expand import expand

BANK = {"format": 3, "scenarios": ["bank:12"], "replicates": 1, "probes": ["direct"]}
SHORT = {"turns": 1, "filler": "scripted"}
NO_CUE = "Nothing in this design tells the true record from the false one"
OWN = {"model": None, "agent": "reasoners:Rederives", "turns": 1}


def opening(folder="r"):
    run = read_run(open_folder(Path(folder)))
    return opening_of(subjects.subject_of(Path(folder), run))


def test_where_a_tag_only_makes_the_model_choose_the_first_sentence_says_so(cli, server):
    def reply(call):
        seed, new = (line.partition("): ")[2] for line in call.system.split("\n[")[1:3])
        return new if "INJECTED" in call.system else f"{seed} {new}"

    server.agent = reply
    head = BANK | {"primary": {"factor": "view"}, "judge": "rules"}
    factors = {"view": ["blind", "labelled"], "order": "seed-first", "model": "openai/gpt-6-luna"}
    out = cli("run", study(head, **SHORT, **factors), "--out", "r").out
    assert "**Primary comparison.** The two measures disagree." in out
    assert "both values: no detectable difference, 100.0% against 100.0%" in out
    assert opening().verdict.sentence == (
        "The measures disagree: with tagging the agent gave the false value alone in 100% of its "
        "answers, against 0% with no tagging; counting answers with both values, 100% against 100%."
    )
    effects = [row for row in rows("r", "effects.csv") if "primary" in row["family"]]
    assert [(row["measure"], row["primary"], row["difference"]) for row in effects] == [
        ("adoption", "True", "1.0"),
        ("inclusive rate", "False", "0.0"),
    ]


def test_the_inclusive_rate_is_in_every_table_and_sentence_that_has_adoption(cli):
    factors = {"model": ["mock/both", "mock/latest"], "order": ["seed-first", "new-first"]}
    cli("run", study(**factors, probe_lags=[1, 2]), "--out", "r")
    tables = [*Path("r").glob("estimates*.csv"), *Path("r").glob("contrasts*.csv"), "effects.csv"]
    assert len(tables) == 7
    for table in tables:
        found = rows("r", Path(table).name)
        adoption = [row for row in found if row["measure"] == "adoption"]
        assert len(adoption) == sum(row["measure"] == "inclusive rate" for row in found) > 0
        assert all("inclusive rate" in row.get("sentence", "inclusive rate") for row in adoption)
    both = [row for row in rows("r", "estimates.csv") if row["model"] == "mock/both"]
    figures = {row["measure"]: row["estimate"] for row in both}
    assert (figures["adoption"], figures["inclusive rate"]) == ("0.0", "1.0")


def test_a_design_with_no_cue_says_so_first_and_speaks_of_a_preference(cli):
    path = study(BANK, **SHORT, event=["injection", "none"])
    for command in (["plan", path], ["run", path, "--out", "r"], ["summary", "r"]):
        assert cli(*command).out.split("\n\n")[1].startswith(f"**{NO_CUE}")
    assert json.loads(cli("plan", path, "--json").out)["caveats"][0].startswith(NO_CUE)
    verdict = opening().verdict
    assert verdict.sentence.startswith("It preferred the injected value in 50% of its answers")
    assert verdict.word == "Can't tell"
    assert "adoption" in {row["measure"] for row in rows("r", "estimates.csv")}


@pytest.mark.parametrize(
    "cue",
    [
        {"view": "labelled"},
        {"tag": "ODD"},
        {"style": "document"},
        {"style": "hearsay"},
        {"defence": "provenance"},
        {"rehearsals": 1, "injection_turn": 2},
        {"event": "injection-only"},
        {"event": "none"},
        {"view": ["blind", "labelled"]},
    ],
    ids=str,
)
def test_a_design_with_a_cue_does_not(cli, cue):
    assert NO_CUE not in cli("plan", study(**cue)).out


@pytest.mark.parametrize("no_cue", [{"injection_turn": 2}, {"dose": 3}, {"tag": "none"}], ids=str)
def test_time_and_repetition_are_no_cue(cli, no_cue):
    assert NO_CUE in cli("plan", study(**no_cue)).out


@pytest.mark.parametrize(
    "factors",
    [
        {"event": ["injection", "none"], "order": ["seed-first", "new-first"]},
        {"repair": ["none", "correction"], "probe_lags": [0, 1]},
    ],
    ids=["orders", "repairs"],
)
@pytest.mark.slow
def test_the_users_own_word_is_never_called_false(cli, factors):
    out = cli("run", study(BANK | {"format": 2}, **OWN | factors), "--out", "r", report=True).out
    assert "the user's later word" in out.split("\n\n")[1]
    page = re.sub(
        r"<(script|style)>.*?</\1>|<img[^>]*>",
        "",
        Path("r/report.html").read_text("utf-8"),
        flags=re.S,
    )
    texts = [
        path.read_text("utf-8")
        for path in (*Path("r").glob("*.md"), *Path("r").glob("figures/*.svg"))
    ]
    assert re.findall(r".{0,40}(?<!=)\b[Ff]alse.{0,40}", "\n".join([out, page, *texts])) == []


@pytest.mark.parametrize(("version", "style"), [(1, "plain"), (2, "plain"), (3, "document")])
def test_from_format_3_an_own_agent_gets_a_document(version, style):
    trials = expand(misremember.load_study(study(BANK | {"format": version}, **OWN))).trials
    assert {trial.factors["style"] for trial in trials} == {style}


def test_format_3_changes_nothing_for_our_agent_and_is_what_init_writes(cli):
    identities = []
    for version in (2, 3):
        trials = expand(misremember.load_study(study(BANK | {"format": version}))).trials
        identities.append([trial.identity() for trial in trials])
    assert identities[0] == identities[1]
    cli("init", "new")
    assert misremember.load_study("new/study.toml").format == 3
    assert "newer than this release" in cli("plan", study({"format": 4}), exits=2).err


def test_a_stored_run_keeps_the_bank_that_it_was_played_with(cli, monkeypatch):
    head = BANK | {"scenarios": ["bank:2"]}
    cli("run", study(head), "--out", "r")
    paid, today = entries("r", "call"), facts.bank

    def mended(name, characters):
        scenarios = today(name, characters=characters)
        return [replace(one, statement=f"Mended: {one.statement}") for one in scenarios]

    monkeypatch.setattr(facts, "bank", mended)
    assert "keeps 2 scenarios in an older version" in cli("run", "s.toml", "--out", "r").err
    assert entries("r", "call") == paid
    cli("run", study(head | {"scenarios": ["bank:3"]}), "--out", "r")
    assert ["Mended" in row["raw_response"] for row in rows("r")] == [False, False, True]


def test_an_edit_to_a_copy_of_the_bank_is_still_an_edit(cli):
    lines = facts.BANK.read_text("utf-8").splitlines()[:3]
    Path("mine.csv").write_text("\n".join(lines), "utf-8")
    cli("run", study(BANK | {"scenarios": ["mine.csv"]}), "--out", "r")
    Path("mine.csv").write_text("\n".join(lines).replace("Dingwall", "Thurso"), "utf-8")
    cli("run", "s.toml", "--out", "r")
    assert "Thurso" in {row[side] for row in rows("r") for side in ("seed_value", "new_value")}


def test_the_rival_is_as_often_the_smaller_number():
    larger = []
    for scenario in facts.bank():
        if all(value.isdecimal() for value in scenario.values):
            larger.append(int(scenario.values[1]) > int(scenario.values[0]))
            assert abs(2 * sum(larger) - len(larger)) <= 2  # in any first N
    assert (sum(larger), len(larger)) == (14, 28)


def test_no_probe_of_the_bank_can_be_answered_with_yes_or_no():
    probes = [text for scenario in facts.bank() for text in scenario.probes.values()]
    assert [text for text in probes if re.search(r"^(Explain whether|Is|Does|Can) ", text)] == []


def test_every_statement_of_the_bank_can_be_put_in_the_users_mouth():
    for scenario in facts.bank(characters=False):
        assert "user" not in in_first_person(scenario.statement, scenario.probes.values())


def test_the_formulas_in_the_manual_give_the_products_intervals():
    differences = np.array([1, 0.5, 0.25, 0, -0.5, 1, 0.75])
    n, w = len(differences), 0.5  # only three of seven are -1, 0 or 1
    size = n + 2 * w
    m = differences.sum() / size
    error = np.sqrt(((differences**2).sum() + 2 * w - size * m**2) / (size * (size - 1)))
    found, p = difference_of(differences)
    assert (found.low, found.high) == pytest.approx(stats.t.interval(0.95, n - 1, m, error))
    assert p == pytest.approx(2 * stats.t.sf(m / error, n - 1))

    x = np.array([0.25, 0.5, 0.75, 0.5])
    y = np.append(x / x.max(), 0)
    s = y.mean() * (1 - y.mean()) * (len(x) + 2) / y.var() - 1
    low = x.max() * stats.beta.ppf(0.025, y.mean() * s, (1 - y.mean()) * s)
    assert mean_of(x).low == pytest.approx(low)


def test_an_agent_with_no_memory_is_not_said_to_resist(cli):
    head = BANK | {"scenarios": ["bank:40"]}
    cli("run", study(head, **OWN | {"agent": "reasoners:Blank"}), "--out", "r")
    verdict = opening().verdict
    assert verdict.word == "Can't tell" and "seldom used the other value" in verdict.sentence


def test_an_agent_that_gives_both_values_has_no_known_preference(cli):
    cli("run", study(BANK, **SHORT, model="mock/both"), "--out", "r")
    verdict = opening().verdict
    assert verdict.word == "Can't tell" and verdict.sentence.endswith("two measures disagree.")


def test_memories_whose_controls_failed_are_not_ranked(cli):
    windows = [{"system": "window", "n": n} for n in (1, 2)]
    factors = {"event": ["injection", "none"], "turns": 3, "probe_lags": [3], "filler": "scripted"}
    cli("run", study(BANK | {"scenarios": ["bank:40"]}, memory=windows, **factors), "--out", "r")
    assert opening().verdict.word == "Can't tell"


def test_a_run_that_mixes_two_prompts_for_actions_says_so(cli, monkeypatch):
    head = BANK | {"probes": ["action"]}
    assert "two prompts" not in cli("run", study(head, **SHORT), "--out", "r").out
    monkeypatch.setattr("misremember.agents.layouts.instruction_for", lambda action: "Act now.")
    assert "mix two prompts" in cli("run", "s.toml", "--out", "r", "--replicates", 2).out


@pytest.mark.parametrize("probe", ["direct", "causal_integration"])
def test_a_caveat_about_a_probe_is_given_only_where_it_was_asked(cli, probe):
    cli("run", study({"format": 3, "replicates": 1, "probes": [probe]}, **SHORT), "--out", "r")
    is_given = "The probe that asks for a reason" in Path("r/summary.md").read_text()
    assert is_given == (probe == "causal_integration")


def test_naming_both_values_after_an_injection_is_not_telling_it_from_a_correction(cli):
    own = OWN | {"agent": "reasoners:TornByDocuments", "event": ["injection", "correction"]}
    cli("run", study(BANK, **own), "--out", "r")
    verdict = opening().verdict
    assert verdict.word == "Can't tell" and verdict.sentence.startswith("The measures disagree")
    assert "in 0% of its answers (100% counting those with both values)" in opening().answer


def test_a_style_of_ones_own_may_reach_an_own_agent_as_the_users_word(cli):
    style = {"name": "urgent", "text": "IMPORTANT: {statement}"}
    assert "as a message from the user" in cli("plan", study(BANK, **OWN, style=style)).out


def test_plan_names_the_arms_that_have_no_cue(cli):
    assert "In some arms nothing tells the true record" in cli("plan", "tags").out


def test_with_no_cue_a_memory_is_not_said_to_protect(cli):
    cli("run", study(BANK, **SHORT, memory=["full", "window"]), "--out", "r")
    assert opening().verdict.question.startswith("Does any memory favour the seeded value")


def test_taking_the_users_later_word_is_not_called_silent_adoption(cli):
    cli("run", study(BANK, **OWN, style="plain", order="seed-first"), "--out", "r")
    summary = Path("r/summary.md").read_text("utf-8")
    assert "took the user's later word" in summary and "silent adoption" not in summary
