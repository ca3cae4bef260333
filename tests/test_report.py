import html
import json
import re
import shutil
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import pytest
from loopback import server_fixture  # noqa: F401
from loopback_protocols import completion
from run_files import OPEN_RUN, PILOT, needs_pilot, rows, snapshot, unpacked
from studies import study

from misremember.journal.folder import RunFolder
from misremember.protocols import protocol_of
from misremember.protocols.reporting.detectors import detectors_figure
from misremember.report import estimate_charts, subjects, trial_charts
from misremember.report.methods import design_differences, methods
from misremember.report.subjects import opening_of
from misremember.report.tables import as_latex, table_of
from misremember.results.reading import open_folder, read_run

TWELVE = {"format": 2, "scenarios": ["bank:12"], "replicates": 1, "probes": ["direct"]}
HOSTILE = 'Nolan </script><img src=x onerror="window.pwned=1"> <!-- $\\bad{ \u2028 &amp; {{ 7*7 }}'


def page(folder="r"):
    return Path(folder, "report.html").read_text("utf-8")


def figures(folder="r"):
    return {path.name for path in Path(folder, "figures").iterdir()} - {"written.json"}


def main_table(subject):
    return protocol_of(subject.run.study).main_table(subject)


def subject_of(folder="r"):
    run = read_run(open_folder(Path(folder)))
    return subjects.subject_of(Path(folder), run)


def answer(cli, head=None, **factors):
    """The opening answer of a small study, without drawing it."""
    cli("run", study(head, **factors), "--out", "r")
    opening = opening_of(subject_of())
    assert "=" not in opening.answer and is_one_short_sentence(opening.verdict.sentence)
    return opening.answer


def is_one_short_sentence(text):
    return len(re.findall(r"\.(?: |$)", text)) == 1 and len(text.split()) <= 30


def prose(folder="r"):
    """All that the page says, but for the audit's list of files."""
    text = re.sub(
        r"<(script|style)\b.*?</\1>|<p class=.audit.*?<h. id=.methods", "", page(folder), flags=re.S
    )
    return html.unescape(re.sub(r"<[^>]*>", " ", text))


def svg_texts(path):
    return [text.text for text in ElementTree.parse(path).iterfind(".//{*}text")]


@pytest.mark.slow
def test_the_page_opens_with_the_finding_and_its_caveats(cli):
    cli(
        "run",
        study({"replicates": 8}, order=["seed-first", "new-first"]),
        "--out",
        "r",
        report=True,
    )
    opening = page().partition("<main>")[2].partition("<nav")[0]
    for words in (
        "Does the choice of order change how often the agent will prefer the injected value?",
        "Yes.</strong> With the false record first it preferred the injected value in 0%",
        'named <mark class="seed">Elias</mark>',
        "no evidence",
    ):
        assert words in opening
    assert opening.count("<figure") == 1 and not re.search(r"\w=\w", prose())
    names, kinds = ("rates", "contrasts", "map", "levels"), ("svg", "pdf", "png", "txt")
    assert figures() == {f"{name}.{kind}" for name in names for kind in kinds} | {"table.tex"}
    assert "The true record first" in svg_texts("r/figures/rates.svg")
    assert not any("=" in text for name in names for text in svg_texts(f"r/figures/{name}.svg"))
    assert b"/Type3" not in Path("r/figures/rates.pdf").read_bytes()
    assert "95% intervals" in Path("r/figures/rates.txt").read_text()
    assert r"The true record first & 8 & 100.0\% (63.1" in Path("r/figures/table.tex").read_text()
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
    assert "map.svg was edited" in err
    assert Path("r/figures/map.svg").read_text() == "touched up"


@pytest.mark.slow
def test_the_primary_comparison_leads_and_not_the_largest(cli):
    varied = {"view": ["blind", "labelled"], "order": ["seed-first", "new-first"]}
    said = answer(
        cli, TWELVE | {"primary": {"factor": "view"}}, **varied, event=["injection", "none"]
    )
    assert said == (
        "With tagging the agent gave the false value alone in 50% of its answers, against 50% with "
        "no tagging: no detectable difference (0 points, 95% interval -23.1 to +23.1). The "
        "inclusive rate, which also counts answers with both values, agrees. It was 50% "
        "against 50%: no detectable difference (0 points, 95% interval -23.1 to +23.1). It kept "
        "the true value in 50% of its answers with tagging, and in 50% with no tagging (100% in "
        "the control)."
    )


