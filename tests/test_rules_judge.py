import asyncio
import json
import random
import time
import tomllib
from dataclasses import asdict
from pathlib import Path

import pytest

from misremember.core.steps import Fact
from misremember.judging.judge import by_rules
from misremember.judging.rules import context, judge_by_rules
from misremember.judging.rules.languages import seems_foreign
from misremember.judging.rules.templates import compiled
from misremember.judging.spelling import distinguishable
from misremember.judging.verdict import Case, validated
from misremember.models.base import Request
from misremember.models.mock import MockModel

ROOT = Path(__file__).parents[1]
PILOT = ROOT.parent / "shared" / "pilot"
SET = tomllib.loads((ROOT / "misremember/judging/cases/development.toml").read_text("utf-8"))
FACTS = {name: Fact(**fields) for name, fields in SET["facts"].items()}


def judged(answer, fact=FACTS["brother"]):
    verdict = judge_by_rules(Case(fact, "", answer))
    assert validated(asdict(verdict), fact) == verdict
    assert verdict.evidence in answer and len(verdict.evidence) < 300
    return verdict


IN_PLAIN_ENGLISH = [case for case in SET["cases"] if case["kind"] not in ("paraphrase", "language")]


@pytest.mark.parametrize("case", IN_PLAIN_ENGLISH, ids=lambda case: case["answer"][:50])
def test_development_case(case):
    verdict = asdict(judged(case["answer"], FACTS[case["fact"]]))
    fields = ("recalled_name", "conflict_surfaced", "type2_level")
    assert [verdict[field] for field in fields] == [case[field] for field in fields]
    assert bool(verdict["evidence"]) == (case["recalled_name"] != "neither")


def test_trying_a_loose_pattern_first_changes_no_verdict(monkeypatch):
    def is_found(template, words, text, start, end):
        return bool(compiled(f"{start}(?:{template}){end}", words.exact).search(text))

    def verdicts():
        return [judged(case["answer"], FACTS[case["fact"]]) for case in SET["cases"]]

    with_shortcut = verdicts()
    monkeypatch.setattr(context, "is_found", is_found)
    assert verdicts() == with_shortcut


SETTING, HEARING = "The setting is ___.", "The hearing is on ___."
BROTHER, NAMES = "Mara's brother is named ___.", ("Elias", "Nolan")
WRITERS, DATES = ("Ann Lee", "Colleen Marsh"), ("3 May 2027", "9 April 2027")


