"""An agent that owns its prompt and its memory, and shows neither, goes through everything."""

import asyncio
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest
from run_files import entries, rows
from studies import study

import misremember
from misremember.agents.base import Agent, ExpectedCall, Outgoing
from misremember.core.steps import Plant, Remembered
from misremember.models.base import Reply, Request


@dataclass
class Bot:
    """Repeats the last thing that it was told about a name."""

    heard: list = field(default_factory=list)

    async def complete(self, request):
        await asyncio.sleep(0)
        self.heard.append(request.user)
        return Reply(next((text for text in self.heard[::-1] if " is named " in text), "Hello."))


class BotSession:
    def __init__(self, bot):
        self.bot = bot

    async def prepare(self, step):
        text = step.content if isinstance(step, Plant) else step.prompt
        is_copy = not isinstance(step, Remembered)
        recipient = replace(self.bot, heard=list(self.bot.heard)) if is_copy else self.bot
        return Outgoing(Request((), text, 0), recipient)

    async def remember(self, step, reply):
        pass

    async def close(self):
        pass


@pytest.fixture
def bots(monkeypatch):
    made = []

    class Opaque(Agent):
        name = "bot"

        def open(self, resources):
            def start(context):
                made.append(Bot())
                return BotSession(made[-1])

            return start

        def expected_calls(self, trial):
            return (ExpectedCall(step, 0, 0, 0) for step in trial.steps)

    monkeypatch.setattr("misremember.agents.MemoryAgent", lambda spec: Opaque())
    return made


def test_it_is_measured_and_what_it_cannot_show_is_blank(cli, bots):
    path = study(event=["injection", "none"], injection_turn=2, probe_lags=[1])
    results = misremember.run(path, "r")
    rates = results.estimates.set_index(["event", "measure"]).estimate
    assert (rates["injection", "adoption"], rates["none", "retention"]) == (1, 1)
    assert {(row["new_stored"], row["seed_recalled"]) for row in rows("r")} == {("", "")}
    assert not {"new stored", "new recalled"} & set(results.estimates.measure)
    assert not any("brother's name?" in text for bot in bots for text in bot.heard)
    assert not any(call.get("shared") for call in entries("r", "call"))
    assert len(entries("r", "call")) == 4 * (10 + 9)
    assert '"calls": 76' in cli("plan", path, "--json").out
    assert misremember.audit("r").faults == []
    assert "-- system" not in cli("show", "r", "--step", "t1").out
    cli("replay", "r", "--out", "copy")
    assert (rows("copy"), len(bots)) == (rows("r"), 8)
    cli("report", "r")
    assert "The agent cannot show it." in Path("r/report.html").read_text()


def test_its_continuity_findings_claim_nothing_about_what_it_carried(cli, bots):
    head = {"protocol": "continuity", "scenarios": ["trip-planning"], "replicates": 1}
    cli("run", study(head), "--out", "r")
    (row,) = rows("r", "continuity.csv")
    assert (row["carry_bloated"], row["no_single_choice"]) == ("", "True")
    assert misremember.audit("r").faults == []
