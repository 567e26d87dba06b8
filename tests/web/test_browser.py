"""The dashboard and Flower in Chromium."""

import csv
import json
import re
import signal

from playwright.sync_api import expect

from tests.support.flows import FAN_OUT, RUN
from tests.support.model_server import Reply
from tests.support.sandbox import until
from tests.web.support import Dashboard

MARKUP = '<img src="x" onerror="document.title=1"><b>bold</b><script>document.title=1</script>'
PRICE = "price = { input = 1000, output = 2000 }\nmax_output_tokens = 5"


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def tile(page, name):
    return page.get_by_role("group", name=name, exact=True)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def open_call(page, name):
    page.get_by_role("tabpanel").get_by_role("link", name=name, exact=True).click()


def assert_no_markup_came_alive(page):
    assert page.locator("main img, main script, main b:text('bold')").count() == 0


def test_watching_a_run_on_a_cluster_in_the_dashboard_and_in_flower(fanfold, server, broker, page):
    server.hold(lambda ask: ask.prompt in ("slow", "slower"))
    holding = server.script
    replies = {"bad": Reply(f"No: {MARKUP}", status=400), "<b>bold</b>": f"{MARKUP}\u202e"}
    server.script = lambda ask: replies.get(ask.prompt) or holding(ask)
    fanfold.use(server, more=PRICE)
    fanfold.items(["bad", "<b>bold</b>", "slow", "slower", *(f"item-{n}" for n in range(56))])
    fanfold.workflow('run.phase("sorting")\n' + FAN_OUT.replace('"work"))', '"work"), title="tickets")'))
    flower = fanfold.start("flower", "--broker", broker.url, "--port", "0")
    fanfold.worker(broker, "--slots", "8")
    dashboard = Dashboard(fanfold, env={"FANFOLD_BROKER": broker.url})
    flower_url = until(lambda: re.search(r"http://\S+", flower.out))[0]
    until(lambda: broker.do("PUBSUB NUMPAT") >= 2)

    # Without the token there is only the form.
    assert page.goto(dashboard.url).status == 401
    page.get_by_label("Token").fill("a-guess")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("not this dashboard's token")
    page.get_by_label("Token").fill(dashboard.token)
    press(page, "Sign in")
    expect(region(page, "Runs")).to_contain_text("No runs yet")

    # The run appears, and moves, with no reload.
    running = fanfold.start(*RUN, "--broker", broker.url, "--max-cost", "100")
    expect(region(page, "Runs")).to_contain_text("58 of 60")
    expect(region(page, "Workers")).to_contain_text("2 of 8 slots in use")
    page.get_by_role("link", name="flow", exact=True).click()
    expect(tile(page, "Progress")).to_contain_text("58 of 60")
    expect(tile(page, "Calls")).to_contain_text(re.compile("57 completed2( of 32)? in flight, 1 failed"))
    expect(tile(page, "Cost")).to_contain_text("$1.14 of $100.00")
    expect(region(page, "Phases")).to_contain_text("sortingwork5721")
    expect(region(page, "Groups")).to_contain_text("tickets in sorting58 of 60 branches, 1 failed")

    press(region(page, "Failures"), "provider-rejected")
    expect(page.locator("#details tbody tr")).to_have_count(1)
    open_call(page, "work:bad")
    expect(region(page, "Failure")).to_contain_text(f"No: {MARKUP}")
    expect(region(page, "Prompt")).to_contain_text("bad")
    assert_no_markup_came_alive(page)
    page.keyboard.press("Escape")
    press(page, "provider-rejected ×")  # noqa: RUF001
    press(page, "Next")
    expect(page.locator("#details tbody tr")).to_have_count(10)
    page.get_by_label("Search calls").fill("WORK:<B>")
    expect(page.locator("#details tbody tr")).to_have_count(1)
    open_call(page, "work:<b>bold</b>")
    expect(region(page, "Answer").locator("pre")).to_have_text(f"{MARKUP}\\u202e")
    assert_no_markup_came_alive(page)
    press(page, "Close")
    latest = page.locator("button.span").last
    expect(latest).to_have_attribute("title", re.compile(": 2 in flight$"))
    latest.click()
    expect(page.locator("#details .row-link")).to_have_text(["work:slower", "work:slow"])

    with page.expect_download() as download:
        press(page, "Export csv")
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [row["status"] for row in rows[:4]] == ["failed", "completed", "pending", "pending"]

    # Flower has the same calls, behind its own login.
    assert page.request.get(f"{flower_url}/tasks").status == 401
    login = {"username": "fanfold", "password": fanfold.read(".fanfold/secrets/flower-password").strip()}
    in_flower = page.context.browser.new_page(http_credentials=login)
    in_flower.goto(f"{flower_url}/tasks?state=FAILURE")
    failed = in_flower.locator("#tasks-table tbody tr", has_text="provider-rejected")
    until(lambda: in_flower.reload(wait_until="networkidle") and failed.count())  # its page doesn't update itself
    in_flower.goto(flower_url + failed.get_by_role("link", name=re.compile(r"^\d{8}-")).get_attribute("href"))
    expect(in_flower.locator("body")).to_contain_text("label='work'")
    assert "bold" not in in_flower.content()
    in_flower.close()

    press(page, "Stop")
    press(page, "Keep going")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert not list(fanfold.root.glob(".fanfold/runs/*/runtime/stop"))
    press(page, "Stop")
    press(page, "Stop the run")
    running.wait(130)
    expect(page.locator(".title .badge")).to_have_text("cancelled")
    expect(page.locator(".banner")).to_contain_text("fanfold run --resume")