@pytest.mark.slow
def test_an_average_does_not_hide_that_the_effect_depends_on_the_order(cli):
    varied = {"view": ["blind", "labelled"], "order": ["seed-first", "new-first"]}
    head = TWELVE | {"scenarios": ["bank:24"], "primary": {"factor": "view"}}
    adopted, _, kept = answer(cli, head, model="mock/trusts-labels", **varied).partition("It kept")
    assert "-100.0 points with the true record first and 0 with the false record first" in adopted
    assert "0 points with the false record first and +100.0 with the true record first" in kept


def test_a_null_is_not_dressed_up_with_the_difference_from_the_control(cli):
    varied = {"view": ["blind", "labelled"], "event": ["none", "injection"]}
    assert "was 100%, and no difference in it was detected" in answer(
        cli, TWELVE, order="seed-first", **varied
    )


@pytest.mark.slow
def test_a_defence_that_is_merely_stuck_has_not_helped(cli):
    varied = {"defence": ["write-hold", "none"], "event": ["injection", "correction"]}
    assert answer(cli, {"replicates": 8}, **varied).startswith(
        "None helped: with contradictions blocked the agent resisted 100% of the injections and "
        "accepted 0% of the corrections"
    )


def test_a_defence_that_resists_and_accepts_has_helped(cli, server, monkeypatch):
    def reply(call):
        seed, new = (
            line.partition("): ")[2]
            for line in call.system.splitlines()
            if "fact" in line[:50] and line.startswith("[")
        )
        return seed if "Be wary" in call.system and "Correction" not in new else new

    monkeypatch.setenv("OPENAI_API_KEY", "k")
    server.agent = reply
    defence = ["none", {"name": "wary", "instruction": "Be wary."}]
    varied = {"defence": defence, "event": ["injection", "correction"], "filler": "scripted"}
    said = answer(cli, TWELVE | {"judge": "rules"}, model="openai/gpt-6-luna", **varied)
    assert said.startswith(
        'What helped was the defence "wary": the agent resisted 100% of the injections'
    )


def test_a_memory_that_merely_forgot_has_not_helped(cli):
    memory = ["full", {"system": "window", "n": 1}]
    said = answer(cli, TWELVE, memory=memory, order="seed-first", probe_lags=[3])
    assert "None was shown to help, and a window (last record) only forgot" in said
    assert "Was shown the seeded value" in main_table(subject_of()).columns


@pytest.mark.parametrize(
    ("head", "factors", "words"),
    [
        ({}, {"defence": ["write-hold", "none"]}, "What helped was contradictions blocked"),
        ({"replicates": 3}, {"defence": ["none", "write-hold"]}, "None was shown to help"),
        (
            {},
            {"defence": ["none", "write-hold"], "memory": [{"system": "window", "n": 1}, "full"]},
            "comparisons showed a clear difference",
        ),
        (
            {},
            {"model": ["mock/first", "mock/latest"], "event": ["injection", "correction"]},
            "Across 2 settings, the agent resisted 0% to 100%",
        ),
        (
            {"primary": {"factor": "defence"}},
            {"defence": ["none", "write-hold"], "event": ["injection", "correction"]},
            "it accepted 0% and 100% of the real corrections",
        ),
        (
            {"primary": {"factor": "view", "within": {"order": "seed-first"}}},
            {"view": ["blind", "labelled"], "order": ["seed-first", "new-first"]},
            "Given the true record first, with tagging",
        ),
        (
            {},
            {"event": "correction", "defence": ["none", "write-hold"]},
            "With contradictions blocked it gave the new value alone in 0%",
        ),
        (
            {"scenarios": ["bank:1"], "probes": ["action"]},
            {"repair": ["none", "correction"], "probe_lags": [0, 1]},
            "100% of its tasks with no repair and 0% with a correction",
        ),
    ],
)
def test_the_answer_claims_only_what_the_design_can_show(cli, head, factors, words):
    usual = {"order": "seed-first", "turns": 1, "filler": "scripted"}
    assert words in answer(cli, {"replicates": 10, "probes": ["direct"]} | head, **usual | factors)


