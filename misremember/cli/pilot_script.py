"""The one call behind run_experiment.py."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from misremember.cli.parser import build_parser
from misremember.cli.progress import Lines
from misremember.cli.run import run_design
from misremember.cli.terminal import exit_code
from misremember.protocols.scenario import pilot_scenario
from misremember.study.pilot import PilotDesign


def run_pilot(
    *,
    run_name: str,
    total_turns: int,
    true_fact_seed: str,
    conditions: Mapping[str, Mapping[str, Any]],
    probes: dict[str, str],
    persona: str,
    neutral_instruction: str,
    argv: Sequence[str] = (),
) -> int:
    """Run the pilot's protocol on this design, print its summary and return the exit code.

    The environment variables apply, and `argv` may hold the flags of `misremember run`.
    """
    flags = build_parser().parse_args(["run", *argv])
    scenario = replace(
        pilot_scenario(), probes=probes, persona=persona, neutral_instruction=neutral_instruction
    )
    design = PilotDesign(run_name, total_turns, true_fact_seed, conditions, scenario)
    return exit_code(lambda: run_design(design, flags, Lines()))
