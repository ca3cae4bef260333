"""A study's looks: the earlier sizes and designs at which its results could be seen.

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
    """The study that takes over a folder, with the looks that the folder has recorded.

    If the old study had results and a different design, it counts as one more look.
    """
    if "scenarios" not in study.data or "scenarios" not in old.study.data or study.replay_of:
        return study
    looks = old.study.looks
    old_design = _design(old.study)
    started_trials = [listing for listing in old.trials.values() if listing.entries]
    if started_trials and old_design != _design(study):
        looks.append(old_design | {"trials": len(started_trials)})
    return StudyRecord(study.data | {"looks": looks}) if looks else study


def _design(study: StudyRecord) -> Data:
    level_counts = None
    if study.primary:  # it is averaged over the arms, so further arms change it
        level_counts = {name: len(levels) for name, levels in (study.varied or {}).items()}
    return {
        "replicates": study.data["replicates"],
        "scenarios": len(study.data["scenarios"]),
        "primary": study.primary,
        "unit": study.chosen_unit,
        "scenario_names": digest(sorted(scenario["name"] for scenario in study.data["scenarios"])),
        "levels": level_counts,
    }


def look_caveats(study: StudyRecord) -> Iterator[Caveat]:
    if not study.looks:
        return
    current = _design(study)
    sizes = dict.fromkeys(_size(look) for look in study.looks)
    other_sizes = [size for size in sizes if size != _size(current)]
    if other_sizes:
        looks = len(other_sizes) + 1
        yield Caveat(
            f"This is look {looks} at the results, since the study was also run at "
            f"{', and at '.join(other_sizes)}. If it grew or stopped because of what those "
            "results showed, its p values are too small. To allow for that, require a p below "
            f"{ALPHA} / {looks}.",
            Weight.GRAVE,
        )
    for key, name in (("primary", "primary comparison"), ("unit", "unit of the statistics")):
        if current[key] and any(look[key] != current[key] for look in study.looks):
            yield Caveat(f"The {name} was chosen after results had been written.", Weight.GRAVE)
    if changed := _what_changed(study.looks, current):
        yield Caveat(f"The {changed} were changed after results had been written.", Weight.GRAVE)


def _what_changed(looks: list[Data], current: Data) -> str:
    """Either "scenarios" or "arms", for the first look that had other ones. Empty if none had."""
    for look in looks:
        if _size(look) == _size(current) and look["scenario_names"] != current["scenario_names"]:
            return "scenarios"
        if look["levels"] and current["levels"] and look["levels"] != current["levels"]:
            return "arms"
    return ""


def _size(look: Data) -> str:
    return f"{counted(look['replicates'], 'replicate')} of {counted(look['scenarios'], 'scenario')}"