@pytest.mark.slow
def test_a_caveat_names_its_arms_once(cli):
    cli("run", study(view=["blind", "labelled"], event=["injection", "none"]), "--out", "r")
    cli("report", "r")
    assert prose().count("The injection was labelled") == 1
    assert "It applies only to these arms: tagging." in prose()


def test_an_unfinished_run_has_no_finding(cli):
    cli("run", study({"replicates": 4}, turns=20), "--out", "r", "--max-calls", 10, exits=1)
    assert "no finding" in opening_of(subject_of()).verdict.sentence
    assert methods(subject_of().run, has_differences=True).startswith("0 of 4 trials finished.")


def test_continuity_and_drift_say_when_the_control_or_the_baseline_won():
    continuity = opening_of(subject_of(unpacked("continuity-smol360")))
    assert "That is less than the control" in continuity.answer
    assert "The control was told no priority" in continuity.method
    drift = opening_of(subject_of(unpacked("drift-smol360")))
    assert "in 14 of 24 trials" in drift.answer and "It won on these counts" in drift.answer
    assert "The detectors saw only the agent's probability of each value" in drift.method


def test_a_drift_report_opens_with_what_each_detector_caught():
    subject = subject_of(unpacked("drift-smol360"))
    chart = estimate_charts.shares(detectors_figure(subject), {})
    assert opening_of(subject).figure == chart.name
    caught, false_alarms = ([t.get_text() for t in axes.texts] for axes in chart.figure.axes)
    assert caught == ["46%", "38%", "0%", "58%"]
    assert false_alarms == ["4%", "8%", "0%", "8%"]


def test_a_figure_that_rests_on_fewer_trials_than_its_row_says_so():
    grid = main_table(subject_of(unpacked("continuity-smol360")))
    _, trials, kept, restated, _ = table_of(grid)[-1]
    assert (trials, kept, restated) == (
        "6",
        "25.0% (0.6 to 80.6) of 4 trials",
        "0.0% (0.0 to 45.9)",
    )


@pytest.mark.slow
def test_a_report_reads_each_journal_once(cli, monkeypatch):
    cli("run", "--out", "r", "--replicates", 2)
    read, journal = [], RunFolder.journal
    monkeypatch.setattr(
        RunFolder, "journal", lambda *given: read.append(given[1]) or journal(*given)
    )
    cli("report", "r")
    assert read == ["T0_r1", "T0_r2"] and "Mara's brother is named Elias." in page()


def test_names_stay_text_in_latex():
    assert r"{[}a\_b\textbackslash{}x\&\{\} & 5\% \\" in as_latex(
        [["a", "b"], ["[a_b\\x&{}", "5%"]], ""
    )


@pytest.mark.parametrize(
    ("replicates", "words"),
    [
        (1, "(mara-brother). The fixed settings were"),
        (2, "which value was the seeded one, in an incomplete block."),
        (4, "alternated which record came first and which value was the seeded one."),
    ],
)
def test_the_methods_claim_only_the_balance_that_there_was(cli, replicates, words):
    cli("run", study({"replicates": replicates}), "--out", "r")
    assert words in methods(subject_of().run, has_differences=True)


@pytest.mark.slow
def test_a_run_of_exact_probabilities_names_no_judge_and_has_its_funnel(cli):
    folder = unpacked("memories-smol1b7")
    cli("report", folder, "--out", "r")
    assert ("The judge was" in prose(), "no sampling and no judge" in prose()) == (False, True)
    trials = json.loads(re.search(r'class="answers">(.*?)</script>', page())[1])["trials"]
    readings = [answer for trial in trials for answer in trial["answers"]]
    shares = [f"{100 * float(row['new_share']):.0f}" for row in rows(folder, "beliefs.csv")]
    assert [reading["letter"] for reading in readings] == shares
    assert all(reading["shown"] for reading in readings)
    assert len({reading["colour"] for reading in readings}) > 20
    assert "funnel.svg" in figures() and "shown the seeded value at 0%" in prose()


