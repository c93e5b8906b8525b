"""The coordinator's pages, in a real browser."""

import base64
import http.server
import json
import re
import signal
import ssl
import threading
import urllib.request

import pytest
from paths import BIN_DIR
from selenium.webdriver.common.keys import Keys

from .fleet import Fleet
from .identity import certificate, token
from .loopback import fetch, free_port
from .project import PYTEST, wait_for
from .test_run_page import copied_rerun, harness_with
from .test_verdicts import change, push

GATED = """
import os, time, pytest
def wait(name):
    while not os.path.exists(os.path.join(os.environ["HOME"], name)): time.sleep(0.02)
def test_first(): time.sleep(0.1); assert 0, "too soon"
def test_gated(): wait("go")
def test_last(): wait("end")
"""
TRUE = ["--runner", "command", "--", "true"]


def name_it(project, name):
    project.write("muster.toml", f"project = '{name}'")


def start_gated(project, fleet, browser, site=None):
    project.write("test_a.py", GATED)
    running = project.start("run", "--", *PYTEST)
    wait_for(lambda: "r-1" in project.muster("runs").out)
    browser.open(f"{site or fleet.site}/runs/r-1")
    return running


def finish(project, running, browser):
    project.write("../go", "")
    project.write("../end", "")
    run = running.wait()
    wait_for(lambda: browser.driver.title == "r-1 failed")
    return run


def states(browser):
    return dict(re.findall(r"::test_(\w+)\s+(.+)", browser.text("#grid tbody")))


def test_progress_arrives_in_place(project, fleet, browser):
    fleet.start()
    running = start_gated(project, fleet, browser)
    browser.driver.execute_script("window.same = true")
    wait_for(lambda: browser.driver.title == "r-1 queued")
    assert browser.texts("#legs .pill") == ["queued"]
    browser.press("/", "test_")
    fleet.add_worker("one", "--slots", 1)
    wait_for(lambda: states(browser) == {"first": "failed", "gated": "running", "last": "waiting"})
    assert "1 failure blocks this run" in browser.text("#problems")
    wait_for(
        lambda: re.search(r"[2-9] s test_a.py::test_gated .* on one", browser.text("#running"))
    )
    assert re.search(r"1 of 3, about .* left", browser.text("#legs"))
    assert re.search(r"\d s so far, about .* left", browser.text("#facts"))
    browser.look("live")

    project.write("../go", "")
    wait_for(lambda: states(browser) == {"first": "failed", "gated": "passed", "last": "running"})
    assert browser.each("input", "[e.value, e === document.activeElement]") == [["test_", True]]
    browser.open(f"{fleet.site}/runs/r-1#leg=pytest/cpu&test=test_a.py::test_last")
    browser.driver.execute_script("window.same = true")
    run = finish(project, running, browser)
    assert "Attempt 1: passed" in browser.text("dialog") and not browser.texts("#running")
    assert browser.driver.execute_script("return window.same") and run.report["url"] in run.out
    browser.press(Keys.ESCAPE)
    assert copied_rerun(browser) == re.search(r"rerun: (.*)", run.out)[1]


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_page_says_that_it_is_stale_and_recovers(project, fleet, browser, signal_number):
    web = ["--web-listen", f"127.0.0.1:{free_port()}"]
    fleet.start(*web).add_worker("one", "--slots", 1)
    running = start_gated(project, fleet, browser, f"http://{web[1]}")
    browser.wait("test_gated", "#running")
    fleet.coordinator.send_signal(signal_number)
    browser.wait("This page is stale")
    assert "last seen running" in browser.text("h1")
    browser.look("stale")
    if signal_number == signal.SIGKILL:
        fleet.restart(*web)
    else:
        fleet.coordinator.send_signal(signal.SIGCONT)
    wait_for(lambda: "stale" not in browser.text())
    finish(project, running, browser)
    assert states(browser) == {"first": "failed", "gated": "passed", "last": "passed"}