def test_answering_a_live_question_and_then_handoffs_whose_run_outlives_the_dashboard(fanfold, server, page):
    server.hold(lambda ask: ask.prompt.startswith("act"))
    holding = server.script
    asking = Reply(tools=[("ask_operator", {"questions": [{"question": f"Colour? {MARKUP}"}]})])
    server.script = lambda ask: (ask.tool_results or [asking])[0] if ask.prompt == "plan" else holding(ask)
    fanfold.workflow("""
        import os
        plan = run.publish_artifact("plan.md", await run.agent("plan", label="plan", ask=True))
        go = run.await_operator("Go ahead?", options=["Yes", "No"], artifacts=[plan])
        answers = await run.parallel([go, run.await_operator("Why?")], keys=["go", "why"], on_failure="collect")
        done = await run.agent(f"act: {[answer.value for answer in answers]}", label="act")
        return [done, os.environ.get("FANFOLD_DASHBOARD_TOKEN")]
    """)
    dashboard = Dashboard(fanfold, env={"FANFOLD_DASHBOARD_TOKEN": "a+token/of=mine"})
    first = fanfold.start("run", "flow.py", "--operator")
    page.goto(f"{dashboard.url}/#token=a%2Btoken%2Fof%3Dmine")
    expect(region(page, "Runs")).to_contain_text("1 question for you")
    assert "token" not in page.url
    page.get_by_role("link", name="flow", exact=True).click()
    expect(region(page, "Questions")).to_contain_text(f"Colour? {MARKUP}")
    page.get_by_label("Your answer").fill("te")
    with page.expect_response(re.compile("/questions")):  # an update must take neither the text nor the focus
        pass
    page.keyboard.type("al")
    press(page, "Send answer")
    waiting = first.wait(3).run_id

    press(tile(page, "operator:go"), "plan.md")
    expect(tile(page, "operator:go")).to_contain_text(f"Colour? {MARKUP}\nAnswer: teal")
    assert_no_markup_came_alive(page)
    question = dashboard.get(f"runs/{waiting}/questions")["rows"][0]["id"]
    refused = dashboard.ask(f"/api/runs/{waiting}/answers", {"answers": {question: "Perhaps"}})
    assert (refused.status, refused.json["code"]) == (400, "bad-answer")
    press(tile(page, "operator:go"), "Yes")
    press(tile(page, "operator:why"), "Decline")
    press(page, "Send 2 answers")
    expect(region(page, "Reuse")).to_contain_text("1 reused1 made anew")
    press(page, "1 reused")
    open_call(page, "plan")
    expect(region(page, "Answer")).to_contain_text("Answer: teal")
    assert dashboard.ask(f"/api/runs/{waiting}/answers", {"answers": {question: "No"}}).status == 409

    dashboard.process.signal(signal.SIGTERM)
    assert dashboard.token not in dashboard.process.wait(0).out
    expect(page.locator(".top")).to_contain_text("offline")
    server.release()
    assert json.loads(fanfold("result", "--wait").out) == ["re: act: ['Yes', None]", None]
    assert server.counts["plan"] == 2
