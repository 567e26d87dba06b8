// A run's calls. The server filters, orders and pages them.

import { h } from "./dom.js";
import { callName, clock, count, duration, money, percent, plural, tokensOf } from "./format.js";
import { badge, empty, orDash, pager, table, waiting } from "./parts.js";
import { adjust, here, place, query, use } from "./store.js";

const FILTERS = ["status", "label", "cause", "reused", "text", "since", "until"];
const STATUSES = ["running", "completed", "failed", "interrupted"];
const ORDERS = ["newest", "oldest", "slowest", "costliest"];

const pick = (names) => Object.fromEntries(names.map((name) => [name, place()[name]]));

export const callBadge = (row) =>
  row.replayed && !row.cause ? badge("reused") : badge(row.status, row.cause ?? row.status);

/** In place of whatever filters there were. */
export function showCalls(filters) {
  adjust({ ...Object.fromEntries(FILTERS.map((name) => [name, null])), page: null, tab: null, ...filters });
  document.getElementById("details").scrollIntoView({ block: "start" });
}

export function callsTab({ run, now, course }) {
  const path = `runs/${run.run_id}/calls`;
  // In a fast run, a row would be gone before it could be clicked.
  const isHeld =
    run.status === "running" &&
    matchMedia("(hover: hover)").matches &&
    Boolean(document.querySelector("#details tbody:hover"));
  const polling = { slot: path, live: run.status === "running" && !isHeld, version: run.status };
  const found = use(`${path}?${query(pick([...FILTERS, "order", "page"]))}`, polling);
  const page = !found.error && found.data;
  return [
    toolbar(course, page, isHeld),
    !page ? waiting(found) : page.total ? callTable(page.rows, now) : empty("No call fits."),
    page && pager(page, "page"),
  ];
}

function toolbar(course, page, isHeld) {
  const { text, cause, reused, since } = place();
  const set = (name) => (event) => adjust({ [name]: event.target.value, page: null });
  const select = (name, options) => {
    const choices = options.map(([value, shown]) => h("option", { value }, shown));
    return h("select", { "aria-label": name, value: place()[name] ?? options[0][0], onchange: set(name) }, choices);
  };
  const among = (any, values) => [["", any], ...[...new Set(values)].filter(Boolean).map((value) => [value, value])];
  const chip = (shown, cleared) =>
    h("button.chip", { title: "Remove this filter", onclick: () => adjust({ ...cleared, page: null }) }, shown, " ×");
  return h(
    ".toolbar",
    { "data-key": "toolbar" },
    h("input", {
      type: "search",
      "aria-label": "Search calls",
      placeholder: "Search names and errors",
      value: text ?? "",
      oninput: set("text"),
    }),
    select("status", among("Any status", STATUSES)),
    select("label", among("Any label", [...course.labels.map((row) => row.label), place().label])),
    select(
      "order",
      ORDERS.map((order) => [order, `${order[0].toUpperCase()}${order.slice(1)} first`]),
    ),
    cause && chip(cause, { cause: null }),
    reused && chip(reused === "true" ? "reused" : "made anew", { reused: null }),
    since && chip(`in flight at ${clock(since)}`, { since: null, until: null }),
    page && h("span.total", isHeld && "Held while you point at it. ", plural(page.total, "call")),
  );
}

function callTable(rows, now) {
  const timed = rows.filter((row) => row.started_at !== null);
  const first = Math.min(now, ...timed.map((row) => row.started_at));
  const length = Math.max(first, ...timed.map((row) => row.started_at + (row.seconds ?? 0))) - first;
  const lane = (row) =>
    h("i", {
      class: row.status,
      style: { left: percent(row.started_at - first, length), width: percent(row.seconds ?? 0, length) },
    });
  const line = (row) =>
    h(
      "tr.linked",
      { "data-key": row.call },
      h(
        "td.call",
        h("a.row-link", { href: here({ call: row.call }) }, callName(row)),
        (row.message || row.title) && h("small", (row.message || row.title).slice(0, 300)),
      ),
      h("td", callBadge(row)),
      h("td.lane", row.started_at !== null && h("div", lane(row))),
      h("td.number", orDash(row.seconds, duration)),
      h("td.number", orDash(row.usage && tokensOf(row.usage), count)),
      h(
        "td.number",
        orDash(row.usage, (usage) => money(usage.cost)),
      ),
    );
  const when = timed.length ? `${clock(first)}, and the ${duration(length)} after` : "When";
  return table(["Call", "Status", when, ">Took", ">Tokens", ">Cost"], rows.map(line));
}