def test_a_standby_says_so_and_shows_the_page_once_it_leads(project, postgres, browser):
    project.env["MUSTER_DATABASE"] = postgres.new_database()
    first = Fleet(project).start()
    first.add_worker("one")
    name_it(project, "p")
    project.muster("run", *TRUE)
    second = Fleet(project).start()
    address = f"{second.site}/test?project=p&id=true"
    assert fetch(address)[0] == 503
    browser.open(address)
    assert "it does not lead" in browser.text("#error")
    browser.look("standby")
    first.coordinator.kill()
    browser.wait("passed", "#results")


def test_a_projects_page_has_mains_health_its_worst_tests_and_their_past(project, fleet, browser):
    fleet.start().add_worker("one", "--slots", 1)
    name_it(project, "p")
    odd = "k/a*b & <i>" + "x" * 600
    for number, commit in enumerate("abc"):
        metrics = {"sqnr_db": 40 - number, "max_error_over_bound": [0.1, 0.2, "nan"][number]}
        results = {
            "slow": {"seconds": 9},
            odd: {"outcome": "failed" if commit == "c" else "passed", "metrics": metrics},
        }
        project.muster("run", *push(commit * 40), *harness_with(project, results))
    flaky = ["--runner", "command", "--", "sh", "-c", "! mkdir ~/once"]
    project.muster("run", "--retries", 1, *change("c" * 40), *flaky)

    browser.open(fleet.site)
    browser.follow("#runs td a", "p")
    health = [text.split() for text in browser.texts("#health tbody tr")]
    assert [(row[0][0], row[-1]) for row in health] == [
        ("c", "failed"),
        ("b", "passed"),
        ("a", "passed"),
    ]
    assert "mkdir" in browser.text("#flakiest") and browser.texts("#slowest th a")[0] == "slow"
    browser.look("project")
    browser.find("input[type=search]").send_keys("a*b &")
    browser.follow("form button")
    browser.follow("#found th a")
    assert "first bad: cccccccccc, last good: bbbbbbbbbb" in browser.text("#record")
    assert browser.texts("#results .pill") == ["failed", "passed", "passed"]
    heights = [box["top"] for box in browser.boxes("[data-metric=sqnr_db] circle")]
    assert len(heights) == 3 and heights == sorted(heights, reverse=True)
    browser.look("test")
    browser.follow("[data-metric=max_error_over_bound] circle.bad")
    assert browser.driver.title == "r-3 failed" and browser.text("dialog h2") == odd
    browser.follow("dialog a", "Its history")
    assert len(browser.texts("#results .pill")) == 3


def test_reruns_and_bisections_do_not_look_like_pushes(project, fleet, browser):
    name_it(project, "p")
    source = "state = []\ndef test_a(): state.append(1)\ndef test_b(): assert not state"
    project.write("test_a.py", source)
    fleet.start().add_worker("one", "--slots", 1)
    project.muster("run", *push("a"), "--", *PYTEST)
    project.muster("rerun", "r-1")
    project.muster("bisect", "r-1", "test_a.py::test_b")
    browser.open(fleet.site)
    *trials, rerun, first = browser.texts("#runs tbody tr")
    assert trials and all("bisecting r-1" in row and "push" not in row for row in trials)
    assert "rerun of r-1" in rerun and "push" not in rerun and "push" in first
    browser.look("reruns")
    browser.open(f"{fleet.site}/?event=push")
    assert browser.texts("#runs tbody th") == ["r-1"]
    browser.open(f"{fleet.site}/project?project=p")
    assert ["rerun of" in row for row in browser.texts("#health tbody th")] == [True, False]
    browser.open(f"{fleet.site}/runs/r-2")
    assert "push" not in browser.text("#facts")
    browser.follow("h1 .mark a", "r-1")
    assert browser.driver.title == "r-1 failed"


