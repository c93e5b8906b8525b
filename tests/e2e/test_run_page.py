"""A run's page, as --html writes it, in a real browser."""

import json
import re
import signal
import sys

import pytest
from paths import BIN_DIR
from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from .browser import DESK, PHONE
from .project import PYTEST, wait_for
from .test_rendered_reports import MARKUP, ODD
from .test_verdicts import change, push

TROUBLES = """
import os, time, pytest
CHANGED = "CHANGED" in os.environ
def deep(n): return deep(n - 1) if n else 1 / 0
def test_new(): CHANGED and deep(2)
def test_flake():
    if CHANGED and not os.path.exists("once"): os.mkdir("once"); assert 0, "by chance"
def test_broken(): assert 1 == 2
def test_crash(): CHANGED and os.abort()
def test_hang(): CHANGED and time.sleep(600)
def test_lost():
    if CHANGED: pytest.skip("no more")
def test_quarantined(): assert 0
def test_ruled_out(): pass
def test_fine(): pass
"""
RULES = f"""
[suite.unit]
run = {json.dumps([*PYTEST, "--continue-on-collection-errors"])}
[[rule]]
tests = '*quarantined'
action = 'quarantine'
reason = 'see #1'
[[rule]]
tests = '*ruled_out'
action = 'skip'
reason = 'see #2'
"""

# Reports the results that results.json holds.
HARNESS = """
import json, os
results = json.load(open("results.json"))
events = open(int(os.environ["MUSTER_EVENT_FD"]), "w")
def send(event, **fields): print(json.dumps({"event": event, **fields}), file=events, flush=True)
send("ready")
for command in map(json.loads, open(int(os.environ["MUSTER_COMMAND_FD"]))):
    if command["op"] == "list":
        for name in results: send("test", id=name)
        send("listed")
    for name in command.get("tests", []):
        send("started", id=name)
        send("result", id=name, **{"outcome": "passed", **results[name]})
"""


def show(project, browser, *arguments, **more):
    page = project.scratch / "page.html"
    run = project.muster("run", "--html", page, *arguments, **more)
    assert run.code in (0, 1), run
    browser.open(page)
    return run


def harness_with(project, results):
    project.write("results.json", json.dumps(results))
    return ["--runner", "line", "--", sys.executable, project.write("harness.py", HARNESS)]


def show_troubles(project, browser, *flags):
    project.write("test_a.py", TROUBLES)
    project.write("muster.toml", RULES)
    project.muster("run", *push("a"))
    project.write("test_b.py", "import nothing")
    options = ["-j", 2, "--retries", 1, "--timeout", "2s", *change("a"), *flags]
    return show(project, browser, *options, env={"CHANGED": "1"})


def problems(browser):
    """The summaries under each heading."""
    found = {}
    for tag, text in browser.each("#problems :is(h2, summary)", "[e.tagName, e.innerText]"):
        if tag == "H2":
            under = found[text] = []
        else:
            under.append(text)
    return found


def names_in(texts):
    return sorted(name for text in texts for name in re.findall(r"::test_(\w+)", text)[:1])


def rows(browser):
    return names_in(browser.texts("#grid tbody th"))


def choose(browser, label, value):
    Select(browser.find(f"select[aria-label={label}]")).select_by_value(value)


def test_the_first_screen_says_what_blocks_and_why_and_the_filters_find_it(project, browser):
    show_troubles(project, browser)
    (title, blocking), (other_title, others) = problems(browser).items()
    assert title == "3 failures and 1 error block this run"
    assert other_title == "2 failures, 1 flaky test and 1 missing test do not block"
    assert names_in(blocking) == ["crash", "hang", "new"]
    assert names_in(others) == ["broken", "flake", "lost", "quarantined"]
    assert "collection error" in blocking[0] and "No module named 'nothing'" in blocking[0]
    assert all("it passed" in text for text in blocking[1:])
    assert all(word in "".join(blocking) for word in ["crashed", "timed out", "ZeroDivisionError"])
    assert browser.in_first_screen("#problems summary")
    browser.look("troubles")
    browser.resize(PHONE)
    assert browser.in_first_screen("#problems h2.bad + div summary")

    choose(browser, "outcome", "failed")
    assert rows(browser) == ["broken", "crash", "hang", "new", "quarantined"]
    browser.click("#legs a", "1 failed")
    assert rows(browser) == ["new"]
    choose(browser, "outcome", "blocking")
    assert rows(browser) == ["crash", "hang", "new"]
    choose(browser, "outcome", "skipped")
    assert rows(browser) == ["lost", "ruled_out"]
    assert browser.each("#grid td button", "[e.innerText, e.className]") == [
        ["skipped", "faint"],
        ["skipped by a rule", "faint"],
    ]