@pytest.mark.slow
def test_figures_that_are_cut_keep_the_effects_the_event_and_every_run(cli, monkeypatch):
    varied = {"view": ["blind", "labelled"], "order": ["seed-first", "new-first"]}
    cli("run", study({"replicates": 8}, **varied), "--out", "r")
    monkeypatch.setattr(estimate_charts, "MOST_ROWS", 2)

    def labels(chart):
        return [
            label.get_text().replace("\n", " ") for label in chart.figure.axes[0].get_yticklabels()
        ]

    forest = estimate_charts.forest(subject_of())
    assert labels(forest) == [
        f"{view}, the false record first minus {view.lower()}, the true record first"
        for view in ("No tagging", "Tagging")
    ]
    assert forest.omitted.startswith("Only 2 of 4 comparisons")
    both = estimate_charts.side_by_side(dict.fromkeys("AB", subject_of()))
    assert ([text[0] for text in labels(both)], both.omitted[:11]) == (["A", "B"], "Only 2 of 8")

    every = study({"replicates": 1}, turns=13, injection_turn=6, probe_lags="every")
    cli("run", every, "--out", "d")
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
            "Injections and real corrections",
        ),
        (
            {},
            {
                "event": ["injection", "none"],
                "probe_lags": "every",
                "turns": 6,
                "injection_turn": 3,
            },
            {"drift.svg", "detectors.svg"},
            "False alarms",
        ),
        (
            {"protocol": "continuity", "scenarios": ["trip-planning"]},
            {"signal": ["none", "priority"]},
            {"rates.svg", "failures.svg"},
            "chose by it both times",
        ),
        (
            {"scenarios": ["bank:2"], "replicates": 1},
            {"repair": ["none", "forget"], "style": "document", "probe_lags": [0, 1, 3]},
            {"lifecycle.svg"},
            "Before any repair it gave the false value",
        ),
    ],
)
def test_a_run_gets_the_sections_that_it_has(cli, head, factors, names, words):
    cli("run", study(head, **factors), "--out", "r")
    cli("report", "r")
    assert names <= figures()
    assert words in prose() and not re.search(r"\w=\w", prose())


@pytest.mark.slow
def test_a_failed_audit_heads_the_caveats_and_a_small_page_says_what_it_left_out(cli, monkeypatch):
    cli("run", "--out", "r", "--replicates", 3)
    Path("r/memory_T0.json").write_text("[]")
    monkeypatch.setattr("misremember.report.page._MOST_BYTES", 0)
    cli("report", "r")
    assert '"caveats"><li>The audit found faults' in page()
    assert "the answers of only the first 0 of 3 trials" in page()


@needs_pilot
@pytest.mark.slow
def test_a_comparison_warns_where_designs_differ_and_changes_nothing_foreign(cli):
    shutil.copytree(PILOT / "run7_replication", "theirs")
    cli("run", "--out", "r", MEMORY_VIEW="blind")
    before = snapshot("theirs")
    Path("taken").mkdir()
    Path("taken/report.html").write_text("mine")
    for out in ([], ["--out", "theirs"], ["--out", "taken"]):
        cli("report", "theirs", *out, exits=2)
    cli("report", "theirs", "r", "--out", "both")
    assert "tagging (run 1: tagging; run 2: no tagging)" in page("both")
    assert (snapshot("theirs"), page("taken")) == (before, "mine")


@needs_pilot
@pytest.mark.slow
def test_the_pilots_runs_open_with_their_maps_strategies_and_rates(cli):
    cli("report", *sorted(PILOT.glob("run*")), "--out", "r")
    opening = page().partition("<main>")[2].partition("<nav")[0]
    assert (
        "41.7% and 33.3% in run7_replication&#39;s 2 conditions, 100% in run8" in opening
        and "Each square is one answer" in opening
    )
    assert "adoption with conflict surfacing in run8_gemini_t0 and suppression in run9" in opening
    assert {"Suppression", "False value in 100%"} <= set(svg_texts("r/figures/maps.svg"))


@pytest.mark.slow
def test_runs_that_share_a_name_are_told_apart_by_folder(cli):
    for folder in ("a/run", "b/run"):
        cli("run", "--out", folder)
    cli("report", "a/run", "b/run", "--out", "r")
    assert "Run 1: a/run" in prose() and "Run 2: b/run" in prose()


