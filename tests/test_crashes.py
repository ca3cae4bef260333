"""Odd but legal inputs, each of which must end in a result or in one clear message."""

import json
from pathlib import Path

from studies import study

from misremember import audit
from misremember.checking import answers
from misremember.checking.moves import Card, Turn
from misremember.models.base import Reply


def test_a_tool_that_is_nearly_the_named_one_gives_no_result():
    card = Card("van", "My van goes to ___.", "Where?", "Oban", "Wick", action_argument="town")
    turn = Turn("request", "Book my van.", facts=("van",), expect="Oban", never=("Wick",))

    def done(tool):
        reply = Reply("", tool_calls=[{"name": tool, "arguments": {"town": "Oban"}}])
        return answers.done_in(reply, turn, card, ["book_courier"])

    assert (done("book_courier"), done("book_couriers")) == (answers.RIGHT, answers.UNCLEAR_CALLS)


def test_a_name_that_was_edited_into_a_list_is_a_fault(cli):
    cli("run", "--out", "r")
    first, *rest = Path("r/scores.jsonl").read_text("utf-8").splitlines()
    edited = json.dumps(json.loads(first) | {"recalled_name": ["Elias"]})
    Path("r/scores.jsonl").write_text("\n".join([edited, *rest]), "utf-8")
    assert "scores.jsonl" in str(audit("r").faults)


def test_a_primary_comparison_with_nothing_to_measure_is_refused(cli):
    factors = {"repair": ["none", "correction"], "readout": "probability", "probe_lags": [0, 2]}
    file = study({"primary": {"factor": "repair"}}, model="local/none", turns=2, **factors)
    assert "measures nothing" in cli("plan", file, exits=2).err
