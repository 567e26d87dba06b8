// One run's page: its heading, what can be done to it, and what its person must know first.

import { failuresCard, groupsCard, phasesCard, reuseCard, slowestCard } from "./breakdown.js";
import { callDrawer } from "./call.js";
import { detailsCard } from "./details.js";
import { h } from "./dom.js";
import { figures } from "./figures.js";
import { costOf, count, duration, moment, plural } from "./format.js";
import { banner, runBadge, runLink, verbatim, waiting } from "./parts.js";
import { questionsCard } from "./questions.js";
import { act, busy, place, redraw, send, use } from "./store.js";
import { timelineCard } from "./timeline.js";

const THROTTLES = {
  outage: "A model is down or out of quota. Its calls are paused, and go on once it answers.",
  "rate-limit": "A provider's rate limit is slowing this run. More workers won't help.",
  "configured-limit": "A model's limits in the settings set this run's pace. More workers won't help.",
};
let confirmingStop = null;

export function runPage(name) {
  const found = use(`runs/${encodeURIComponent(name)}`);
  if (!found.data) return { title: name, content: waiting(found) };
  const view = found.data;
  const { run } = view;
  const content = [
    h(".heading", { "data-key": "heading" }, heading(view), actions(view)),
    found.error && banner("failed", "stale", `${found.error} This is how the run last stood.`),
    banners(view),
    run.questions > 0 && questionsCard(run),
    figures(view),
    timelineCard(view),
    h(
      ".columns",
      { "data-key": "columns" },
      h(".column", phasesCard(view), groupsCard(view)),
      h(".column", failuresCard(view), reuseCard(view), slowestCard(view)),
    ),
    detailsCard(view),
    place().call && callDrawer(run, place().call),
    confirmingStop === run.run_id && run.status === "running" && stopDialog(run),
  ];
  return { title: `${run.questions ? `(${run.questions}) ` : ""}${run.workflow}`, project: view.project, content };
}

function heading({ run, place, parent, sample, course }) {
  const facts = [
    h("span.mono", run.run_id),
    run.model && `model ${run.model}`,
    place,
    `started ${moment(run.started_at)}`,
    run.status === "running" && course.summary.latest.phase && `phase ${course.summary.latest.phase}`,
    sample && `a sample of ${count(sample.items)} of ${count(sample.total)} items`,
    parent && ["a saved child of ", runLink(parent)],
  ];
  return h(
    "div",
    h(".title", h("h1", run.workflow), runBadge(run)),
    h(
      "ul.facts",
      facts.filter(Boolean).map((fact) => h("li", fact)),
    ),
  );
}

function actions({ run, has_items, parent }) {
  const exporter = (format) =>
    h(
      "button",
      {
        "aria-label": `Export ${format}`,
        disabled: busy.has("export"),
        onclick: () => act("export", () => download(run, format)),
      },
      format,
    );
  const canStop = run.status === "running" && !parent;
  const stopper = h(
    "button.danger",
    { disabled: busy.has("stop"), onclick: () => askToStop(run.run_id) },
    busy.has("stop") ? "Stopping…" : "Stop",
  );
  return h(
    ".actions",
    has_items &&
      h(".joined", h("span", busy.has("export") ? "Exporting…" : "Export"), ["csv", "xlsx", "jsonl"].map(exporter)),
    canStop && stopper,
  );
}

async function download(run, format) {
  const response = await send(`runs/${run.run_id}/export?format=${format}`);
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: response.headers.get("Content-Disposition").split('"')[1] }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function askToStop(runId) {
  confirmingStop = runId;
  redraw();
}

function stopDialog(run) {
  const stop = async () => {
    askToStop(null);
    const { after } = await (await send(`runs/${run.run_id}/stop`, {})).json();
    if (after === "running")
      throw new Error("The run was asked to stop, but its orchestrator doesn't answer. Is it suspended?");
  };
  return h(
    "dialog.confirm",
    { "data-key": "stop", "aria-label": "Stop this run?", onclose: () => askToStop(null) },
    h("h2", "Stop this run?"),
    h("p", "Calls in flight are cancelled. Its answers so far are kept for a resume."),
    h(
      ".actions",
      h("button", { onclick: () => askToStop(null) }, "Keep going"),
      h("button.danger", { onclick: () => act("stop", stop) }, "Stop the run"),
    ),
  );
}

function banners({ run, course, throttled, failure }) {
  const isLive = run.status === "running";
  const resume = h("code", `fanfold run --resume ${run.run_id}`);
  return [
    run.resumed_by && banner("running", "resumed", "This run goes on in ", runLink(run.resumed_by), "."),
    isLive &&
      course.summary.latest.notice &&
      banner("cancelled", "notice", h("span.faint", "Latest notice: "), course.summary.latest.notice),
    throttled.map((reason) => banner("interrupted", reason, THROTTLES[reason])),
    run.status === "interrupted" &&
      !run.resumed_by &&
      banner("interrupted", "gone", "Its orchestrator is gone. To go on: ", resume),
    failure && failureBanner(failure, run.status),
    !isLive && !run.resumed_by && aftermath(run),
  ];
}

function failureBanner({ message, traceback, next }, status) {
  const trace = traceback && h("details", h("summary", "Traceback"), verbatim(traceback, "traceback"));
  return banner(status, "failure", h("strong.lines", message), trace, h("p.lines", next));
}

function aftermath(run) {
  const { data } = use(`runs/${run.run_id}/aftermath`, { live: false, version: run.status });
  if (!data) return null;
  const { unconfirmed, unconfirmed_total, projection } = data;
  const calls = unconfirmed.map((call) =>
    h(
      "details",
      h("summary", `${call.name}: ${call.message}`),
      verbatim(call.request, call.execution),
      h("p", "To run it again: ", h("code", call.retry)),
      h("p", "If it did its work: ", h("code", call.answer)),
    ),
  );
  const whole =
    projection &&
    `about ${plural(projection.calls, "call")}, ${costOf(projection.usage)} and ${duration(projection.seconds)}`;
  return [
    unconfirmed_total > 0 &&
      banner(
        "failed",
        "unconfirmed",
        h("strong", `${plural(unconfirmed_total, "call")} may have changed something before being cut off.`),
        calls,
      ),
    whole && banner("running", "projection", `Judging by this sample, all the items would take ${whole}.`),
  ];
}
