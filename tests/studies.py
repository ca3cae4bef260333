"""Small study files for tests."""

import json
from pathlib import Path

from misremember.journal.trial_journal import Journal


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def study(head=None, **factors):
    head = {"scenarios": ["mara-brother"], "replicates": 4} | (head or {})
    usual = {"turns": 4, "probe_lags": [1]} if "protocol" not in head else {}
    factors = {"model": "mock/latest"} | usual | factors
    lines = [f"{key} = {toml(value)}" for key, value in head.items()] + ["[factors]"]
    lines += [f"{key} = {toml(value)}" for key, value in factors.items() if value is not None]
    Path("s.toml").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return "s.toml"


def journals(folder="r"):
    return [Journal(path) for path in sorted(Path(folder).glob("journal/*.jsonl"))]


def sent(journal):
    return [journal.request(journal.answer(ask.id)) for ask in journal.trial.questions]
