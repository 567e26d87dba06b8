// Pieces that several views share.

import { h } from "./dom.js";
import { count, percent } from "./format.js";
import { adjust, link, redraw, use } from "./store.js";

const STATUS_WORDS = { awaiting_operator: "waiting for you" };
const CLIPPED_CHARACTERS = 20_000;
const unfolded = new Set();

export const statusWord = (status) => STATUS_WORDS[status] ?? status;
export const badge = (status, text = statusWord(status)) => h("span.badge", { class: status }, text);
export const runBadge = (run) =>
  run.status === "awaiting_operator" && run.resumed_by ? badge("continued") : badge(run.status);
export const runLink = (id) => h("a.mono", { href: link({ run: id }) }, id);
export const empty = (text) => h("p.empty", text);
export const banner = (kind, key, ...content) => h(".banner", { class: kind, "data-key": key }, content);
export const waiting = ({ error }) => (error ? banner("failed", "error", error) : empty("Loading…"));
export const orDash = (number, text = count) => (number ? text(number) : h("span.faint", "–"));

export function card(title, aside, ...content) {
  const head = h("header", h("h2", title), aside && h(".aside", aside));
  return h("section.card", { "data-key": title, "aria-label": title }, head, content);
}

/** Each part is its kind and its size. */
export function bar(whole, ...parts) {
  return h(
    ".bar",
    parts.map(([kind, size]) => h("i", { class: kind, style: { width: percent(size, whole) } })),
  );
}

export const progressBar = ({ done, failed, total }) => bar(total, ["completed", done - failed], ["failed", failed]);

/** A heading that begins with ">" is of a column of numbers. */
export function table(headings, rows) {
  const cells = headings.map((text) => h("th", { class: text[0] === ">" && "number" }, text.replace(/^>/, "")));
  return h(".scroll", h("table", h("thead", h("tr", cells)), h("tbody", rows)));
}

export function pager({ rows, total, number, size }, name) {
  if (total <= size) return null;
  const step = (text, to) =>
    h(
      "button",
      { type: "button", disabled: to < 0 || to * size >= total, onclick: () => adjust({ [name]: to || null }) },
      text,
    );
  const range = `${count(number * size + 1)}–${count(number * size + rows.length)} of ${count(total)}`;
  return h("nav.pager", h("span", range), step("Previous", number - 1), step("Next", number + 1));
}

function toggle(key) {
  if (!unfolded.delete(key)) unfolded.add(key);
  redraw();
}

/** Someone else's text, exactly. Laying out megabytes takes seconds, so that waits until it is asked for. */
export function verbatim(text, key) {
  const isClipped = text.length > CLIPPED_CHARACTERS && !unfolded.has(key);
  const more = h("button", { type: "button", onclick: () => toggle(key) }, `Show all ${count(text.length)} characters`);
  return [h("pre", isClipped ? text.slice(0, CLIPPED_CHARACTERS) : text), isClipped && more];
}

export function artifact(runId, { name, sha256 }, owner) {
  const key = `${owner}/${name}/${sha256}`;
  const found = unfolded.has(key) && use(`runs/${runId}/artifacts/${sha256}`, { live: false });
  const opener = h(
    "button.fold",
    { type: "button", "aria-expanded": String(Boolean(found)), onclick: () => toggle(key) },
    name,
  );
  return h(".artifact", opener, found && (found.data ? verbatim(found.data.text, sha256) : waiting(found)));
}
