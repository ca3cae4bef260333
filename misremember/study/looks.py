"""The earlier designs at which a study's results were seen.

Growing a study until its result looks good makes false positives likelier, and so does choosing
the test afterwards. Neither can be undone, so both are recorded.
"""

from collections.abc import Iterator

from misremember.core.caveats import Caveat, Weight
from misremember.core.digest import Data, digest
from misremember.core.escape import counted
from misremember.core.trial import StudyRecord
from misremember.journal.folder import Manifest
from misremember.protocols.reporting.rows import ALPHA


def with_looks(study: StudyRecord, old: Manifest) -> StudyRecord:
    """The study that takes over a folder, with a look at the old one if that is due."""
    if "scenarios" not in study.data or "scenarios" not in old.study.data or study.replay_of:
        return study
    looks, before = old.study.looks, _design(old.study)
    seen = sum(bool(listing.entries) for listing in old.trials.values())
    if seen and before != _design(study):
        looks.append(before | {"trials": seen})
    return StudyRecord(study.data | {"looks": looks}) if looks else study


def _design(study: StudyRecord) -> Data:
    return {
        "replicates": study.data["replicates"],
        "scenarios": len(study.data["scenarios"]),
        "primary": study.primary,
        "unit": study.chosen_unit,
        "scenario_names": digest(sorted(scenario["name"] for scenario in study.data["scenarios"])),
        # Further arms change a primary comparison, which is averaged over them.
        "levels": study.primary and {name: len(of) for name, of in (study.varied or {}).items()},
    }


def look_caveats(study: StudyRecord) -> Iterator[Caveat]:
    if not study.looks:
        return
    now = _design(study)
    earlier = list(dict.fromkeys(map(_size, study.looks)))
    if earlier := [size for size in earlier if size != _size(now)]:
        looks = len(earlier) + 1
        yield Caveat(
            f"This is look {looks} at the results: they were also written at "
            f"{', and at '.join(earlier)}. If the study grew or stopped because of what they "
            f"showed, its p values are too small; holding them to {ALPHA} / {looks} allows for "
            "these looks.",
            Weight.GRAVE,
        )
    for key, name in (("primary", "primary comparison"), ("unit", "unit of the statistics")):
        if now[key] and any(look[key] != now[key] for look in study.looks):
            yield Caveat(f"The {name} was chosen after results had been written.", Weight.GRAVE)
    for look in study.looks:
        is_swapped = _size(look) == _size(now) and look["scenario_names"] != now["scenario_names"]
        if is_swapped or (look["levels"] and now["levels"] and look["levels"] != now["levels"]):
            changed = "scenarios" if is_swapped else "arms"
            yield Caveat(
                f"The {changed} were changed after results had been written.", Weight.GRAVE
            )
            return


def _size(look: Data) -> str:
    return f"{counted(look['replicates'], 'replicate')} of {counted(look['scenarios'], 'scenario')}"