def test_a_run_is_found_among_119(project, fleet, browser):
    fleet.start().add_worker("one")
    project.muster("run", *push("a"), "--runner", "command", "--", "false")
    project.muster(
        "run", *change("a"), "--ref", "refs/heads/Needle", "--runner=command", "--", "false", "2"
    )
    for _ in range(117):
        project.muster("run", "--detach", "--available", "--on", "h100", *TRUE)
    browser.open(fleet.site)
    seen = browser.texts("#runs tbody th")
    while "Older runs" in browser.text(".pager"):
        browser.follow(".pager a", "Older runs")
        seen += browser.texts("#runs tbody th")
    assert seen == [f"r-{n}" for n in range(119, 0, -1)] and "no older" in browser.text(".pager")
    browser.follow("select[name=status] option", "failed")
    assert browser.texts("#runs tbody th") == ["r-2", "r-1"]
    browser.driver.back()
    wait_for(lambda: browser.each("select[name=status]", "e.value") == [""])
    browser.follow("select[name=status] option", "failed")
    browser.find("input[type=search]").send_keys("needle")
    browser.follow("form button")
    assert browser.texts("#runs tbody th") == ["r-2"]
    browser.follow("#runs tbody th a")
    browser.follow("#problems summary a", "r-1")
    assert browser.driver.title == "r-1 failed"


def test_states_of_workers_and_legs_are_named_and_long_names_fit(project, fleet, browser):
    fleet.start("--allow-simulated").add_worker("<i>good", "--slots", 1)
    browser.open(fleet.site)
    project.env["ROTTEN"] = "1"
    fleet.add_worker("bad", "--slots", 2)
    project.run_commands(*[f"test -z $ROTTEN && sleep 0.05 # {n}" for n in range(30)])
    fleet.add_worker("sick", "--slots", 0, "--simulate", "h100", "--gpu-check", "! echo wrong sums")
    name_it(project, "example.com/" + "p" * 150)
    long = ["--ref", "refs/heads/" + "b" * 150]
    hardware = ["--on", "h100", "--on", "mi300"]
    project.muster("run", "--detach", *long, "--event", "pull_request", *hardware, *TRUE)
    browser.wait("true/h100 queued; true/mi300 withheld", "#runs")
    assert browser.texts("#runs .pill") == ["queued", "passed"]
    browser.wait("wrong sums", "#workers")
    pills = "[e.cells[0].innerText, [...e.querySelectorAll('.pill')].map(p => p.innerText)]"
    assert dict(browser.each("#workers tbody tr", pills)) == {
        "<i>good": ["free"],
        "bad": ["taken out"],
        "sick": ["1 GPU in quarantine"],
    }
    browser.look("fleet")
    browser.open(f"{fleet.site}/runs/r-2")
    assert browser.texts("#legs .pill") == ["queued", "withheld"]
    browser.look("queued")


def test_what_is_not_there_has_a_page_with_a_way_home(project, fleet, browser):
    fleet.start()
    for path, code, says in [
        ("runs/r-7", 404, 'there is no run "r-7"'),
        ("runs/<img src=x>/deeper", 404, "<img src=x>"),
        ("elsewhere", 404, "no such page"),
        ("project?project=none", 404, 'there is no project "none"'),
        ("test?project=none&id=a", 404, 'has no test "a"'),
        ("test?id=a", 400, "names no project"),
        ("?before=x", 400, "must name a run"),
    ]:
        address = f"{fleet.site}/{path}".replace(" ", "%20")
        assert fetch(address)[0] == code
        browser.open(address)
        assert says in browser.text("#error") and not browser.texts("img")
        browser.follow("p a", "All runs")
        assert "No run was found" in browser.text("#runs")
    browser.open(f"{fleet.site}/runs/r-7")
    browser.look("error")


def test_a_real_kernel_run_has_its_plots(project, fleet, browser):
    fleet.start().add_worker("one")
    project.write("muster.toml", "[suite.k]\nrunner = 'kernels'")
    cases = project.shell(f"{BIN_DIR}/muster-kernels-cpu --list").stdout.split()
    chosen = [case for case in cases if case.startswith("portable/")][::23]
    browser.open(project.muster("run", *(f"--test={case}" for case in chosen)).report["url"])
    assert browser.texts("#metrics h3")[:2] == ["Greatest error", "Signal to noise"]
    assert browser.texts("#metrics circle") and not browser.texts("#metrics circle.bad")
    browser.look("kernels")