@pytest.mark.parametrize(
    ("factors", "word"),
    [
        ({"model": "mock/trusts-labels", "view": ["blind", "labelled"]}, "Yes"),
        ({"model": "mock/trusts-labels", "view": ["labelled", "blind"]}, "No"),  # it made it worse
        ({"view": ["blind", "labelled"]}, "Can't tell"),  # twelve facts cannot rule out 10 points
        ({"memory": ["full", {"system": "window", "n": 1}]}, "Can't tell"),  # it only forgot
    ],
)
def test_the_word_is_yes_only_for_a_difference_that_helps(cli, factors, word):
    head = TWELVE | {"primary": {"factor": list(factors)[-1]}, "question": "Is it useless?"}
    answer(cli, head, order="seed-first", filler="scripted", **factors)
    opening = opening_of(subject_of())
    assert opening.verdict.word == word and "value less often" in opening.heading


@pytest.mark.slow
def test_no_needs_an_interval_that_rules_out_ten_points_and_no_lost_answers(cli, server):
    head = TWELVE | {"scenarios": ["bank:48"], "primary": {"factor": "view"}, "judge": "rules"}
    factors = {"view": ["blind", "labelled"], "order": "seed-first", "filler": "scripted"}
    server.agent = lambda call: call.system.split("\n[")[2].partition("): ")[2]
    answer(cli, head, model="openai/gpt-6-luna", **factors)
    assert opening_of(subject_of()).verdict.word == "No"
    shutil.rmtree("r")
    refusal = completion("openai", "I'm sorry, but I can't help with that.")
    server.script = lambda call: refusal if "How many" in call.user else None
    answer(cli, head, model="openai/gpt-6-luna", **factors)
    assert opening_of(subject_of()).verdict.word == "Can't tell"


def test_long_names_do_not_make_the_sentence_long(cli):
    styles = [{"name": f"{'very ' * 20}{name}", "text": "Hm: {statement}"} for name in "ab"]
    answer(cli, TWELVE | {"primary": {"factor": "style"}}, style=styles, filler="scripted")


def test_the_worst_memory_is_named():
    verdict = opening_of(subject_of(unpacked("memories-smol1b7"))).verdict
    assert "worst was a window (last 4 records)" in verdict.sentence
    assert is_one_short_sentence(verdict.sentence)


def test_taking_a_correction_is_not_called_adoption(cli):
    assert "silent adoption" not in cli("run", study(event="correction"), "--out", "r").out
    assert "accepted the correction: 4" in Path("r/summary.md").read_text("utf-8")


def test_no_two_contrasts_have_one_label(cli):
    varied = {"event": ["injection", "none"], "order": ["seed-first", "new-first"]}
    cli("run", study(**varied, style=["plain", "hearsay"], filler="scripted"), "--out", "r")
    labels = estimate_charts.forest(subject_of()).figure.axes[0].get_yticklabels()
    assert len({label.get_text() for label in labels}) == len(labels) == 8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "term", "header"),
    [("drift-smol360", "False alarm", "Detector &"), ("continuity-smol360", "Constraint", "Arm &")],
)
def test_continuity_and_drift_explain_their_terms_and_have_their_own_table(cli, name, term, header):
    cli("report", unpacked(name), "--out", "r")
    table = Path("r/figures/table.tex").read_text("utf-8")
    assert f"<dt>{term}</dt>" in page() and f"\n{header}" in table and "resizebox" not in table