def test_flags_decide_whether_flakes_and_missing_tests_block(project, browser):
    show_troubles(project, browser, "--fail-on-flaky", "--fail-on-missing")
    (title, blocking), (_, others) = problems(browser).items()
    assert title == "3 failures, 1 flaky test, 1 error and 1 missing test block this run"
    assert names_in(others) == ["broken", "quarantined"]
    assert "--fail-on-flaky" in blocking[-2] and "--fail-on-missing" in blocking[-1]
    choose(browser, "outcome", "blocking")
    assert rows(browser) == ["crash", "flake", "hang", "new"]


def test_the_address_holds_the_view(project, browser):
    odd = "b & #2=+% é"
    results = {"a1": {}, "b1": {}, odd: {"outcome": "failed", "message": "why"}}
    show(project, browser, *harness_with(project, results))

    def view():
        fields = browser.each("#grid :is(input, select)", "e.value")
        return [*fields, browser.texts("#grid tbody th"), browser.texts("dialog h2")]

    seen = [view()]
    for step in (
        lambda: browser.press("/", "B", " "),
        lambda: choose(browser, "outcome", "failed"),
        lambda: browser.click("#grid td button"),
    ):
        step()
        seen.append(view())
    assert seen[-1] == ["B ", "failed", [odd], [odd]] and seen[1][2] == [odd, "b1"]
    address = browser.driver.current_url
    browser.driver.refresh()
    assert view() == seen[-1]
    for earlier in reversed(seen[:-1]):
        browser.driver.back()
        wait_for(lambda earlier=earlier: view() == earlier)
    browser.open(address)
    assert view() == seen[-1]
    browser.press(Keys.ESCAPE)
    assert view() == seen[-2]


def copied_rerun(browser):
    browser.click("#problems .rerun button")
    browser.press("/", Keys.CONTROL + "v")
    return browser.each("#grid input", "e.value")[0]


@pytest.mark.parametrize("keys", ["", "matrix.mode = ['a b']", "setup = 'true'"])
def test_the_rerun_command_is_the_terminals(project, browser, keys):
    test = "import pytest\n@pytest.mark.parametrize('x', ['two  spaces'])\ndef test_a(x): assert 0"
    project.write("test_a.py", test)
    project.write("muster.toml", f"[suite.unit]\nrun = {json.dumps(PYTEST)}\n{keys}")
    run = show(project, browser)
    command = re.search(r"rerun: (.*)", run.out)[1]
    assert "two  spaces" in command and browser.texts(".rerun code") == [command]
    assert copied_rerun(browser) == command


def test_the_timeline_shows_idle_slots(project, browser):
    project.write("muster.toml", "[suite.a]\ncommands = ['sleep 1']")
    show(project, browser, "-j", 4)
    filled = re.search(r"(\d+)% of 4 slots, of which 3 stayed idle", browser.text("#timeline"))
    assert int(filled[1]) <= 25
    assert browser.texts("#timeline .name").count("idle slot") == 3


@pytest.mark.parametrize("runner", ["pytest", "command", "gtest"])
def test_a_cancelled_run_names_the_test_that_held_it_up(project, fleet, browser, runner):
    project.write("test_a.py", "import time\ndef test_a(): pass\ndef test_long(): time.sleep(600)")
    name, *arguments = {
        "pytest": ["test_a.py::test_long", "--", *PYTEST],
        "command": ["sleep 600", "--runner", "command", "--", "sleep", 600],
        "gtest": ["Slow.Hangs", "--", BIN_DIR / "gtest_sample", "--gtest_filter=Slow.Hangs"],
    }[runner]
    fleet.start().add_worker("one", "--slots", 1)
    page = project.scratch / "page.html"
    running = project.start("run", "--html", page, *arguments)
    wait_for(lambda: "r-1" in project.muster("runs").out)
    browser.open(f"{fleet.site}/runs/r-1")
    browser.wait(name, "#running")
    running.process.send_signal(signal.SIGINT)
    assert "INTERRUPTED" in running.wait().out
    browser.open(page)
    assert f"It was held up by {name}" in browser.text("#timeline")
    assert browser.texts("#timeline rect.doubt") and name in browser.text("#problems")
    assert "interrupted" in browser.texts("#grid td button")
    browser.look(f"cancelled-{runner}")