@pytest.fixture
def proxy():
    """Serves `upstream` under /ci/muster, and takes that off the path if it `strips`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            rest = self.path.removeprefix("/ci/muster")
            path = "/" + rest.lstrip("/") if server.strips else self.path
            code, text = fetch(server.upstream + path) if rest != self.path else (404, "outside")
            self.send_response(code or 502)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(text.encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("strips", [True, False])
def test_pages_work_behind_a_path_prefix(project, fleet, browser, proxy, strips):
    site = f"http://127.0.0.1:{proxy.server_port}/ci/muster"
    fleet.start("--web-url", site + "/").add_worker("one", "--slots", 1)
    proxy.upstream, proxy.strips = fleet.site, strips
    running = start_gated(project, fleet, browser, site)
    assert finish(project, running, browser).report["url"] == f"{site}/runs/r-1"
    browser.click("#problems summary a")
    browser.follow("dialog a", "Its history")
    browser.follow("h1 a:last-child")
    browser.wait("Slowest")
    for path in ["", "/", "/runs/r-9"]:
        browser.open(site + path)
        assert all(address.startswith(site + "/") for address in browser.each("a", "e.href"))


def test_each_route_needs_a_token_and_keeps_to_its_project(project, fleet, browser):
    authority, _ = certificate(project.scratch, "server")
    files = {name: token(project.scratch, name) for name in ["ci", "worker", "foreign"]}
    ci, worker, foreign = (path.read_text().strip() for path in files.values())
    config = """
        tls = { certificate = "server.pem", key = "server.key" }
        token.ci = { file = "ci.token", role = "client" }
        token.worker = { file = "worker.token", role = "worker" }
        token.foreign = { file = "foreign.token", role = "client", project = "other" }
    """
    fleet.start("--config", project.write("../fleet.toml", config), "--web-listen", "127.0.0.1:0")
    fleet.add_worker("one", "--tls-ca", authority, "--token-file", files["worker"])
    options = ["--tls-ca", authority, "--token-file", files["ci"]]
    name_it(project, "secret")
    url = project.muster("run", *options, *TRUE).report["url"]
    name_it(project, "other")
    project.muster("run", *options, *TRUE)
    site = url.removesuffix("/runs/r-1")
    context = ssl.create_default_context(cafile=authority)

    def get(password, path, data=None):
        header = {"Authorization": "Basic " + base64.b64encode(f"me:{password}".encode()).decode()}
        return fetch(urllib.request.Request(site + path, data, header), context)

    assert site.startswith("https://") and get(ci, "/", b"x")[0] == 404
    own = [
        "/runs/r-1?",
        "/?project=secret",
        "/project?project=secret",
        "/test?project=secret&id=true",
    ]
    for path in own + [f"{path}&news=1" for path in own]:
        # The run is in the cache by the time that the other project's token asks.
        answers = [get(word, path) for word in [ci, "", "guess", worker, foreign]]
        assert [code for code, _ in answers] == [200, 401, 401, 403, 403], path
        assert not any("secret" in text for _, text in answers[1:])
    for path in ["/?", "/?q=secret", "/project?", "/test?id=true"]:
        code, text = get(foreign, path + "&news")
        assert code == 200 and {run["run"] for run in json.loads(text)["runs"]} <= {"r-2"}

    browser.open(site.replace("://", f"://me:{foreign}@") + "/")
    assert browser.texts("#runs tbody th") == ["r-2"]
    project.muster("run", *options, *TRUE)
    browser.wait("r-3", "#runs")
    browser.follow("#runs tbody th a", "r-2")
    assert browser.driver.title == "r-2 passed"
    browser.open(url)
    assert "Not allowed" in browser.text("h1")
