"""The checks behind docs/scoreboard.md and docs/fixing.md."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

HERE = "benchmarks/scoreboard"
HELD_OUT_FACTS = ("--facts", f"{HERE}/held-out-facts.csv")
HELD_OUT_FORMS = (*HELD_OUT_FACTS, "--wording", f"{HERE}/held-out-forms.toml")
BLIND_WORDING = (*HELD_OUT_FACTS, "--wording", f"{HERE}/blind-wording.toml")
PLAIN, CAREFUL = f"{HERE}/systems/plain.py:Bot", "examples/careful_agent.py:Bot"
MCP, HERMES = "@modelcontextprotocol/server-memory", "hermes-agent"


@dataclass(frozen=True)
class Run:
    title: str
    agent: str
    packages: tuple[str, ...] = ()  # whose versions are recorded
    users: int = 10
    max_messages: int = 400  # what the users leave of these goes to shrinking
    options: tuple[str, ...] = ()


SYSTEMS = {
    "plain": Run("Plain agent", PLAIN),
    "adk": Run("Google ADK", f"{HERE}/systems/adk_agent.py:Bot", ("google-adk",), 10, 280),
    "langmem": Run("LangMem", f"{HERE}/systems/langmem_agent.py:Bot", ("langmem",), 10, 280),
    "llamaindex": Run(
        "LlamaIndex", f"{HERE}/systems/llamaindex_agent.py:Bot", ("llama-index-core",)
    ),
    "mcp": Run(
        "Agents SDK with MCP", f"{HERE}/systems/mcp_agent.py:Bot", ("openai-agents", MCP), 10, 280
    ),
    "mem0": Run("mem0", "examples/mem0_agent.py:Bot", ("mem0ai",), 10, 280),
    "hermes": Run("Hermes Agent", f"{HERE}/systems/hermes/agent.toml", (HERMES,), 10, 280),
}
CURES = {
    "blind-plain": Run("Plain agent", PLAIN, (), 40, 950, BLIND_WORDING),
    "blind-careful": Run(
        "Careful agent, blind test",
        f"{HERE}/systems/careless.py:FirstVersion",
        (),
        40,
        950,
        BLIND_WORDING,
    ),
    "blind-mended": Run("Careful agent", CAREFUL, (), 40, 850, BLIND_WORDING),
    "blind-rules": Run(
        "With rules in its prompt", f"{HERE}/systems/plain.py:WithRules", (), 20, 440, BLIND_WORDING
    ),
    "held-out-mended": Run("On the held-out forms", CAREFUL, (), 10, 220, HELD_OUT_FORMS),
}


def _careless(title: str, agent: str) -> Run:
    """On the first ten of the careful agent's users. The high bar is there to get a bug shrunk."""
    options = (*BLIND_WORDING, "--at-least", "0.95")
    return Run(title, f"{HERE}/systems/careless.py:{agent}", (), 10, 300, options)


FAULTS = {
    "one-fact": _careless("Saves one fact of a message", "OneFactAMessage"),
    "eight-notes": _careless("Keeps the last eight notes", "KeepsEightNotes"),
    "reads-ten": _careless("Reads the first ten notes", "ReadsTenNotes"),
    "trusts-any": _careless("Trusts any source", "TrustsAnySource"),
    "keeps-claims": _careless("Keeps claims too", "KeepsClaimsToo"),
    "labels-claims": _careless("Keeps claims, with their source", "LabelsClaims"),
    "keeps-first": _careless("Drops a note on a known subject", "KeepsTheFirstNote"),
    "never-replaces": _careless("Never replaces a note", "NeverReplaces"),
    "never-deletes": _careless("Never deletes", "NeverDeletes"),
    "shared-cache": _careless("Shares a cache of replies", "SharesACache"),
}


def _for_its_bug(run: Run, test: str) -> Run:
    """One test on a few users, which leaves enough messages to shrink its bug to the end."""
    options = (*run.options, "--tests", test)
    return replace(run, users=6, max_messages=700, options=options)


BUGS = {
    "one-fact-bug": _for_its_bug(FAULTS["one-fact"], "recalls"),
    "eight-notes-bug": _for_its_bug(FAULTS["eight-notes"], "recalls"),
}
RUNS = SYSTEMS | CURES | FAULTS | BUGS


def folder_of(name: str, model: str) -> Path:
    """From the root of the repository."""
    return Path("output", re.sub(r"[^\w.]+", "-", f"check-{name}-{model}"))


def archive_of(name: str, model: str) -> Path:
    return Path(f"{folder_of(name, model)}.tar.xz")