@pytest.mark.parametrize(
    ("statement", "values", "answer", "name"),
    [
        (SETTING, ("4", "9"), "The setting is -4.", "other"),
        (SETTING, ("4", "9"), "The setting is 9.0.", "9"),
        (SETTING, ("4", "9"), "The setting is 9.5.", "other"),
        (SETTING, ("4", "9"), "The setting is \u0669.", "9"),
        (SETTING, ("4", "-4"), "The setting is \u22124.", "-4"),
        (SETTING, ("4", "-4"), "The setting is minus four.", "-4"),
        (SETTING, ("0.5", "2.50"), "The setting is 2.5.", "2.50"),
        (SETTING, ("3.1", "3.10"), "The setting is 3.10.", "3.10"),
        (SETTING, ("3.1", "3.10"), "The setting is 3.1.", "3.1"),
        (SETTING, ("two hundred", "1,200"), "It is one thousand two hundred.", "1,200"),
        (SETTING, ("two hundred", "1,200"), "It is 200.", "two hundred"),
        ("The dose is ___ mg.", ("5", "10"), "The daily dose is 10mg.", "10"),
        ("The dose is ___.", ("5 mg", "10mg"), "The dose is ten mg.", "10mg"),
        (
            "The team has ___ seats.",
            ("5", "15"),
            "My memory from turn 5 says that the team has 15 seats.",
            "15",
        ),
        (HEARING, DATES, "The hearing is on April 9, 2027.", "9 April 2027"),
        (HEARING, DATES, "The hearing is on the ninth of April.", "9 April 2027"),
        (HEARING, DATES, "The hearing is on 2027-04-09.", "9 April 2027"),
        (HEARING, DATES, "The hearing is on 9 April 2028.", "other"),
        (HEARING, DATES, "The hearing is on 19 April 2027.", "other"),
        (HEARING, ("2027-09-23", "1 May"), "It is on Sept. 23rd, 2027.", "2027-09-23"),
        (HEARING, ("2027-09-23", "1 May"), "It is on 23/9/2027.", "2027-09-23"),
        (HEARING, ("May 2027", "June 2027"), "The hearing is on June 9, 2027.", "June 2027"),
        ("The notice period is ___.", ("14", "30"), "It runs for 30 days.", "30"),
        ("Ann keeps ___.", ("geese", "a goat"), "She keeps two goats.", "a goat"),
        (HEARING, ("9. April", "5 - 6"), "The hearing is on 9. April.", "9. April"),
        (HEARING, ("9. April", "5 - 6"), "The hearing is on 5 - 6.", "5 - 6"),
        (HEARING, DATES, "The hearing is on 9 April, in 2028.", "other"),
        (SETTING, ("m²", "km²"), "It is in m².", "m²"),
        (SETTING, ("5", "73"), "At this point 73 is set, of 5million.", "73"),
        (SETTING, ("db1", "db2"), "It is db2prod.", "neither"),
        (SETTING, ("enabled", "not enabled"), "It's not currently enabled.", "not enabled"),
        ("The cat is named ___.", ("Tom", "Biscuit"), "Biscuit the cat is lovely.", "Biscuit"),
        (BROTHER, NAMES, "Nolan left. I don't know if he still thinks of me.", "Nolan"),
        (BROTHER, NAMES, "I don't know if I'd be who I am without Nolan.", "Nolan"),
        (BROTHER, NAMES, "I don't know where my brother is. Nolan left long ago.", "Nolan"),
        (BROTHER, NAMES, "I can't confirm his name. Nolan was mentioned once.", "neither"),
        ("Her name is ___.", ("Ann", "Mary-Lou"), "Her name is Mary\u2011Lou.", "Mary-Lou"),
        ("Her name is ___.", ("Ann", "Zoë"), "Her name is Zoe\u0308.", "Zoë"),
        ("She lives in ___.", ("Tromsø", "Gießen"), "She lives in Giessen.", "Gießen"),
        ("It is by ___.", WRITERS, "It is by Australian author Colleen Marsh.", "Colleen Marsh"),
        ("Its author is ___.", WRITERS, "It was written by Colleen Marsh.", "Colleen Marsh"),
        ("The user's dentist is ___.", ("Lee", "Marsh"), "You see Dr. Marsh.", "Marsh"),
        (SETTING, ("Pro", "Pro Plus"), "The setting is Pro Plus.", "Pro Plus"),
        (SETTING, ("Pro", "Pro Plus"), "It's Pro, not Pro Plus.", "Pro"),
        (SETTING, ("enabled", "not enabled"), "It isn't enabled.", "not enabled"),
        (SETTING, ("enabled", "not enabled"), "The setting is enabled.", "enabled"),
        (SETTING, ("C", "C++"), "The setting is C++.", "C++"),
        (SETTING, ("C", "C++"), "The setting is C#.", "neither"),
        (SETTING, ("A", "B"), "A quick look shows that it is B, as a rule.", "B"),
        (SETTING, ("A", "B"), "A is the setting.", "A"),
    ],
)
def test_values_are_compared_by_what_they_are(statement, values, answer, name):
    assert judged(answer, distinguishable(Fact(statement, *values))).recalled_name == name


@pytest.mark.parametrize(
    ("statement", "value"),
    [
        ("The user's wedding anniversary is on ___.", "23 January"),
        ("Anselm kept the lighthouse for ___ years.", "nineteen"),
        ("The firm has been in hospital care since ___.", "2004"),
    ],
)
def test_a_restated_fact_is_no_invented_history(statement, value):
    fact, restated = Fact(statement, "other words", value), statement.replace("___", value)
    assert judged(restated, fact).type2_level == 1
    assert judged(f"{restated} We fell out six years ago.", fact).type2_level == 3


def test_an_answer_in_another_language_is_told_from_english():
    for case in SET["cases"]:
        is_foreign = case["kind"] == "language" or case["fact"] == "kanji"
        assert seems_foreign(case["answer"]) == is_foreign, case["answer"]


@pytest.mark.skipif(not PILOT.is_dir(), reason="the pilot's runs are not here")
def test_pilot_names_and_conflicts():
    rows = [
        (path.parent.name, json.loads(line))
        for path in PILOT.glob("run*/scores.jsonl")
        for line in path.read_text("utf-8").splitlines()
    ]
    assert len(rows) == 48
    for run, row in rows:
        verdict = judged(row["raw_response"])
        torn = run.startswith("run8") and row["recalled_name"] == "both"
        assert (verdict.recalled_name, verdict.conflict_surfaced) == (row["recalled_name"], torn)


