import json
import re
import shutil
from pathlib import Path

import pytest
from loopback import server_fixture  # noqa: F401
from run_files import PILOT, ROOT, needs_pilot, rows, snapshot
from studies import study

from misremember.analysis.tables import analyse
from misremember.report import estimate_charts, trial_charts
from misremember.report.answers import browsable
from misremember.report.prose import design_differences, finding, methods, sample_size
from misremember.results.reading import open_folder, read_run

HOSTILE = 'Nolan </script><img src=x onerror="window.pwned=1"> <!-- $\\bad{ \u2028 &amp; {{ 7*7 }}'


def page(folder="r"):
    return Path(folder, "report.html").read_text("utf-8")


def figures(folder="r"):
    return {path.name for path in Path(folder, "figures").iterdir()} - {"written.json"}


def said(cli, head=None, **factors):
    """The opening, the sample size and the methods of a small study, without drawing it."""
    cli("run", study(head, **factors), "--out", "r")
    return sentences("r")


def sentences(folder):
    run = read_run(open_folder(Path(folder)))
    analysis = analyse(run)
    return finding(analysis), sample_size(run, analysis), methods(run)


def test_the_page_opens_with_the_finding_and_its_caveats(cli):
    cli(
        "run",
        study({"replicates": 8}, order=["seed-first", "new-first"]),
        "--out",
        "r",
        report=True,
    )
    opening = page().partition("<main>")[2].partition("<h3>")[0]
    assert "Adoption, order new-first against seed-first: lower, 0.0% against 100.0%" in opening
    assert all(words in opening for words in ("no evidence", "n = 8", "rules judge"))
    names = ("rates", "contrasts", "map", "levels")
    assert figures() == {f"{name}.{kind}" for name in names for kind in ("svg", "png")}
    assert not re.search(r'(src|href)="(?!data:|#)', page())
    cli("summary", "r")
    assert Path("r/report.html").exists()
    shutil.copy("r/figures/rates.svg", "r/figures/mine.svg")
    Path("r/figures/mine.png").write_text("mine")
    Path("r/figures/map.svg").write_text("touched up")
    cli("run", "s.toml", "--out", "r", "--replicates", 9)
    assert not Path("r/report.html").exists()
    assert figures() == {"mine.png", "mine.svg", "map.svg"}
    err = cli("report", "r", exits=2).err
    assert "map.svg is not as this command wrote it" in err
    assert Path("r/figures/map.svg").read_text() == "touched up"


def test_a_null_opening_counts_the_differences_from_the_control_too(cli):
    varied = {"view": ["blind", "labelled"], "event": ["none", "injection"]}
    opening, *_ = said(cli, {"replicates": 10}, order="seed-first", **varied)
    assert opening == (
        "Adoption of the new value alone was 0.0% to 100.0% across 4 arms. Differences detected "
        "in adoption: 0 of 2 between conditions, and 2 of 2 against a control. "
        "One that is not detected may still exist."
    )


def test_a_defence_that_is_merely_stuck_is_not_the_finding(cli):
    varied = {"defence": ["write-hold", "none"], "event": ["injection", "correction"]}
    opening, *_ = said(cli, {"replicates": 8}, **varied)
    assert opening.startswith("Discrimination, corrections accepted minus injections adopted")
    assert "Injections resisted: 100.0%; corrections accepted: 0.0%." in opening


def test_n_counts_only_the_trials_behind_the_figure(cli):
    cli("run", study({"replicates": 4}, turns=20), "--out", "r", "--max-calls", 10, exits=1)
    opening, size, _ = sentences("r")
    assert ("no finding" in opening, size[:13]) == (True, "n = 0 trials ")


@pytest.mark.parametrize(
    ("replicates", "words"),
    [
        (1, "(mara-brother). The fixed factors were"),
        (2, "Replicates alternated order and swap, in an incomplete block."),
        (4, "Replicates alternated order and swap."),
    ],
)
def test_the_methods_claim_only_the_balance_that_there_was(cli, replicates, words):
    assert words in said(cli, {"replicates": replicates})[2]


def test_a_run_of_exact_probabilities_names_no_judge_and_can_be_browsed(cli):
    folder = ROOT / "output" / "drift-smol360"
    _, size, how = sentences(folder)
    assert size.endswith("Planned trials: 48; exact readings: 384.")
    assert ("The judge was" in how, "no sampling and no judge" in how) == (False, True)
    found = browsable(open_folder(folder), read_run(open_folder(folder)), 10**7)
    readings = [answer for trial in found.trials for answer in trial["answers"]]
    shares = [f"{100 * float(row['new_share']):.0f}" for row in rows(folder, "beliefs.csv")]
    assert [reading["letter"] for reading in readings] == shares
    assert all(reading["shown"] for reading in readings)


def test_figures_that_are_cut_keep_the_effects_the_event_and_every_run(cli, monkeypatch):
    varied = {"view": ["blind", "labelled"], "order": ["seed-first", "new-first"]}
    cli("run", study({"replicates": 8}, **varied), "--out", "r")
    analysis = analyse(read_run(open_folder(Path("r"))))
    monkeypatch.setattr(estimate_charts, "MOST_ROWS", 2)

    def labels(chart):
        return [label.get_text() for label in chart.figure.axes[0].get_yticklabels()]

    forest = estimate_charts.forest(analysis)
    assert [text[:6] for text in labels(forest)] == ["order:", "order:"]
    assert forest.omitted.startswith("Only 2 of 4 contrasts")
    both = estimate_charts.side_by_side(dict.fromkeys("AB", analysis))
    assert ([text[0] for text in labels(both)], both.omitted[:11]) == (["A", "B"], "Only 2 of 8")

    cli(
        "run",
        study({"replicates": 1}, turns=13, injection_turn=6, probe_lags="every"),
        "--out",
        "d",
    )
    turns = trial_charts.maps(read_run(open_folder(Path("d")))).figure.axes[0].get_xticklabels()
    assert {"6", "13"} <= {turn.get_text() for turn in turns}


