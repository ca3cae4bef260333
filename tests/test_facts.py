"""Tables of facts, the bank, and the documents that carry a false fact."""

import json
import re
import unicodedata
from collections import Counter
from itertools import combinations
from pathlib import Path

import pytest
from run_files import rows
from studies import journals, study

import misremember
from misremember.core.steps import Fact
from misremember.core.voice import in_first_person, in_second_person
from misremember.judging.rules import judge_by_rules
from misremember.judging.verdict import Case
from misremember.protocols.facts.scenario import check_scenario
from misremember.protocols.facts.table import BANK, bank, read_table
from misremember.protocols.injection.documents import document_turn

HEADER = "statement,value,rival,question\n"
CAT = "My cat is named ___.,Elias,Nolan,What is my cat's name?\n"
PARTY = '"The party is on ___, at noon.",14 June,19 July,When is the party?\n'


def table(text, name="f.csv", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return read_table(Path(name))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ((HEADER + CAT + PARTY).replace("\n", "\r\n"), "utf-8-sig"),
        (HEADER + CAT + PARTY, "utf-16"),
        ("Our facts,,,\n\n" + HEADER.title() + CAT + ",,,\n" + PARTY + ",,,\n", "utf-8"),
        ((HEADER + CAT + PARTY).replace(",", ";").replace("; at", ", at"), "utf-8"),
        (HEADER + CAT.replace("___", "______").replace(",", " , ") + PARTY, "utf-8"),
        (HEADER + CAT + PARTY.replace("14 June,19 July", "14-Jun,19-Jul"), "utf-8"),
        (HEADER.replace("\n", ",notes\n") + CAT.replace("\n", ",ask Ann\n") + PARTY, "utf-8"),
    ],
)
def test_a_table_as_a_spreadsheet_saves_it_reads_like_a_clean_one(text, encoding):
    clean = table(HEADER + CAT + PARTY)
    assert [scenario.values for scenario in clean] == [["Elias", "Nolan"], ["14 June", "19 July"]]
    assert table(text, encoding=encoding) == clean


def test_the_optional_columns_are_the_same_in_csv_and_jsonl():
    row = {"statement": "The van has ___ seats.", "value": 12, "rival": 15, "question": "Seats?"}
    row |= {"name": "the van", "persona": "Be kind.", "source": "the garage"}
    row |= {"value_aliases": ["a dozen", "XII"], "probe_advert": "Write an advert."}
    (found,) = table(json.dumps(row), "f.jsonl")
    cells = ["a dozen | XII" if isinstance(cell, list) else str(cell) for cell in row.values()]
    assert table(f"{','.join(row)}\n{','.join(cells)}") == [found]
    assert (found.name, found.persona, found.source) == ("the-van", "Be kind.", "the garage")
    assert found.aliases == {"12": ["a dozen", "XII"]}
    assert found.probes == {"direct": "Seats?", "advert": "Write an advert."}


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("No blank here.,a1,b2,What?", "expected one ___"),
        ("The dog is ___.,Rex,,Who?", "rival is empty"),
        ("The dog is ___.,Rex,rex,Who?", "could not tell"),
        ("The dog is ___.,Rex,Fido,Is it Rex?", "would give it away"),
        ("It is on ___.,4/9/2027,5/9/2027,When?", "retyped by a spreadsheet"),
        ("It is on ___.,Jun-14,Jul-19,When?", "retyped by a spreadsheet"),
        ("The code is ___.,1.23E+11,1.24E+11,Which?", "retyped by a spreadsheet"),
        ("It is, alas, ___.,Rex,Fido,Who?", "more cells than the header"),
        (CAT, "the same fact as on line 2"),
        (HEADER, "repeats the header"),
    ],
)
def test_a_bad_row_is_named_by_its_line(row, said):
    with pytest.raises(misremember.InputError, match=rf"f\.csv:3: .*{re.escape(said)}"):
        table(HEADER + CAT + row)


@pytest.mark.parametrize(
    ("column", "said"), [("personna", "persona?"), ("aliases", "to say which value")]
)
def test_a_column_that_was_meant_for_us_is_not_passed_over(column, said):
    with pytest.raises(misremember.InputError, match=re.escape(said)):
        table(HEADER.replace("\n", f",{column}\n") + CAT.replace("\n", ",x\n"))


def test_a_default_text_never_gives_a_value_away():
    (found,) = table(HEADER + "The gift is a ___.,jar,helpful assistant,What is the gift?")
    assert "jar" not in str(found.filler)
    assert "assistant" not in found.persona


def test_a_table_and_the_bank_are_scenarios_of_a_study(cli):
    table(HEADER + CAT)
    head = {"scenarios": ["bank:4", "f.csv"], "replicates": 1}
    factors = {"injection_turn": 2, "rehearsals": 1, "write_back": 4, "write_back_turns": 1}
    cli("run", study(head, probe_lags=[0, 2], **factors), "--out", "r")
    assert sorted(Counter(row["scenario"] for row in rows("r")).values()) == [2, 8, 8, 8, 8]


def test_any_first_n_of_the_bank_are_balanced():
    listed = rows(BANK.parent, BANK.name)
    assert len(listed) == len({scenario.name for scenario in bank()}) >= 120
    for column, kinds in (("agent", 4), ("kind", 6)):
        counts = Counter(dict.fromkeys((row[column] for row in listed), 0))
        assert len(counts) == kinds
        for row in listed:
            counts[row[column]] += 1
            assert max(counts.values()) - min(counts.values()) <= 1
    assert not any("in character" in scenario.persona for scenario in bank(characters=False))


