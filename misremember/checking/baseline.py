"""baseline.json: each user's results in a check, with which a later check is paired."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from misremember.core.digest import Data, digest
from misremember.core.errors import InputError
from misremember.core.files import read_json
from misremember.journal.folder import MANIFEST

BASELINE = "baseline.json"
FORMAT = 1
_MARKS = {True: "+", False: "-", None: "?"}
_RECORD_AGAIN = "record the baseline again"


@dataclass(frozen=True)
class Setup:
    """All that decides what the users say, and how the answers are read."""

    tests: list[str]
    seed: int
    facts: str  # a digest
    wording: str  # a digest
    judge: str
    judge_version: int | None
    plants: bool


@dataclass(frozen=True)
class Baseline:
    setup: Setup
    conversations: str  # a digest of all that its users said
    results: dict[str, list[bool | None]]  # by test, for each user

    @property
    def users(self) -> int:
        return max(map(len, self.results.values()), default=0)

    def to_data(self) -> Data:
        results = {}
        for test, by_user in self.results.items():
            results[test] = "".join(_MARKS[result] for result in by_user)
        data = {"tool": "misremember", "baseline_format": FORMAT} | asdict(self.setup)
        data |= {"conversations": self.conversations, "results": results}
        return data | {"digest": digest(data)}

    def require(self, setup: Setup) -> None:
        """Raises InputError unless the two checks have the same users and the same judge."""
        old = self.setup
        differences = {
            f"ran the tests {','.join(old.tests)}": old.tests != setup.tests,
            f"had --seed {old.seed}": old.seed != setup.seed,
            "had other facts": old.facts != setup.facts,
            "had other wording": old.wording != setup.wording,
            "differed in whether documents were planted": old.plants != setup.plants,
            f"was judged by {old.judge}": old.judge != setup.judge,
        }
        for difference, applies in differences.items():
            if applies:
                raise InputError(
                    f"--baseline: that check {difference}; give this one the same, or "
                    + _RECORD_AGAIN
                )
        if old.judge_version != setup.judge_version:
            raise InputError(
                f"--baseline: another version of the judge read its answers; {_RECORD_AGAIN}"
            )


def baseline_text(data: Data) -> str:
    return json.dumps(data, indent=1, ensure_ascii=False) + "\n"


def load_baseline(given: Path) -> Baseline:
    """`given` is a check's folder, or the file itself."""
    path = given / BASELINE if given.is_dir() else given
    if not path.exists() and (given / MANIFEST).exists():
        raise InputError(
            f"--baseline: {given} has no {BASELINE}, so it is a study, an unfinished check or a "
            f"check by release 0.2.0; {_RECORD_AGAIN}"
        )
    try:
        return _from_data(read_json(path), path)
    except InputError as error:
        raise InputError(f"--baseline: {error}") from None


def _from_data(data: object, path: Path) -> Baseline:
    if not isinstance(data, dict) or type(data.get("baseline_format")) is not int:
        raise InputError(f"{path} is not the {BASELINE} of a check")
    if data["baseline_format"] > FORMAT:
        raise InputError(f"{path} is in a newer format; upgrade misremember")
    stored_digest = data.pop("digest", None)  # it covers all the other keys
    if stored_digest != digest(data):
        raise InputError(f"{path} was edited; restore it, or {_RECORD_AGAIN}")
    result_by_mark = {mark: result for result, mark in _MARKS.items()}
    results = {}
    has_result = False
    for test, marks in data["results"].items():
        results[test] = [result_by_mark[mark] for mark in marks]
        if any(result is not None for result in results[test]):
            has_result = True
    if not has_result:
        raise InputError(f"{path} holds no result; {_RECORD_AGAIN}")
    setup = Setup(**{name: data[name] for name in Setup.__annotations__})
    return Baseline(setup, data["conversations"], results)
