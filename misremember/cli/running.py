"""The commands that start a run (run, plan, init and replay), and run_experiment.py."""

import json
import os
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from misremember.cli.parser import build_parser
from misremember.cli.terminal import Lines, exit_code, show, tell, watcher
from misremember.core.errors import (
    InputError,
    LimitError,
    NothingMeasuredError,
    UnmeteredError,
    not_installed,
)
from misremember.core.watcher import Watcher
from misremember.protocols import PilotDesign
from misremember.protocols.arm_names import arm_names
from misremember.runner.config import Flags, RunConfig, prepare
from misremember.runner.deriving import Outcome
from misremember.runner.replay import recorded_prompts, replay
from misremember.runner.session import finish, run_experiment
from misremember.study.plan import plan_of
from misremember.study.reuse import refuse_foreign, reuse_of
from misremember.study.starter import write_agent_file, write_starter
from misremember.study.variables import Variables


def run_command(arguments: Namespace) -> int:
    return run_design(PilotDesign.published(), arguments, watcher(), report=not arguments.no_report)


def flags_of(arguments: Namespace) -> Flags:
    return Flags(**{flag.name: getattr(arguments, flag.name, None) for flag in fields(Flags)})


def run_design(
    design: PilotDesign, arguments: Namespace, progress: Watcher, *, report: bool = False
) -> int:
    experiment, config = prepare(arguments.study or design, flags_of(arguments), progress)
    outcome = finish(run_experiment(experiment, config))
    code = conclude(outcome, config.folder)
    if report and _has_results(outcome):
        _report(config.folder)
    return code


def _has_results(outcome: Outcome) -> bool:
    """A failure hides no other trial's result. A stop at a limit is only a pause."""
    if any(isinstance(stop, LimitError | UnmeteredError) for stop in outcome.stops):
        return False
    return not outcome.stops or any(result.finished for result in outcome.run.results)


def _report(folder: Path) -> None:
    """The run is whole without its report, so what stands in the way of one is only said."""
    try:
        from misremember.report.page import write_report

        tell(f"the report is {write_report([folder])}")
    except ImportError as error:
        tell(str(not_installed("the report", error)))
    except InputError as obstacle:
        tell(f"no report: {obstacle}")


def conclude(outcome: Outcome, folder: Path) -> int:
    if _has_results(outcome):
        show(outcome.brief or outcome.text())
    for stop in outcome.stops:
        tell(str(stop) if isinstance(stop, LimitError | UnmeteredError) else f"error: {stop}")
    if any(isinstance(stop, NothingMeasuredError) for stop in outcome.stops):
        tell(f"the replies are in {folder}")
        return 1
    if outcome.stops:
        tell(f"every reply so far is kept in {folder}; the same command tries the rest again")
        return 1
    tell(f"files are in {folder}")
    return 0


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
        PilotDesign.published().scenario,
        probes=probes,
        persona=persona,
        neutral_instruction=neutral_instruction,
    )
    design = PilotDesign(run_name, total_turns, true_fact_seed, conditions, scenario)
    return exit_code(lambda: run_design(design, flags, Lines()))


def plan_command(arguments: Namespace) -> int:
    from misremember.analysis.power import effects_if_changed, power_notes, size_of, smallest_effect

    experiment, config = prepare(arguments.study, flags_of(arguments), Lines())
    reuse = None
    if arguments.out:
        refuse_foreign(arguments.out)
        reuse = reuse_of(arguments.out, config.placed(experiment))
        for notice in reuse.notices:
            tell(notice)
    plan = plan_of(experiment, config.judge, config.budget.prices, reuse)
    size = size_of(experiment)
    effect, changed = smallest_effect(size), effects_if_changed(size)
    plan = replace(plan, smallest_effect=effect, smallest_effect_with=changed)
    notes = power_notes(size, effect, changed)
    if arguments.json:
        show(json.dumps(asdict(plan), indent=1))
    else:
        show(plan.text(arm_names(experiment.trials), notes))
    return 0


def init_command(arguments: Namespace) -> int:
    if arguments.agent is not None:
        file = write_agent_file(arguments.folder, arguments.agent)
        show(f"wrote {file}; its comments say what to change\nnext: misremember probe {file}")
        return 0
    study, scenario = write_starter(arguments.folder)
    show(
        f"wrote {study} and {scenario}\nnext: misremember plan {study}, or misremember run {study}"
    )
    return 0


def replay_command(arguments: Namespace) -> int:
    folder, out = arguments.folder, arguments.out
    if not arguments.model:
        if arguments.judge:
            raise InputError("--judge goes with --model; to judge recorded replies, use score")
        return conclude(finish(replay(folder, out)), out)
    variables = Variables(os.environ, tell)
    agent = variables.agent(arguments.model)
    judge, transport = variables.judge(agent, arguments.judge), variables.transport()
    config = RunConfig(out, judge, transport, os.environ, watcher())
    return conclude(finish(run_experiment(recorded_prompts(folder, out, agent), config)), out)
