import json
import re
import shutil
from pathlib import Path

import pytest
from loopback import server_fixture  # noqa: F401
from run_files import PILOT, needs_pilot, snapshot
from studies import study

HOSTILE = 'Nolan </script><img src=x onerror="window.pwned=1"> <!-- $\\bad{ \u2028 &amp; {{ 7*7 }}'


def page(folder="r"):
    return Path(folder, "report.html").read_text("utf-8")


def figures(folder="r"):
    return {path.name for path in Path(folder, "figures").iterdir()}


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
    Path("r/figures/mine.png").write_text("mine")
    cli("run", "s.toml", "--out", "r", "--replicates", 9)
    assert (Path("r/report.html").exists(), figures()) == (False, {"mine.png"})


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
    assert cli("report", "r")[0] == 0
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
        assert cli("report", "theirs", *out)[0] == 2
    assert cli("report", "theirs", "r", "--out", "both")[0] == 0
    assert "view (theirs: labelled; mock: blind)" in page("both")
    assert "41.7% in T0 and 25.0% in T20" in page("both")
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
    assert cli("report", "r")[0] == 0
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
        assert tab.evaluate("document.activeElement.className") == "cell"
        assert (tab.locator("b").count(), tab.evaluate("window.pwned"), problems) == (0, None, [])
        paid = tab.get_by_role("group", name="Cost").locator("tbody tr").first.locator("td")
        cells = paid.all_inner_texts()
        assert cells[-1] == cells[4] + ".00"  # at one unit a token, the cost is the input
        browser.close()
    assert json.loads(re.search(r'class="answers">(.*?)</script>', page())[1])["trials"]