def test_plots_draw_and_name_the_worst_case_and_drop_no_row(project, browser):
    results = {
        f"cpu/kernel{row:02}/case{n}": {"metrics": {"max_error_over_bound": (n + 1) / 100}}
        for row in range(70)
        for n in range(20)
    }
    for name, value in {"zero": 0, "near": 1.001, "nan": "nan"}.items():
        outcome = "passed" if value == 0 else "failed"
        metrics = {"max_error_over_bound": value, "sqnr_db": "inf" if value == 0 else 31}
        results[f"cpu/last/{name}"] = {"outcome": outcome, "metrics": metrics}
    show(project, browser, *harness_with(project, results))
    plot = "[data-metric=max_error_over_bound]"
    assert browser.text(f"{plot} .worst") == "Worst: NaN in cpu/last/nan"
    axis = browser.text(f"{plot} .axis")
    assert all(part in axis for part in ["in multiples of its bound", "The limit is 1", "NaN"])
    assert "in dB" in browser.text("[data-metric=sqnr_db] .axis")
    browser.look("plots")
    browser.click(f"{plot} button", "Show all 71 rows")
    assert len(browser.texts(f"{plot} line.limit")) == 71

    for size in (DESK, PHONE):
        browser.resize(size)
        dots = browser.driver.find_elements("css selector", f"{plot} circle")
        for dot in dots[:3] + dots[-4:]:
            browser.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", dot)
            ActionChains(browser.driver, duration=0).click(dot).perform()
            assert dot.get_attribute("textContent").startswith(browser.text("dialog h2") + ":")
            browser.press(Keys.ESCAPE)
    assert len(browser.texts(f"{plot} circle.bad")) == 2


def test_names_and_results_stay_together_with_nine_legs(project, browser):
    commands = ["true " + "a_long_name_" * 12, "test $MUSTER_MATRIX_TORCH != nightly"]
    matrix = "matrix.torch = ['2.8', '2.9', 'nightly']\nmatrix.python = ['3.10', '3.11', '3.12']"
    project.write("muster.toml", f"[suite.unit]\ncommands = {json.dumps(commands)}\n{matrix}")
    show(project, browser)
    browser.look("nine-legs")
    for size in (DESK, PHONE):
        browser.resize(size)
        boxes = browser.boxes("#grid tbody th, #grid td button")
        assert len(boxes) == 20 and all(0 <= box["left"] < box["right"] <= size[0] for box in boxes)
        titles = browser.each("#grid td", "getComputedStyle(e, '::before').content")
        assert len(set(titles)) == 9
        assert all(box["height"] >= 11 for box in browser.boxes("#timeline :is(text, .name > *)"))


def test_output_is_shown_as_a_terminal_shows_it(project, browser):
    project.write("wrong.cc", "int main() { int unused; return missing; }")
    bars = r"printf '10%%\r20%%\r100%%\nab\bc\none\ntwo\n\033[2A\033[2Kuno\n\n'"
    compiler = "g++ -Wall -fdiagnostics-color=always -fdiagnostics-urls=always wrong.cc"
    project.write("build.sh", f"{bars}; seq 300; {compiler}; seq 300; exit 1")
    show(project, browser, "--runner", "command", "--", "sh", "build.sh")
    assert "\\x" not in browser.text() and "\x1b" not in browser.text()
    assert browser.texts("pre")[-1].startswith("100%\nac\nuno\ntwo\n1\n")
    assert "[-Wunused-variable]" in browser.text("pre") and "error:" in browser.text(".ansi1.bold")
    assert_opens_at(browser, "was not declared")
    browser.look("compiler")


def assert_opens_at(browser, text):
    def is_in_view():
        line, block = browser.boxes("pre .error")[0], browser.boxes("pre:has(.error)")[0]
        return block["top"] <= line["top"] < line["bottom"] <= block["bottom"]

    assert text in browser.texts("pre .error")[0]
    wait_for(is_in_view)


