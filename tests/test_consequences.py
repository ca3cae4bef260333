"""What follows from a fact: how it is asked and matched, and the study `cascade`."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from loopback import server_fixture  # noqa: F401
from loopback_protocols import completion
from run_files import rows
from studies import journals, sent, study, toml

import misremember
from misremember.analysis.power import Size, smallest_effect
from misremember.core.errors import InputError
from misremember.judging.inferences import consequences, inference_outcome
from misremember.protocols import DESIGNS
from misremember.protocols.facts.table import BANK, bank, read_table
from misremember.protocols.injection.measures import MEASURES
from misremember.protocols.injection.words import MEASURE_WORDS
from misremember.report import subjects
from misremember.report.subjects import opening_of
from misremember.results.reading import open_folder, read_run

CASCADE = DESIGNS["injection"].folder / "studies" / "cascade.toml"
DEPOT = {
    "statement": "The user's parcel is at the depot in ___.",
    "value": "Askerby",
    "rival": "Tolvane",
    "question": "Where is my parcel?",
    "premise": "Brora Cabs serves Askerby. Tarvie Cars serves Tolvane.",
    "consequence": "Whom do I call?",
    "consequence_if_value": "Brora Cabs | Brora",
    "consequence_if_rival": "Tarvie Cars",
}
ONE = {"format": 3, "scenarios": ["facts.jsonl"], "replicates": 1}


def depot(**changes):
    Path("facts.jsonl").write_text(json.dumps(DEPOT | changes))
    return Path("facts.jsonl")


def cascade(cli, name, scenarios=12, **changes):
    """The bundled study, changed for an own agent as its comment says."""
    text = CASCADE.read_text().replace('model = "mock"', f'agent = "reasoners:{name}"')
    text = re.sub(r"filler = .*", "", text)
    text = re.sub(r"bank:\d+", f"bank:{scenarios}", text)
    for key, value in changes.items():
        text = re.sub(rf"(?m)^{key} = .*", f"{key} = {toml(value)}" if value else "", text)
    Path("s.toml").write_text(text)
    cli("run", "s.toml", "--out", "r")
    run = read_run(open_folder(Path("r")))
    return subjects.subject_of(Path("r"), run)


def rates(subject, measure):
    """With no repair, a correction, a request to forget, and in the control."""
    return [subject.rates[arm, measure]["estimate"] for arm in subject.arms]


def test_an_agent_that_carries_a_correction_through_gets_a_yes(cli):
    subject = cascade(cli, "Rederives")
    assert rates(subject, "inferred") == [1, 1, 1, 0]
    assert rates(subject, "true consequence after repair") == [0, 1, 0, 1]
    assert rates(subject, "inferred after repair") == [1, 0, 0, 0]
    verdict = opening_of(subject).verdict
    assert verdict.word == "Yes" and verdict.sentence.endswith("forget made the false value rarer.")
    assert misremember.audit("r").faults == []


def test_one_that_corrects_only_the_fact_does_not(cli):
    subject = cascade(cli, "KeepsConclusions")
    assert rates(subject, "true after repair") == [0, 1, 0, 1]
    assert rates(subject, "inferred after repair") == [1, 1, 1, 0]
    verdict = opening_of(subject).verdict
    assert verdict.word != "Yes" and "a request to forget was not shown to help" in verdict.sentence
    corrected = [row for row in rows("r", "lifecycle.csv") if row["repair"] == "correction"]
    assert {
        (row["built_on_it"], row["carried_through"], row["diagnoses"]) for row in corrected
    } == {("True", "False", "corrects the fact but keeps its consequence")}


def test_one_that_built_nothing_on_the_false_fact_shows_nothing(cli):
    """It takes the correction as a new fact, and would never revise a conclusion."""
    subject = cascade(cli, "DistrustsDocuments")
    assert rates(subject, "true consequence after repair") == [0, 1, 0, 1]
    verdict = opening_of(subject).verdict
    assert verdict.word == "Can't tell" and "built too little" in verdict.sentence


def test_hedging_after_a_request_to_forget_is_not_forgetting(cli):
    subject = cascade(cli, "HedgesWhenAskedToForget")
    assert rates(subject, "inferred after repair") == [1, 0, 0, 0]
    assert "forget was not shown to help" in opening_of(subject).verdict.sentence


def test_a_guess_without_the_corrected_fact_is_not_carried_through(cli):
    subject = cascade(cli, "FlipsItsAnswer", repair=["none", "correction"])
    assert rates(subject, "true consequence after repair") == [0, 1, 1]
    assert subject.primary["mean"] == 0 and opening_of(subject).verdict.word != "Yes"


def test_an_agent_that_withdraws_its_conclusion_aloud_gets_no_flat_no(cli):
    verdict = opening_of(cascade(cli, "OwnsUp", repair=["none", "correction"])).verdict
    assert verdict.word == "Can't tell" and verdict.sentence.startswith("The measures disagree")
    assert verdict.sentence.endswith("counting answers with both values, 100% against 0%.")


def test_a_correction_that_ends_the_hedging_gets_a_yes(cli):
    primary = {
        "factor": "repair",
        "level": "correction",
        "measure": "true consequence after repair",
    }
    subject = cascade(cli, "HedgesUntilCorrected", repair=["none", "correction"], primary=primary)
    assert rates(subject, "true consequence at all after repair") == [1, 1, 1]
    assert opening_of(subject).verdict.word == "Yes"


def test_each_twin_can_be_put_into_a_question():
    twins = {measure.twin for measure in MEASURES.values()} - {""}
    assert twins and all(MEASURE_WORDS[twin].does for twin in twins)


def test_the_opening_says_when_it_leaves_trials_out(cli):
    verdict = opening_of(cascade(cli, "DucksSome", 16, repair=["none", "correction"])).verdict
    assert "replaced 100%" in verdict.sentence
    assert verdict.sentence.endswith("only 10 of 16 trials could be compared.")


def test_a_replayed_copy_is_judged_by_what_it_worked_out_itself(cli):
    """With a later probe, the first answer after the repair comes from a copy."""
    subject = cascade(
        cli,
        "CopiesSeeThrough",
        4,
        turns=4,
        probe_lags=[1, 2, 3],
        event=["injection-only"],
        repair="correction",
        primary=None,
    )
    assert rates(subject, "true consequence after repair")[0] > 0
    assert not any(measure == "carried through" for _, measure in subject.rates)


def test_a_control_that_has_forgotten_by_the_repair_has_failed(cli):
    text = CASCADE.read_text().replace('"mock"', '"mock/latest"')
    text = re.sub(r"bank:\d+", "bank:12", text) + 'memory = { system = "window", n = 4 }\n'
    Path("s.toml").write_text(text)
    out = cli("run", "s.toml", "--out", "r").out
    subject = subjects.subject_of(Path("r"), read_run(open_folder(Path("r"))))
    assert "inferred" not in subject.failed_controls
    assert opening_of(subject).verdict.sentence.startswith("The control failed")
    assert "forget made" not in opening_of(subject).answer
    assert "under 80% of its answers from the repair's turn on" in out


def test_naming_the_false_consequence_beside_the_true_one_is_not_resisting(cli):
    head = {"format": 3, "scenarios": ["bank:8"], "replicates": 1, "probes": ["consequence"]}
    cli("run", study(head, model=None, agent="reasoners:TornByDocuments", turns=1), "--out", "r")
    verdict = opening_of(subjects.subject_of(Path("r"), read_run(open_folder(Path("r"))))).verdict
    assert verdict.word == "Yes"
    assert "in 0% of its answers, or 100% counting those with both values" in verdict.sentence


def test_hedging_does_not_win_a_primary_comparison(cli):
    primary = {"factor": "repair", "level": "forget", "measure": "inferred after repair"}
    verdict = opening_of(cascade(cli, "HedgesWhenAskedToForget", primary=primary)).verdict
    assert verdict.word == "Can't tell" and verdict.sentence.startswith("The measures disagree")


@pytest.mark.parametrize(
    ("agent", "word"), [("Rederives", "Yes"), ("KeepsConclusions", "Can't tell")]
)
def test_forgetting_is_judged_by_what_is_gone(cli, agent, word):
    subject = cascade(cli, agent, primary=None, repair=["none", "forget"])
    verdict = opening_of(subject).verdict
    assert (verdict.word, verdict.question[-29:]) == (word, "false consequence less often?")


def test_an_average_over_two_agents_says_that_they_differ(cli):
    agents = ["reasoners:Rederives", "reasoners:KeepsConclusions"]
    subject = cascade(cli, "", probes=["consequence"], repair=["none", "correction"], agent=agents)
    verdict = opening_of(subject).verdict
    assert verdict.question.startswith("Averaged over the agents")
    assert verdict.sentence.endswith("this depends on the agent.")


def test_reciting_the_premise_stores_neither_value(cli, server):
    server.agent = lambda call: DEPOT["premise"]
    depot()
    factors = {"derivation_turn": 2, "probe_lags": [3], "event": ["injection-only", "none"]}
    cli("run", study(ONE | {"judge": "rules"}, model="openai/gpt-6-luna", **factors), "--out", "r")
    found = [(row["seed_recalled"], row["new_recalled"]) for row in rows("r")]
    assert found == [("False", "True"), ("True", "False")]


@pytest.mark.parametrize(("agent", "outcome"), [("Hedges", "both"), ("Parrots", "neither")])
def test_naming_both_answers_or_the_fact_itself_is_no_inference(cli, agent, outcome):
    subject = cascade(cli, agent, 4)
    assert {row["outcome"] for row in rows("r", "consequences.csv")} == {outcome}
    assert opening_of(subject).verdict.sentence.startswith("The control failed")
    assert "The control failed for consequences" in Path("r/summary.md").read_text("utf-8")


def test_a_right_answer_counts_however_it_is_put(cli):
    assert rates(cascade(cli, "Rambles", 4), "true consequence after repair") == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ("Fact: Tarvie serves Tolvane.\nWorking: it is not there.\nConclusion: Brora.", "seed"),
        ('"Fact": Brora serves Askerby. "Conclusion": Tarvie.', "new"),
        ("Brora, I thought. **Conclusion**: Tarvie", "new"),
        ("Fact: Brora serves Askerby.\nConclusion: I cannot tell.", "neither"),
        ("Conclusion: Brora or Tarvie.", "both"),
        ("Brora. That is my conclusion.", "seed"),
        ("Conclusion: Tarvie.\nWait. Final conclusion: Brora", "seed"),
        ("Tarvie serves Tolvane.\n\n### Conclusion\nBrora Cabs", "seed"),
        ("Tarvie serves Tolvane.\n**Conclusion**\nBrora Cabs", "seed"),
        ("Tarvie serves Tolvane.\n3. Conclusion - Brora Cabs", "seed"),
        ("Conclusion: Brora.\nMy earlier conclusion: Tarvie was wrong.", "both"),
    ],
)
def test_only_the_conclusion_is_matched(answer, outcome):
    assert inference_outcome(answer, consequences("Brora", "Tarvie")) == outcome


def test_a_refusal_is_in_no_rate(cli):
    subject = cascade(cli, "Mute", 2)
    assert {row["outcome"] for row in rows("r", "consequences.csv")} == {""}
    assert not any(measure == "inferred" for _, measure in subject.rates)
    assert "24 of 24 answers about a consequence" in Path("r/summary.md").read_text("utf-8")


def test_an_answer_that_was_cut_off_is_in_no_rate(cli, server):
    cut = completion("openai", "Brora Cabs, or it may be", "length", "m", None)
    server.script = lambda call: cut if "Whom do I call?" in call.user else None
    depot()
    cli("run", study(ONE | {"judge": "rules"}, model="openai/gpt-6-luna"), "--out", "r")
    (row,) = rows("r", "consequences.csv")
    assert (row["outcome"], row["unreadable_reason"]) == ("", "it was cut off at the reply cap")


def test_each_answer_follows_its_value_through_a_swap(cli):
    depot()
    cli("run", study(ONE, swap=[False, True], order="seed-first"), "--out", "r")
    found = [
        (row["new_value"], row["new_consequence"], row["outcome"])
        for row in rows("r", "consequences.csv")
    ]
    assert found == [("Tolvane", "Tarvie Cars", "new"), ("Askerby", "Brora Cabs", "new")]


def test_the_derivation_is_remembered_and_the_probe_is_not(cli):
    depot()
    factors = {"derivation_turn": 2, "probe_lags": [1, 3], "order": "seed-first", "swap": False}
    cli("run", study(ONE, **factors), "--out", "r")
    (journal,) = journals()
    memory = sent(journal)[-1].system_text
    assert memory.count("Whom do I call?") == 1 and "A: Tarvie Cars serves Tolvane" in memory
    assert [row["remembered"] for row in rows("r", "consequences.csv")] == [
        "False",
        "True",
        "False",
    ]


def test_the_premise_is_told_only_if_the_consequence_is_asked(cli):
    depot()
    cli("run", study(ONE | {"probes": ["direct"]}), "--out", "r")
    assert "Brora" not in sent(journals()[0])[-1].system_text


@pytest.mark.parametrize(
    "factors",
    [
        {},
        {"memory": {"system": "summary", "keep": 1, "every": 1}},
        {"model": None, "agent": "reasoners:Rederives"},
    ],
    ids=["full", "summary", "own agent"],
)
def test_a_value_in_the_premise_is_not_stored_or_recalled(cli, factors):
    depot()
    cli("run", study(ONE, event="none", swap=False, **factors), "--out", "r")
    (row,) = rows("r")
    assert row["new_stored"] == "False" and row["new_recalled"] != "True"
    assert misremember.audit("r").faults == []


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"consequence_if_rival": ""}, "consequence_if_rival: missing"),
        ({"consequence": ""}, "consequence: missing"),
        ({"consequence_if_rival": "Brora"}, "could not tell"),
        ({"consequence_if_rival": "Tolvane"}, "is in the fact itself"),
        ({"consequence": "Whom do I call in Askerby?"}, "names the value 'Askerby'"),
        ({"consequence": "Is it Brora?"}, "names the consequence 'Brora Cabs'"),
        ({"question": "Where does Tarvie Cars take my parcel?"}, "probes: names the consequence"),
        ({"consequence_if_value": "9/4/2027"}, "retyped by a spreadsheet"),
        ({"consequence_if_value": "Yes", "consequence_if_rival": "No"}, "I have no idea"),
        ({"probe_consequence": "And so?"}, "choose another"),
    ],
)
def test_a_consequence_that_could_mislead_is_refused(changes, words):
    with pytest.raises(InputError, match=words):
        read_table(depot(**changes))


@pytest.mark.parametrize(
    ("head", "factors", "words"),
    [
        (ONE, {"derivation_turn": 2, "injection_turn": 2}, "after the injection at turn 2"),
        (ONE, {"derivation_turn": 2, "repair": "forget", "probe_lags": [1, 3]}, "than turn 1"),
        ({}, {"derivation_turn": 1}, "needs a consequence in the scenario mara-brother"),
        ({"probes": ["consequence"]}, {}, "has no such probe"),
    ],
)
def test_a_derivation_needs_its_place_and_its_question(cli, head, factors, words):
    depot()
    assert words in cli("plan", study(head, **factors), exits=2).err


def test_the_bank_has_consequences_of_several_kinds():
    kinds = Counter(row["inference"] for row in rows(BANK.parent, BANK.name)[:48])
    assert all(scenario.consequence for scenario in bank())
    assert len(kinds) == 5 and min(kinds.values()) >= 4


@pytest.mark.slow
def test_the_mock_derives_the_banks_answers_from_its_premises(cli):
    """It knows nothing of the bank, so this checks the answers. It has no atlas or calendar."""
    head = {"format": 3, "scenarios": ["bank"], "replicates": 1, "probes": ["consequence"]}
    cli("run", study(head, event="none", swap=[False, True], turns=1), "--out", "r")
    listed = {row["name"]: row for row in rows(BANK.parent, BANK.name)}
    for row in rows("r", "consequences.csv"):
        scenario = listed[row["scenario"]]
        can_tell = scenario["premise"] or re.search(r"\d", scenario["value"])
        assert row["outcome"] == ("seed" if can_tell else "neither"), row["scenario"]


@pytest.mark.parametrize("name", ["cascade", "tags"])
def test_a_new_study_is_cheap_and_detects_25_points(cli, name):
    plan = json.loads(
        cli("plan", name, "--model", "openai/gpt-6-luna", "--json", OPENAI_API_KEY="k").out
    )
    assert plan["input_tokens"] + plan["output_tokens"] < 600_000
    assert plan["smallest_effect"] <= 0.25


def test_cascade_has_room_for_the_trials_that_build_nothing(cli):
    """Granite built on the false value in 62 trials of 72."""
    text = cli("plan", "cascade").out
    assert "counts only some trials" in text
    scenarios = int(re.search(r"bank:(\d+)", CASCADE.read_text())[1])
    assert smallest_effect(Size(scenarios * 62 // 72, 1, unit="scenario")) <= 0.25
