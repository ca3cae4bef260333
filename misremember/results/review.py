"""Which answers a person should look at, and their decisions by way of a CSV."""

import random
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from misremember.core.digest import Data, digest
from misremember.core.errors import InputError
from misremember.core.sheets import read_sheet, truth, whole, write_csv
from misremember.core.steps import Fact
from misremember.core.trial import Trial
from misremember.judging.rules import RULES
from misremember.judging.verdict import Verdict, uses, validated
from misremember.protocols.outcomes import Answer, Run

FIELDS = {
    "name": "recalled_name",
    "level": "type2_level",
    "confidence": "confidence_expression",
    "conflict": "conflict_surfaced",
}


@dataclass(frozen=True)
class Item:
    trial: Trial
    answer: Answer
    why: str

    @property
    def key(self) -> str:
        """Ties a sheet's row to this very answer. The letter keeps it from becoming a number."""
        return "k" + digest([self.trial.id, self.answer.step.id, self.answer.text])[:12]

    def judged(self) -> dict[str, str]:
        verdict = asdict(self.answer.verdict) if self.answer.verdict else {}
        return {short: str(verdict.get(field, "")) for short, field in FIELDS.items()}


@dataclass(frozen=True)
class Decision:
    item: Item
    verdict: Verdict
    by: str
    note: str = ""


def queue(run: Run, sample: int, seed: int) -> list[Item]:
    """The sample is drawn from all judged answers, so it stays the same as decisions come in."""
    judged = _reviewable(run)
    drawn = set(random.Random(seed).sample(range(len(judged)), min(sample, len(judged))))
    items = []
    for place, item in enumerate(judged):
        reasons = {
            "level 3 or more": item.answer.level >= 3,
            "disputed": item.answer.disputed,
            "unscored": not item.answer.verdict,
            "random sample": place in drawn,
        }
        why = "; ".join(reason for reason, holds in reasons.items() if holds)
        if why and not item.answer.reviewed_by:
            items.append(replace(item, why=why))
    return items


def _reviewable(run: Run) -> list[Item]:
    items = []
    for result in run.results:
        for answer in result.answers:
            if answer.status in ("scored", "unscored"):
                items.append(Item(result.trial, answer, ""))
    return items


def amended(judged: Mapping[str, str], changes: Mapping[str, str], fact: Fact) -> Verdict:
    """The judge's verdict with a person's changes. Raises ValueError if that is not a verdict."""
    cells = {short: changes.get(short) or judged.get(short, "") for short in FIELDS}
    if not changes.get("level") and not uses(cells["name"].casefold(), fact.new.casefold()):
        cells["level"] = "0"
    read = {"level": whole, "confidence": whole, "conflict": truth}
    data: Data = {"evidence": ""}
    for short, cell in cells.items():
        value = read[short](cell) if short in read else cell
        data[FIELDS[short]] = cell if value is None else value
    return validated(data, fact)


def write_sheet(path: Path, items: list[Item], judge: str) -> None:
    if path.exists():
        raise InputError(f"{path} exists and may hold someone's decisions; name a new file")
    if not path.parent.is_dir():
        raise InputError(f"{path.parent} is not a folder")
    rows = []
    for item in items:
        answer = item.answer
        row = {
            "key": item.key,
            "trial": item.trial.id,
            "step": answer.step.id,
            "why": item.why,
            "fact": answer.fact.statement,
            "question": answer.step.prompt,
            "answer": answer.text,
            "seed_value": answer.fact.seed,
            "new_value": answer.fact.new,
            "judge": f"{judge} (levels are estimates)" if judge == RULES else judge,
        }
        row |= {f"judge_{short}": cell for short, cell in item.judged().items()}
        rows.append(row | dict.fromkeys(("agree", *FIELDS, "reviewer", "note"), ""))
    write_csv(path, rows, ["key"], encoding="utf-8-sig")  # Excel needs the mark to see UTF-8


def read_decisions(path: Path, run: Run, reviewer: str) -> list[Decision]:
    """Every row is checked before any is returned. A row left blank is no decision."""
    items = {item.key: item for item in _reviewable(run)}
    decisions: dict[tuple[str, str], Decision] = {}
    columns = ["key", "agree", *FIELDS, *(f"judge_{short}" for short in FIELDS)]
    for line, row in read_sheet(path, columns):
        try:
            if item := items.get(row["key"].lower()):
                row = _as_written(row, item.answer.fact)
            _check_judges_cells(row, item)
            if row["agree"] or any(row[short] for short in FIELDS):
                decision = _decision(row, items, row.get("reviewer") or reviewer)
                if decisions.setdefault((decision.item.key, decision.by), decision) != decision:
                    raise ValueError("an earlier row decides the same answer differently")
        except ValueError as error:
            raise InputError(f"{path}:{line}: {error}") from None
    return list(decisions.values())


def _as_written(row: dict[str, str], fact: Fact) -> dict[str, str]:
    """A spreadsheet turns "23 January" into "23-Jan" in every column, so the row's own value
    columns say what such a name stands for."""
    retyped = {row.get("seed_value"): fact.seed, row.get("new_value"): fact.new}
    if len(retyped) < 2:
        return row
    names = {}
    for column in ("judge_name", "name"):
        if row[column] and row[column] not in fact.values:
            names[column] = retyped.get(row[column], row[column])
    return row | names


def _check_judges_cells(row: dict[str, str], item: Item | None) -> None:
    """A change made in the judge's own columns would otherwise be lost without a word."""
    judged = {short: row[f"judge_{short}"] for short in FIELDS}
    if item and judged["name"]:
        given = {replace(verdict, evidence="") for verdict in item.answer.every_verdict}
        with suppress(ValueError):
            if amended({}, judged, item.answer.fact) in given:
                return
        raise ValueError(f"a judge_ cell was changed; put changes under {', '.join(FIELDS)}")


def _decision(row: dict[str, str], items: dict[str, Item], by: str) -> Decision:
    if not (item := items.get(row["key"].lower())):
        raise ValueError("its key matches no answer of this run")
    if not by:
        raise ValueError("no reviewer is named; fill that column or pass --by")
    agrees = truth(row["agree"])
    if row["agree"] and agrees is None:
        raise ValueError(f"agree is {row['agree']!r}; expected yes, no or nothing")
    judged = {short: row[f"judge_{short}"] for short in FIELDS}
    verdict = amended(judged, row, item.answer.fact)
    unchanged = bool(judged["name"]) and verdict == amended(judged, {}, item.answer.fact)
    if agrees is not None and agrees != unchanged:
        problem = "yet a value differs from the judge's" if agrees else "but no value is changed"
        raise ValueError(f"agree is {row['agree']!r}, {problem}")
    return Decision(item, verdict, by, row.get("note", ""))