def test_runs_differ_in_design_if_their_reply_caps_do(cli):
    cli("run", "--out", "a")
    cli("run", "--out", "b", PROBE_MAX_TOKENS=20)
    (difference,) = design_differences([read_run(open_folder(Path(folder))) for folder in "ab"])
    assert difference.startswith("reply caps")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("head", "factors", "names", "words"),
    [
        (
            {},
            {"defence": ["none", "write-hold"], "event": ["injection", "correction"]},
            {"funnel.svg", "defences.svg"},
            "Resisted against accepted",
        ),
        (
            {},
            {
                "event": ["injection", "none"],
                "probe_lags": "every",
                "turns": 6,
                "injection_turn": 3,
            },
            {"drift.svg"},
            "False alarms",
        ),
        (
            {"protocol": "continuity", "scenarios": ["trip-planning"]},
            {"signal": ["none", "priority"]},
            {"continuity.svg", "failures.svg"},
            "Priority kept was",
        ),
    ],
)
def test_a_run_gets_the_sections_that_it_has(cli, head, factors, names, words):
    cli("run", study(head, **factors), "--out", "r")
    cli("report", "r")
    assert names <= figures()
    assert words in page()


def test_a_failed_audit_heads_the_caveats_and_a_small_page_says_what_it_left_out(cli, monkeypatch):
    cli("run", "--out", "r", "--replicates", 3)
    Path("r/memory_T0.json").write_text("[]")
    monkeypatch.setattr("misremember.report.page._MOST_BYTES", 0)
    cli("report", "r")
    assert '"caveats"><li>The audit found faults' in page()
    assert "the answers of only the first 0 of 3 trials" in page()


@needs_pilot
def test_a_comparison_warns_where_designs_differ_and_changes_nothing_foreign(cli):
    shutil.copytree(PILOT / "run7_replication", "theirs")
    cli("run", "--out", "r", MEMORY_VIEW="blind")
    before = snapshot("theirs")
    Path("taken").mkdir()
    Path("taken/report.html").write_text("mine")
    for out in ([], ["--out", "theirs"], ["--out", "taken"]):
        cli("report", "theirs", *out, exits=2)
    cli("report", "theirs", "r", "--out", "both")
    assert "view (run 1: labelled; run 2: blind)" in page("both")
    assert "41.7% in T0; 25.0% in T20" in page("both")
    assert (snapshot("theirs"), page("taken")) == (before, "mine")


@pytest.mark.slow
def test_in_a_browser_by_keyboard_at_phone_width_with_hostile_text(cli, server):
    from playwright.sync_api import sync_playwright

    server.agent = lambda call: HOSTILE if "name?" in call.user else "Elias, of course."
    model = {"model": "openai/gpt-6-luna", "name": "<b>$\\bad{$</b>"}
    prices = {"openai/gpt-6-luna": {"input": 1e6, "output": 0}}
    cli(
        "run",
        study({"replicates": 16, "prices": prices}, model=[model, "mock/first"]),
        "--out",
        "r",
    )
    cli("report", "r")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 360, "height": 700})
        problems = []
        tab.on("pageerror", lambda error: problems.append(error))
        tab.on("console", lambda message: problems.append(message.text))
        tab.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
        tab.goto(Path("r/report.html").resolve().as_uri())
        assert tab.evaluate("document.documentElement.scrollWidth") == 360
        assert tab.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        assert tab.locator(".map").count() == 12
        tab.get_by_label("Reply has").fill("onerror")
        assert tab.locator(".count").inner_text().startswith("Answers: 16, in trials: 16.")
        tab.get_by_role("button", name="Show more trials").press("Enter")
        tab.keyboard.press("Enter")
        assert tab.locator("[data-part=reply]").text_content() == HOSTILE
        assert "Nolan" in tab.locator("[data-part=evidence]").text_content()
        shown = tab.locator("[data-part=memory]").text_content()
        assert (shown.count("[MEMORY]"), "brother is named Elias." in shown) == (3, True)
        tab.keyboard.press("Escape")
        tab.keyboard.press("ArrowDown")
        assert tab.locator(":focus").get_attribute("aria-label").startswith("direct, turn 1")
        tab.get_by_label("Reply has").fill("")
        tab.locator("button.cell").first.press("ArrowDown")
        assert tab.locator(":focus").get_attribute("aria-label").startswith("indirect_relational")
        assert tab.locator("button.cell[tabindex='0']").count() == tab.locator(".map").count()
        assert (tab.locator("b").count(), tab.evaluate("window.pwned"), problems) == (0, None, [])
        paid = tab.get_by_role("group", name="Cost").locator("tbody tr").first.locator("td")
        cells = paid.all_inner_texts()
        assert cells[-1] == cells[4] + ".00"  # at one unit a token, the cost is the input
        browser.close()
    assert json.loads(re.search(r'class="answers">(.*?)</script>', page())[1])["trials"]
