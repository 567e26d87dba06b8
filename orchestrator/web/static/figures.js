// The row of figures: progress, calls, rate, time, and spend against its caps.

import { h } from "./dom.js";
import { compact, count, duration, money, plural } from "./format.js";
import { bar, progressBar } from "./parts.js";

const NEARLY_SPENT = 0.9;

function tile(name, value, beside, ...notes) {
  return h(
    ".tile",
    { role: "group", "aria-label": name },
    h(".name", name),
    h(".value", value, beside && h("small", ` ${beside}`)),
    notes,
  );
}

const note = (...parts) => h(".note", parts.filter(Boolean).join(", "));

export function figures(view) {
  return h(
    ".tiles.figures",
    { "data-key": "figures" },
    progressTile(view),
    callsTile(view),
    timeTile(view),
    costTile(view),
    tokensTile(view),
  );
}

function progressTile({ course: { progress } }) {
  if (!progress) return null;
  const { done, failed, total, of_items } = progress;
  const share = `${of_items ? "" : "about "}${Math.floor((100 * done) / total)}% of ${of_items ? "items" : "branches"}`;
  return tile(
    "Progress",
    count(done),
    `of ${count(total)}`,
    progressBar(progress),
    note(share, failed && `${count(failed)} failed`),
  );
}

function callsTile({ run, course, concurrency }) {
  const { completed, failed, running, interrupted } = course.summary.calls;
  const isLive = run.status === "running";
  const inFlight = isLive && `${count(running)}${concurrency ? ` of ${count(concurrency)}` : ""} in flight`;
  const rest = note(
    inFlight,
    failed && `${count(failed)} failed`,
    interrupted && `${count(interrupted)} cut off`,
    run.reused && `${count(run.reused)} reused`,
  );
  return tile("Calls", count(completed), "completed", rest);
}

function timeTile({ run, now, course, caps }) {
  const elapsed = (run.ended_at ?? now) - run.started_at;
  const perSecond = (rate) => (rate >= 1 || !rate ? `${compact(rate)} calls/s` : `${compact(rate * 60)} calls/min`);
  const cap = caps.max_runtime && `capped at ${duration(caps.max_runtime)}`;
  const made = run.calls - run.reused - course.summary.calls.interrupted;
  if (run.status !== "running")
    return tile("Took", duration(elapsed), null, note(perSecond(made / (elapsed || 1)), cap));
  const left = course.progress?.seconds_left ?? null;
  return tile(
    "Time left",
    left === null ? h("span.faint", "unknown") : duration(left),
    null,
    note(perSecond(course.rate), `${duration(elapsed)} so far`, cap),
  );
}

function budgetTile(name, spent, hard, soft, text, ...notes) {
  const cap = hard ?? soft;
  if (cap === undefined) return tile(name, text(spent), null, note(...notes, "no cap"));
  const meter = bar(cap, [spent >= NEARLY_SPENT * cap ? "interrupted" : "running", spent ?? 0]);
  const share =
    spent !== null && `${Math.round((100 * spent) / (cap || 1))}% of the ${hard === undefined ? "soft cap" : "cap"}`;
  return tile(name, text(spent), `of ${text(cap)}`, meter, note(share, ...notes));
}

function costTile({ run, spent, caps }) {
  const unpriced = run.usage?.unknown_cost_calls;
  const notes = [run.attempt > 0 && "with earlier runs", unpriced && `${plural(unpriced, "call")} unpriced`];
  return budgetTile("Cost", spent.cost, caps.max_cost, caps.soft_max_cost, money, ...notes);
}

function tokensTile({ run: { attempt, usage }, spent, caps }) {
  const split =
    attempt > 0
      ? "with earlier runs"
      : usage && `${compact(usage.input_tokens)} in, ${compact(usage.output_tokens)} out`;
  return budgetTile("Tokens", spent.tokens, caps.max_tokens, caps.soft_max_tokens, compact, split);
}
