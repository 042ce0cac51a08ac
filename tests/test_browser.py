"""The jsPsych example in Chromium, against the real server."""

import runpy
import shutil
import threading
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import tellapart as ta

playwright = pytest.importorskip("playwright.sync_api")
pytest.importorskip("uvicorn")

ROOT = Path(__file__).parents[1]
EXAMPLE, CHROMIUM = ROOT / "examples" / "jspsych", shutil.which("chromium")
SERVER = runpy.run_path(str(ROOT / "benchmarks" / "server.py"))
pytestmark = [
    pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH"),
    pytest.mark.skipif(
        not (EXAMPLE / "node_modules").exists(), reason="run npm install in examples/jspsych"
    ),
]


@pytest.fixture
def origin(tmp_path):
    for name in ("node_modules", "experiment.js"):
        (tmp_path / name).symlink_to(EXAMPLE / name)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


@pytest.fixture
def page():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM)
        yield browser.new_page(viewport={"width": 800, "height": 500})
        browser.close()


def lose_one_reply(page, path):
    def lose(route):
        assert route.fetch().ok
        route.abort()

    page.route(f"**{path}", lose, times=1)


def test_an_experiment_survives_lost_replies_a_reload_and_a_restart(page, origin, tmp_path):
    store, met = tmp_path / "lab.sqlite", []
    server = partial(SERVER["running"], store, "--origin", origin, "--max-trials", "5")

    def choose(later):
        buttons = [page.get_by_role("button").filter(has_text=t) for t in ("today", "$100")]
        met.append((buttons[0].inner_text(), later))
        buttons[later].click()
        buttons[later].and_(page.locator(":enabled")).wait_for(state="detached")

    with ExitStack() as stack:
        port = stack.enter_context(server())
        # The example names port 8000, which may be in use.
        html = (EXAMPLE / "index.html").read_text().replace(":8000", f":{port}")
        (tmp_path / "index.html").write_text(html)
        lose_one_reply(page, "/session")
        page.goto(f"{origin}/?participant=p01")
        page.get_by_text("Begin").click()
        page.get_by_text("today").wait_for()
        page.screenshot(path=tmp_path / "choice.png")
        lose_one_reply(page, "/session/steps")
        choose(1)

        page.get_by_text("today").wait_for()
        page.route("**/session/steps", lambda route: route.abort())
        choose(0)
        page.get_by_text("Reconnecting").wait_for()
        page.goto("about:blank")
        page.unroute("**/session/steps")
        page.goto(f"{origin}/?participant=p01")
        page.get_by_text("Welcome back").wait_for()
        page.get_by_text("Begin").click()

    choose(1)
    page.get_by_text("Reconnecting").wait_for()
    with server(port=port):
        choose(0)
        choose(0)
        page.get_by_text("Thank you").wait_for()
        script = "tellapart.start().then(s => s.tell(s.design, %s)).catch(error => error.message)"
        assert "from 0 to 1" in page.evaluate(script % "7")
        assert "null for a missed trial" in page.evaluate(script % "NaN")
        page.evaluate("localStorage.clear()")
        page.reload()
        page.get_by_text("the name 'p01' is taken").wait_for()

    study = ta.load_study(SERVER["STUDY"])
    stored = ta.Session(study, store, "p01", max_trials=5)
    unbroken = ta.Session(study, seed=stored.seed)
    for offer, later in met:
        assert offer == f"${unbroken.ask()['sooner']:g} today"
        unbroken.tell(unbroken.ask(), later)
    assert stored.history == unbroken.history