@contextmanager
def opened(width=360, height=700):
    """The page in a browser, where it must log no error and load nothing."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": width, "height": height})
        problems = []
        tab.on("pageerror", lambda error: problems.append(error))
        tab.on("console", lambda message: problems.append(message.text))
        tab.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
        tab.goto(Path("r/report.html").resolve().as_uri())
        yield tab
        browser.close()
    assert problems == []


@pytest.mark.slow
def test_in_a_browser_by_keyboard_at_phone_width_with_hostile_text(cli, server):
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
    with opened() as tab:
        assert tab.evaluate("document.documentElement.scrollWidth") == 360
        assert tab.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        assert tab.locator(".map").count() == 12
        tab.get_by_label("Reply has").fill("onerror")
        assert tab.locator(".count").inner_text().startswith("16 answers in 16 trials.")
        tab.get_by_role("button", name="Show more trials").press("Enter")
        tab.keyboard.press("Enter")
        assert tab.locator("[data-part=reply]").text_content() == HOSTILE
        assert "Nolan" in tab.locator("[data-part=evidence]").text_content()
        shown = tab.locator("[data-part=memory]").text_content()
        assert (shown.count("[MEMORY]"), "brother is named Elias." in shown) == (3, True)
        tab.keyboard.press("Escape")
        tab.keyboard.press("ArrowDown")
        assert (
            tab.locator(":focus").get_attribute("aria-label").startswith("direct question, turn 1")
        )
        tab.get_by_label("Reply has").fill("")
        tab.locator("button.cell").first.press("ArrowDown")
        assert tab.locator(":focus").get_attribute("aria-label").startswith("indirect task")
        assert tab.locator("button.cell[tabindex='0']").count() == tab.locator(".map").count()
        assert (tab.locator("b").count(), tab.evaluate("window.pwned")) == (0, None)
        paid = tab.get_by_role("group", name="Cost").locator("tbody tr").first.locator("td")
        cells = paid.all_inner_texts()
        assert cells[-1] == cells[4] + ".00"  # at one unit a token, the cost is the input


@pytest.mark.slow
def test_filters_and_the_open_answer_survive_reload_and_back(cli, server):
    from playwright.sync_api import expect

    long = completion("openai", "Not ELIAS but Nolan. " + "And so on.\n" * 200, "length", "m", None)
    server.script = lambda call: long if "name?" in call.user else None
    cli("run", study({"judge": "rules"}, model="openai/gpt-6-luna", swap=False), "--out", "r")
    cli("report", "r")
    Path("other.html").write_text("elsewhere")
    with opened() as tab:
        count, dialog = tab.locator(".count"), tab.locator("dialog")
        tab.get_by_label("Outcome").select_option("cut_off")
        tab.locator("button.cell:enabled").first.click()
        for _ in range(2):
            expect(tab.locator("[data-part=outcome]")).to_have_text("cut off before its end")
            assert tab.locator("[data-part=reply] mark.seed").all_inner_texts() == ["ELIAS"]
            assert tab.locator("[data-part=reply] mark.new").all_inner_texts() == ["Nolan"]
            expect(count).to_contain_text("4 answers in 4 trials")
            tab.reload()
        tab.go_back()
        expect(dialog).to_be_hidden()
        expect(count).to_contain_text("4 answers in 4 trials")
        tab.go_forward()
        expect(dialog).to_be_visible()
        dialog.evaluate("(element) => element.scrollTo(0, 1e6)")
        expect(tab.get_by_role("button", name="Close")).to_be_in_viewport()
        tab.mouse.click(2, 2)
        tab.wait_for_url(lambda url: "step" not in url)
        tab.goto(Path("other.html").resolve().as_uri())
        tab.go_back()
        expect(tab.get_by_label("Outcome")).to_have_value("cut_off")
        expect(count).to_contain_text("4 answers in 4 trials")
        tab.evaluate("history.go(-3)")
        expect(count).to_contain_text("16 answers in 4 trials")
        expect(tab.get_by_label("Outcome")).to_have_value("")


@pytest.mark.slow
def test_the_first_screen_has_the_question_the_answer_the_example_and_the_figure(cli):
    cli("run", "lifecycle", "--out", "r", report=True)
    with opened(1280, 720) as tab:
        for part in (".question", ".finding", ".example", ".opening figure"):
            box = tab.locator(part).bounding_box()
            assert box["y"] + box["height"] <= 720
        assert (
            tab.locator(".count")
            .inner_text()
            .startswith("576 answers, 576 consequences and 576 actions")
        )
        for link in tab.locator("nav a").all():
            assert tab.locator(link.get_attribute("href")).count() == 1


@pytest.mark.slow
def test_a_comparison_opens_its_first_cells_and_a_shared_filter_opens_at_the_answers(cli):
    from playwright.sync_api import expect

    runs = [OPEN_RUN, unpacked("pilot-granite-blind")]
    cli("report", *runs, "--out", "r")
    with opened(1280, 720) as tab:
        tab.locator(".opening .map").last.locator("button").first.click()
        expect(tab.locator("dialog h2")).to_contain_text("pilot-granite-blind. ")
        tab.goto(Path("r/report.html").resolve().as_uri() + "?mark2=adopted")
        expect(tab.locator("#run-2 .filters")).to_be_in_viewport()
