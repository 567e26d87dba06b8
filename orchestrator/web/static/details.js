// The tabs at the foot of a run's page.

import { callsTab } from "./calls.js";
import { h } from "./dom.js";
import { clock, count } from "./format.js";
import { artifact, empty, runLink, table, verbatim, waiting } from "./parts.js";
import { adjust, place, use } from "./store.js";

const TABS = { calls: ["Calls", callsTab], journal: ["Journal", journalTab], result: ["Result", resultTab] };

export function detailsCard(view) {
  const chosen = Object.hasOwn(TABS, place().tab) ? place().tab : "calls";
  const tabs = Object.entries(TABS).map(([tab, [name]]) =>
    h("button", { role: "tab", "aria-selected": String(tab === chosen), onclick: () => adjust({ tab }) }, name),
  );
  const panel = h("div", { role: "tabpanel", "data-key": chosen }, TABS[chosen][1](view));
  return h("section.card", { id: "details", "data-key": "details" }, h(".tabs", { role: "tablist" }, tabs), panel);
}

function journalTab({ run, course: { messages, earlier_messages } }) {
  const rows = messages.map(({ at, source, keys, text, run_id }) =>
    h(
      "tr",
      h("td.tight.mono.faint", clock(at)),
      h("td.tight", { class: source === "error" && "bad" }, source ?? "start"),
      h(
        "td.lines",
        keys?.length > 0 && h("span.faint", `[${keys.join("/")}] `),
        text,
        run_id && run_id !== run.run_id && [" ", runLink(run_id)],
      ),
    ),
  );
  const earlier = [`${count(earlier_messages)} earlier entries: `, h("code", `fanfold logs ${run.run_id}`)];
  return [table(["Time", "Kind", "Entry"], rows.reverse()), earlier_messages > 0 && empty(earlier)];
}

function resultTab({ run, artifacts }) {
  const found = use(`runs/${run.run_id}/result`, { live: false, version: run.status });
  if (!found.data) return waiting(found);
  const { text, characters, whole } = found.data;
  const rest = [
    `This is the start of ${count(characters)} characters. For all: `,
    h("code", `fanfold result ${run.run_id}`),
  ];
  return h(
    ".padded",
    text ? verbatim(text, run.run_id) : empty(run.status === "running" ? "No result yet." : "This run gave no result."),
    !whole && empty(rest),
    artifacts.map((one) => artifact(run.run_id, one, "result")),
  );
}
