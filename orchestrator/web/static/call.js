// One call in full: what it was asked, each step that it took, and how it ended.

import { callBadge } from "./calls.js";
import { h } from "./dom.js";
import { callName, clock, count, duration, money } from "./format.js";
import { empty, verbatim, waiting } from "./parts.js";
import { adjust, use } from "./store.js";

const close = () => adjust({ call: null });

export function callDrawer(run, id) {
  const found = use(`runs/${run.run_id}/calls/${encodeURIComponent(id)}`, { live: false, version: run.status });
  found.live = found.data?.row.status === "running";
  const row = found.data?.row;
  const onclick = (event) => void (event.target === event.currentTarget && close());
  return h(
    "dialog.drawer",
    { "data-key": id, "aria-label": "Call", onclose: close, onclick },
    h(
      ".sheet",
      h(
        "header",
        h(".title", h("h2", row ? callName(row) : "Call"), row && callBadge(row)),
        h("button", { onclick: close }, "Close"),
      ),
      row ? body(found.data) : waiting(found),
    ),
  );
}

function section(heading, kind, ...content) {
  return h("section", { class: kind, "aria-label": heading, "data-key": heading }, h("h3", heading), content);
}

function body({ row, request, asked, executions, answer, fallback }) {
  const text = (heading, value, kind) => section(heading, kind, verbatim(value, `${row.call} ${heading}`));
  return [
    facts(row, request),
    row.cause && text("Failure", row.message || row.cause, "went-wrong"),
    answer !== null && text(fallback ? "Fallback, for want of a valid answer" : "Answer", answer),
    request?.persona && text("Persona", request.persona),
    asked !== null && text(request.kind === "agent" ? "Prompt" : "Command", asked),
    request?.stdin && text("Standard input", request.stdin),
    Object.entries(executions).map(([execution, steps]) =>
      section(`Execution ${execution}`, null, transcript(execution, steps)),
    ),
  ];
}

function facts(row, request) {
  const listed = {
    Title: row.title,
    Phase: row.phase,
    Model: row.model ?? request?.model?.name,
    Tools: request?.tools,
    Choice: request?.choice?.join(", "),
    Started: row.started_at && clock(row.started_at),
    Took: row.seconds && duration(row.seconds),
    Tokens: row.usage && `${count(row.usage.input_tokens)} in, ${count(row.usage.output_tokens)} out`,
    Cost: row.replayed ? "nothing: it was reused" : row.usage && money(row.usage.cost),
    Id: h("span.mono", row.call.slice(0, 10)),
  };
  return h(
    "dl",
    Object.entries(listed).map(([name, value]) => Boolean(value) && h("div", h("dt", name), h("dd", value))),
  );
}

function transcript(execution, steps) {
  const step = ({ role, text }, index) =>
    h(
      "li",
      h("span.role", { class: role === "error" && "bad" }, role),
      h("div", role === "worker" ? h("span.faint", text) : verbatim(text, `${execution} ${index}`)),
    );
  return steps.length ? h("ol.steps", steps.map(step)) : empty("No worker has taken it.");
}