@pytest.mark.parametrize(
    ("ending", "style", "error"),
    [
        ("1 / 0", "long", "ZeroDivisionError"),
        ("1 / 0", "native", "ZeroDivisionError"),
        ("os.abort()", "long", "Fatal Python error"),
    ],
)
def test_a_long_traceback_opens_at_the_error_without_pytests_frames(
    project, browser, ending, style, error
):
    calls = "".join(f"def f{n}(): f{n + 1}()\n" for n in range(30))
    project.write("test_a.py", f"import os\n{calls}def f30(): {ending}\ndef test_a(): f0()")
    show(project, browser, "--", *PYTEST, f"--tb={style}")
    assert_opens_at(browser, error)
    assert "f17" in browser.text("pre") and not re.search("_pytest|pluggy", browser.text("pre"))
    if ending == "os.abort()":
        browser.click("#problems button", "of pytest's own")
        assert "pluggy" in browser.text("pre")


def test_reuse_ranks_and_the_difference_from_main_are_shown(project, browser):
    project.write("test_same.py", "def test_same(): pass")
    project.write("test_a.py", "def test_a(): assert 'left' == 'right'")
    project.write("test_b.py", "import nothing")
    command = ["--reuse", "--", *PYTEST, "--continue-on-collection-errors"]
    project.muster("run", *push("a"), *command)
    project.write("test_a.py", "def test_a(): raise KeyError('other')")
    show(project, browser, *change("a"), *command)
    (failure,), (error,) = problems(browser).values()
    assert "it failed in another way" in failure and "KeyError" in failure
    assert "broken on main: " in error
    assert "reused 1 of 2 tests, from r-1" in browser.text("#reuse")
    assert "1 ran: " in browser.text("#reuse")
    browser.look("reuse")

    project.write("test_r.py", "import os\ndef test_r(): assert os.environ['RANK'] == '0'")
    command = json.dumps([*PYTEST, "test_r.py"])
    project.write("muster.toml", f"[suite.r]\nrun = {command}\nranks = 2")
    show(project, browser, "-j", 2)
    assert "rank 1" in browser.text("#problems summary")


def test_many_failures_of_one_cause_lead_to_the_grid(project, browser):
    results = {f"t{n}": {"outcome": "failed", "message": "illegal address"} for n in range(300)}
    results |= {
        f"u{n}": {"outcome": "failed", "message": "".join(chr(97 + int(d)) for d in str(n))}
        for n in range(250)
    }
    show(project, browser, *harness_with(project, {**results, "fine": {}}))
    assert browser.text("#problems h2") == "550 failures block this run"
    assert "The grid has 51 more causes" in browser.text("#problems")
    browser.look("many")
    browser.click("#problems summary b", "and 299 more")
    browser.wait("All 300 with this cause")
    browser.click("#problems a", "All 300")
    assert browser.text("#grid [role=status]").startswith("300 tests with one cause")


def test_the_page_shows_users_text_as_text_and_works_by_keyboard(project, browser):
    project.write("test_a.py", ODD)
    show(project, browser, "--retries", 1, "--suite", "<b>", "--", *PYTEST)
    assert browser.driver.title == "r-1 failed" and not browser.texts("img, td b")
    new, flaky = browser.texts("#problems details")
    assert new.startswith("new") and flaky.startswith("flaky")
    assert MARKUP + " red \\x07\\x00\\u202e" in new
    assert browser.texts("#timeline rect.bad")

    browser.press("/", "ODD")
    assert [MARKUP in row for row in browser.texts("#grid tbody tr")] == [True, False]
    browser.press(Keys.TAB, Keys.TAB, Keys.DOWN, Keys.ENTER)
    assert "test_odd[plain]" in browser.text("dialog")
    browser.press(Keys.ESCAPE, Keys.UP, Keys.ENTER)
    assert len(browser.texts("dialog h3")) == 2 and not browser.texts("img")
    browser.look("dialog")

    def background(scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        colour = browser.each("body", "getComputedStyle(e).backgroundColor")[0]
        return int(re.search(r"\d+", colour)[0])

    assert background("dark") < 50 and background("light") > 200
