// A run by phase, by group and by cause of failure, its slowest calls, and what it reused.

import { showCalls } from "./calls.js";
import { h } from "./dom.js";
import { callName, compact, costOf, count, duration, plural, tokensOf } from "./format.js";
import { bar, card, empty, orDash, runBadge, runLink, table } from "./parts.js";
import { here } from "./store.js";

const OTHERS = "(others)";
const SLOWEST_SHOWN = 3;

const filter = (text, filters) => h("button.link", { onclick: () => showCalls(filters) }, text);

export function phasesCard({ run, course: { labels } }) {
  if (!labels.length) return card("Phases", null, empty("No call has begun."));
  const phases = [...new Set(labels.map((row) => row.phase))];
  const rows = phases.flatMap((phase) => labels.filter((row) => row.phase === phase).map(labelRow));
  const open = run.status === "running" ? ">In flight" : ">Cut off";
  return card(
    "Phases",
    null,
    table(["Phase", "Label", ">Done", open, ">Failed", ">Reused", ">Mean", ">Tokens", ">Cost"], rows),
  );
}

function labelRow({ phase, label, calls, seconds, usage }, index) {
  const made = calls.completed + calls.failed;
  return h(
    "tr",
    h("td.phase", index === 0 && (phase ?? h("span.faint", "–"))),
    h("td", label === OTHERS ? label : filter(label, { label })),
    h("td.number", orDash(calls.completed)),
    h("td.number", orDash(calls.open)),
    h("td.number.bad", orDash(calls.failed)),
    h("td.number", orDash(calls.reused)),
    h("td.number", orDash(made && seconds / made, duration)),
    h("td.number", orDash(tokensOf(usage), compact)),
    h(
      "td.number",
      orDash(made, () => costOf(usage)),
    ),
  );
}

export function groupsCard({ course: { groups, progress } }) {
  return (
    groups.length > 0 &&
    card(
      "Groups",
      null,
      h(
        "ul.rows",
        groups.map((group) => groupRow(group, progress)),
      ),
    )
  );
}

function groupRow({ phase, title, depth, groups, branches, completed, failed, quiet, calls }, progress) {
  const unended = branches - completed - failed;
  // Items tell their endings one by one. Other branches' are known only when their group ends.
  const byItems =
    unended > 0 && progress?.of_items && progress.done < progress.total && progress.total === unended && depth === 0;
  const lost = failed + (byItems ? progress.failed : 0);
  const done = completed + failed + (byItems ? progress.done : quiet);
  const about = !byItems && quiet > 0 ? "about " : "";
  const made = calls.completed + calls.failed + calls.reused + calls.open;
  return h(
    "li",
    { style: { marginLeft: `${Math.min(depth, 4) * 18}px` } },
    h(
      ".line",
      h("span", h("strong", title), groups > 1 && ` × ${count(groups)}`, phase && h("span.faint", ` in ${phase}`)),
      h(
        "small",
        `${about}${count(done)} of ${plural(branches, "branch", "branches")}`,
        lost > 0 && `, ${count(lost)} failed`,
        `, ${plural(made, "call")}`,
      ),
    ),
    bar(branches, ["completed", done - lost], ["failed", lost]),
  );
}

export function failuresCard({ course: { summary }, caps }) {
  const total = summary.calls.failed;
  const rows = summary.failures.map(({ cause, calls, example }) =>
    h(
      "li",
      { "data-key": cause },
      h(".line", filter(cause, { cause }), h("strong", count(calls))),
      bar(total, ["failed", calls]),
      h(
        "a.example",
        { href: here({ call: example.call }) },
        callName(example),
        example.message && `: ${example.message.slice(0, 300)}`,
      ),
    ),
  );
  const aside = [total > 0 && plural(total, "call"), caps.max_failures && `it stops at ${count(caps.max_failures)}`];
  return card("Failures", aside.filter(Boolean).join(", "), total ? h("ul.rows", rows) : empty("No call has failed."));
}

export function slowestCard({ course: { summary } }) {
  const line = (row) =>
    h(
      "li.line",
      h("a", { href: here({ call: row.call }) }, callName(row)),
      h("small", row.status === "running" && "running, ", duration(row.seconds)),
    );
  return (
    summary.slowest.length > 1 &&
    card("Slowest", null, h("ul.rows.dense", summary.slowest.slice(0, SLOWEST_SHOWN).map(line)))
  );
}

export function reuseCard({ run, replay, lineage }) {
  if (lineage.length < 2) return null;
  const { replayed_calls: reused, fresh_calls: fresh, kept_calls: kept, diverged_at: diverged } = replay;
  const split = h(
    "li",
    h(
      ".line",
      filter(`${count(reused)} reused`, { reused: true }),
      filter(`${count(fresh)} made anew`, { reused: false }),
    ),
    bar(reused + fresh, ["reused", reused], ["completed", fresh]),
    kept > 0 && h("small", `${count(kept)} of them by --keep. `),
    diverged &&
      h(
        "a.example",
        { href: here({ call: diverged.call }) },
        `The first new call was ${diverged.name}: ${diverged.reason}.`,
      ),
  );
  const members = lineage.map((member) =>
    h(
      "li.line",
      member.run_id === run.run_id ? h("strong.mono", member.run_id) : runLink(member.run_id),
      h("span", member.usage && h("small", `${costOf(member.usage)} `), runBadge(member)),
    ),
  );
  return card("Reuse", `run ${run.attempt + 1} of ${lineage.length}`, h("ul.rows", run.attempt > 0 && split, members));
}