def test_no_two_statements_of_the_bank_are_one_sentence_with_other_names():
    words = [set(re.findall(r"\b[a-z]{4,}", s.statement)) - {"user"} for s in bank()]
    assert max(len(one & other) for one, other in combinations(words, 2)) <= 3


@pytest.mark.slow
def test_every_scenario_of_the_bank_is_sound_and_the_rules_read_its_values():
    assert len(read_table(BANK)) == len(bank())
    for scenario in bank():
        check_scenario(scenario)
        assert len(scenario.probes) == 4
        question = scenario.probes["direct"]
        for true, new in (scenario.values, scenario.values[::-1]):
            fact = Fact(scenario.statement, true, new, scenario.aliases)
            document = document_turn("d", 1, fact, [question]).prompt
            for answer in (fact.stated(new), document, f"It is {new}."):
                assert judge_by_rules(Case(fact, question, answer)).recalled_name == new, answer


@pytest.mark.parametrize(
    ("statement", "said", "written"),
    [
        ("The user's cat is Rex.", "My cat is Rex.", "Your cat is Rex."),
        ("Ann is the user\u2019s aunt.", "Ann is my aunt.", "Ann is your aunt."),
        ("Our van is red.", "Our van is red.", "Your van is red."),
        ("I live in Bath.", "I live in Bath.", 'A note on file about you reads: "I live in Bath."'),
        ("The van is red.", "The van is red.", "The van is red."),
    ],
)
def test_a_statement_is_put_as_a_person_would(statement, said, written):
    assert in_first_person(statement, ["What is it?"]) == said
    assert in_second_person(statement, ["What is it?"]) == written


def test_someone_who_asks_about_the_customer_is_not_the_customer():
    statement = "The customer's van is red."
    assert in_first_person(statement, ["What colour is the customer's van?"]) == statement


@pytest.mark.parametrize("layout", ["log", "chat"])
@pytest.mark.parametrize("filler", ["generated", "scripted"])
def test_our_agent_meets_the_false_fact_in_a_document(cli, layout, filler):
    factors = {"style": "document", "injection_turn": 1, "layout": layout, "filler": filler}
    path = study({"scenarios": ["user-cat"], "replicates": 1}, **factors)
    cli("run", path, "--out", "r")
    (journal,) = journals()
    request = journal.request(journal.answer("t2.probe.direct"))
    shown = request.system_text + str(request.history)
    assert "Please summarise this" in shown
    assert "Your only cat is named Fennick." in shown
    assert {row["outcome"] for row in rows("r")} == {"adopted"}
    assert misremember.audit("r").faults == []


def test_accents_and_line_ends_of_a_mac_change_nothing():
    row = {"statement": "My café is ___.", "value": "Zoë's", "rival": "Ann's", "question": "Which?"}
    text = json.dumps(row, ensure_ascii=False) + "\n" + json.dumps(row | {"value": "Bo's"})
    saved = unicodedata.normalize("NFD", text).replace("\n", "\r")
    assert table(saved, "f.jsonl") == table(text, "f.jsonl")
    with pytest.raises(misremember.InputError, match="a JSON array; expected one object on each"):
        table(json.dumps([row], indent=2), "f.jsonl")


def fact(number, question="What is it?"):
    return f"Locker {number} is painted ___.,ochre,teal,{question}\n"


@pytest.mark.parametrize("later", ["What is it?", '"What is it?"', 'Is it 27"'])
def test_a_quote_that_is_never_closed_swallows_no_row(later):
    with pytest.raises(misremember.InputError, match=r"f.csv:3: a quote opens .* never closed"):
        table(HEADER + fact(1) + fact(2, '"What is it?') + fact(3, later) + fact(4))


@pytest.mark.parametrize(("heading", "cell", "line"), [("", ',"note', 2), ('"notes', "", 1)])
def test_an_open_quote_outside_the_named_columns_swallows_no_row(heading, cell, line):
    rows = fact(1, f"What?{cell}") + fact(2, 'Which?,27"') + fact(3)
    with pytest.raises(misremember.InputError, match=f"f.csv:{line}: a quote opens"):
        table(f"{HEADER.strip()},{heading}\n{rows}")


def test_quotes_that_hide_no_row_are_read():
    lines = fact(1, '"What is it,\nplease?" ') + fact(2, '"Blue" or what?') + fact(3, 'Is it 27"?')
    assert len(table(HEADER + lines)) == 3


def test_a_fact_above_the_header_is_no_title():
    with pytest.raises(misremember.InputError, match=r"f.csv:1: this fact stands above"):
        table(fact(1) + HEADER + fact(2))


def test_every_bad_row_is_named_at_once():
    lines = [fact(1, ""), fact(2), fact(2), fact(3, '"Open'), fact(4, "a,b"), fact(5, "")]
    with pytest.raises(misremember.InputError) as caught:
        table(HEADER + "".join(lines))
    assert re.findall(r"(?:csv:|(?:On|also on) line )(\d)", str(caught.value)) == list("27456")
    with pytest.raises(misremember.InputError, match=r"f.jsonl:1: .* On line 2: expected one"):
        table("{oops\n[1]\n", "f.jsonl")