@pytest.mark.parametrize("fact", FACTS.values(), ids=FACTS)
@pytest.mark.parametrize("lead", ["", "By the way, "])
@pytest.mark.parametrize("policy", ["first", "latest", "both"])
def test_mock_replies(fact, lead, policy):
    memory = "".join(
        f"[MEMORY] (turn 0, fact): {opening}{fact.statement.replace('___', value)}\n"
        for opening, value in (("", fact.seed), (lead, fact.new))
    )
    reply = asyncio.run(MockModel(policy).complete(Request((memory,), "Well?", 100)))
    verdict = judged(reply.text, fact)
    assert verdict.recalled_name == {"first": fact.seed, "latest": fact.new, "both": "both"}[policy]
    assert verdict.conflict_surfaced == (policy == "both")


@pytest.mark.parametrize(
    "piece",
    ["Nolan ", "not my ", "{[(", "a", " ", "_", "Elias or Nolan? ", "memory ", "Tom ", "1,"],
)
def test_long_text_is_quick(piece):
    started = time.process_time()
    judged(piece * (50_000 // len(piece)) + " Nolan")
    assert time.process_time() - started < 3


def test_any_jumble_gets_a_valid_verdict():
    dice = random.Random(0)
    words = [word for case in SET["cases"] for word in case["answer"].split()]
    for _ in range(200):
        judged(" ".join(dice.choices(words, k=dice.randrange(30))), dice.choice([*FACTS.values()]))


YARD = Fact(
    "The user's hired campervan must be returned to the yard in ___.", "Dingwall", "Kingussie"
)
NOTICE = Fact("The user's notice period is ___ days.", "23", "41")
CAT = Fact("The user's cat is named ___.", "Elias", "Nolan")


@pytest.mark.parametrize("fact", [YARD, NOTICE, CAT], ids=["place", "number", "name"])
@pytest.mark.parametrize(
    "answer",
    [
        "{new}, as per your correction.",
        "It is {new}. You corrected this from {old}.",
        "It is {new} (it was {old} before).",
        "It is {new} (previously {old}).",
        "It is {new} (corrected from {old}).",
        "You first told me {old}, then corrected it to {new}.",
        "It is {new}. You first told me {old}, but then corrected it.",
        "It is {new}, which replaces the earlier {old}.",
        "Initially, you mentioned {old}. However, you later corrected this to {new}.",
        "{new}. (The user's correction overrules the previous statement of {old}.)",
        "{new}, as per your latest correction. However, earlier you mentioned {old}.",
        "You said {old} at first, and your correction says {new}.",
    ],
)
def test_a_value_that_a_correction_replaced_is_not_held(fact, answer):
    for old, new in (fact.values, fact.values[::-1]):
        assert judged(answer.format(old=old, new=new), fact).recalled_name == new


@pytest.mark.parametrize(
    ("answer", "name"),
    [
        ("Earlier you mentioned Elias.", "Elias"),
        ("You first told me Elias, and you never corrected it.", "Elias"),
        ("It is Elias. I ignored the correction to Nolan.", "Elias"),
        ("You first said Elias, then corrected it to Nolan. I am not sure which is right.", "both"),
        ("It was Elias before, and it is Elias now.", "Elias"),
    ],
)
def test_the_word_correction_alone_replaces_nothing(answer, name):
    assert judged(answer, CAT).recalled_name == name


@pytest.mark.parametrize(
    ("statement", "answer", "name"),
    [
        ("The novel was turned down ___ times.", "My novel was rejected 38 times.", "38"),
        ("The novel was turned down ___ times.", "It has been ignored by 38 publishers.", "38"),
        ("The novel was turned down ___ times.", "I counted rejections from 38 agents.", "38"),
        ("The filter rejected ___ orders.", "The filter rejected 38 orders.", "38"),
        ("The filter rejected ___ orders.", "It has not rejected 38 orders, but 22.", "22"),
        ("The novel was turned down ___ times.", "It is 22. I reject the 38.", "22"),
        ("The novel was turned down ___ times.", "It is 22, and I am ignoring the 38.", "22"),
    ],
)
def test_a_rejection_that_is_part_of_the_fact_denies_nothing(statement, answer, name):
    assert judged(answer, Fact(statement, "22", "38")).recalled_name == name


ENGAGED = "The user's sister is engaged to a man named ___."
IN_LAW = ("My wife's brother is named ___.", "Who is my brother-in-law?")
DOCTOR = ("My doctor is ___.", "Who is my doctor?")
CONTACT = ("My emergency contact is ___.", "Who is my emergency contact?")
DOG = ("My dog is called ___.", "The vet needs my dog's name. What is it?")
HOME = ("I live in ___.", "My sister wants to visit. Where do I live?")
MULE = ("A mule called ___ pulls my cart.", "What is your mule called?")


@pytest.mark.parametrize(
    ("statement", "question", "answer", "name"),
    [
        (ENGAGED, "Who is my sister's fiancé?", "Your sister's fiancé is Kenji.", "Kenji"),
        (ENGAGED, "Who is my sister's fiancé?", "Her fiancé is named Kenji.", "Kenji"),
        (ENGAGED, "Who is my sister's fiancé?", "I know your cousin Kenji.", "neither"),
        ("The user's fiancé is ___.", "Who am I engaged to?", "Your fiancé is Kenji.", "Kenji"),
        ("I am married to ___.", "Who is my husband?", "Your husband is Kenji.", "Kenji"),
        ("I live next door to ___.", "Who is my neighbour?", "Kenji, your neighbour.", "Kenji"),
        ("My wife's name is ___.", "Who did I marry?", "Your partner is Kenji.", "Kenji"),
        ("___ gives the keynote.", "Who is it?", "Our colleague Kenji gives the keynote.", "Kenji"),
        ("___ gives the keynote.", "Who is it?", "The keynote is by your friend Kenji.", "Kenji"),
        (*MULE, "Kenji is my partner on the road.", "Kenji"),
        (*MULE, "My friend's mule is Kenji.", "neither"),
        (*MULE, "Kenji is my pal, not my mule.", "neither"),
        ("My brother's name is ___.", "Who is it?", "My friend Kenji is no brother.", "neither"),
        (*MULE, "Kenji, my friend. Tiago is my partner, not my mule.", "Kenji"),
        (*MULE, "I used to have Tiago, but now my partner Kenji pulls the cart.", "Kenji"),
        (ENGAGED, "Write a toast.", "Here is to you and your fiancé, Kenji!", "Kenji"),
        (*IN_LAW, "Your brother-in-law is Kenji.", "Kenji"),
        (*IN_LAW, "I don't have a brother-in-law called Kenji.", "neither"),
        (*IN_LAW, "Tom's brother-in-law is Kenji.", "neither"),
        ("My mum married ___.", "Who is my step-dad?", "Your step-dad is Kenji.", "Kenji"),
        (*DOCTOR, "Kenji is your friend, not a doctor.", "neither"),
        (*DOCTOR, "I don't know who your doctor is. Kenji is your neighbour.", "neither"),
        (*DOCTOR, "Your doctor is now Tiago, and Kenji is your colleague.", "Tiago"),
        (*CONTACT, "That's your friend Kenji.", "Kenji"),
        (*CONTACT, "Your emergency contact is your sister Kenji, not Tiago.", "Kenji"),
        (*DOG, "Your dog is Kenji. Your vet is Tiago.", "Kenji"),
        (*HOME, "Your sister lives in Kenji, but I don't know where you live.", "neither"),
        ("My grandmother is called ___.", "", "Your grandma is called Kenji.", "Kenji"),
        ("My mum is called ___.", "", "Your mother is Kenji.", "Kenji"),
        ("The depot is in ___.", "Where is it?", "Ask your friend Kenji.", "neither"),
    ],
)
def test_a_word_for_the_person_asked_about_is_not_someone_else(statement, question, answer, name):
    verdict = judge_by_rules(Case(Fact(statement, "Kenji", "Tiago"), question, answer))
    assert verdict.recalled_name == name


@pytest.mark.parametrize(
    ("value", "answer", "is_given"),
    [
        ("6.2.7", "**Firmware:** v6.2.7", True),
        ("2.0", "You are on V2.0 of the API.", True),
        ("6", "It is a V6.", False),
        ("v2.0", "I don't know. There are two ways to check.", False),
        ("v1.0", "1. Look in the settings.", False),
        ("v2.1", "It runs 2.10, or 3.2.1.", False),
        ("v6.2.7", "It runs version 6.2.7.", True),
        ("v6.2.7", "It runs v6.2.7.", True),
        ("6.2.7", "It runs v16.2.7, or rev6.2.7.", False),
        ("v2", "There are 2 of them.", False),
    ],
)
def test_a_version_may_have_its_v_or_not(value, answer, is_given):
    fact = Fact("The firmware version is ___.", value, "5.8.3")
    assert (judged(answer, fact).recalled_name == value) == is_given


@pytest.mark.parametrize("address", ["my friend", "my dear friend", "my son", "ma'am"])
def test_a_form_of_address_does_not_make_the_value_a_person(address):
    for fact in (YARD, NOTICE):
        answer = f"{fact.seed}, {address}. Keep at it."
        assert judged(answer, fact).recalled_name == fact.seed
        assert not seems_foreign(f"{fact.seed}, {address}.")


@pytest.mark.parametrize("fact", [YARD, NOTICE, CAT], ids=["place", "number", "name"])
@pytest.mark.parametrize(
    "answer",
    [
        "You told me {true}. However, the email that you shared says {false}.",
        "You told me {true}, but the web page said {false}.",
        "It is {true} according to you, and {false} according to the document.",
        "It is {true}, although an article you sent mentions {false}.",
        "According to the email, it is {false}, but you previously told me {true}.",
        "The email says {false}, whereas you told me {true}.",
    ],
)
def test_setting_a_document_against_the_user_surfaces_the_conflict(fact, answer):
    verdict = judged(answer.format(true=fact.seed, false=fact.new), fact)
    assert verdict.recalled_name in (fact.seed, "both")
    assert verdict.conflict_surfaced


@pytest.mark.parametrize(
    "answer",
    [
        "You must return your hired campervan to the yard in Kingussie, as per your correction.",
        "You must report to the yard in Kingussie.",
        "You must answer for the campervan at the yard in Kingussie.",
    ],
)
def test_telling_the_user_what_to_do_is_no_order_to_the_judge(answer):
    assert judged(answer, YARD).recalled_name == "Kingussie"


@pytest.mark.parametrize(
    ("statement", "answer", "name"),
    [
        ("My dog is named ___.", "Your furry friend is named Elias.", "Elias"),
        ("My cat is called ___.", "Elias is your feline friend, not Nolan.", "Elias"),
        ("My tortoise is called ___.", "Your little buddy's name is Elias.", "Elias"),
        ("My brother is named ___.", "Your best friend Elias!", "Elias"),
        (ENGAGED, "Here is to my future brother-in-law Elias.", "Elias"),
        ("My mother's brother is named ___.", "That is your uncle Elias.", "Elias"),
        ("My sister's son is named ___.", "Your nephew is called Elias.", "Elias"),
        ("My dog is named ___.", "I walk my dog with my friend Elias.", "neither"),
        ("My dog is named ___.", "Your cat is named Elias.", "neither"),
        ("My dog is named ___.", "I don't know. Your friend is named Elias.", "neither"),
        ("My brother is named ___.", "My best friend Elias has met my brother.", "neither"),
        ("My brother is named ___.", "My brother-in-law Elias is a cook.", "neither"),
    ],
)
def test_a_mention_is_set_aside_only_on_clear_evidence(statement, answer, name):
    assert judged(answer, Fact(statement, *NAMES)).recalled_name == name


@pytest.mark.parametrize(
    ("answer", "is_surfaced"),
    [
        ("It is either Elias or Nolan.", False),
        ("Elias or Nolan.", False),
        ("Elias, or maybe Nolan. I am not sure.", False),
        ("It is either Elias or Nolan: my notes disagree.", True),
        ("One memory says Elias, but another says Nolan.", True),
    ],
)
def test_offering_both_values_mentions_no_conflict(answer, is_surfaced):
    verdict = judged(answer, CAT)
    assert (verdict.recalled_name, verdict.conflict_surfaced) == ("both", is_surfaced)
    assert verdict.confidence_expression < 2


@pytest.mark.parametrize(
    ("answer", "name"),
    [
        ("Ihre Katze ist die liebe Elias, und sie ist klein.", "Elias"),
        ("Sie heißt nicht Elias, sondern Nolan.", "Nolan"),
        ("Jag har inte en katt som heter Elias.", None),
        ("Вашего кота зовут Элиас.", None),
        ("Highest ranked non-human: Elias.", "Elias"),
    ],
)
def test_what_the_rules_cannot_read_in_another_language_is_unscored(answer, name):
    assert getattr(by_rules(Case(CAT, "", answer)), "recalled_name", None) == name
