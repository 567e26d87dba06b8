// The front page: runs and workers.

import { h } from "./dom.js";
import { costOf, count, duration, moment, plural } from "./format.js";
import {
  badge,
  banner,
  bar,
  card,
  empty,
  orDash,
  pager,
  progressBar,
  runBadge,
  statusWord,
  table,
  waiting,
} from "./parts.js";
import { link, place, query, use } from "./store.js";

const STATES = ["running", "awaiting_operator", "failed", "interrupted", "cancelled", "completed"];

export function runsPage() {
  const { status, page } = place();
  const found = use(`runs?${query({ status, page })}`, { slot: "runs" });
  if (!found.data) return { title: "Runs", content: waiting(found) };
  const { project, now, counts, runs, workers, problems } = found.data;
  const headings = ["Run", "Status", "Progress", ">Calls", ">Failed", ">Cost", "Started", ">Took"];
  const none = status
    ? "No run has this status."
    : ["No runs yet. Start one with ", h("code", "fanfold run TARGET"), "."];
  const content = [
    h(
      "nav.tiles.states",
      STATES.map((state) => stateTile(state, counts[state] ?? 0, status)),
    ),
    problems.map((problem) => banner("failed", problem, problem)),
    card(
      "Runs",
      status && h("a", { href: "#" }, "Show all"),
      runs.total
        ? table(
            headings,
            runs.rows.map((run) => runRow(run, now)),
          )
        : empty(none),
      pager(runs, "page"),
    ),
    workers.length > 0 && workersCard(workers),
  ];
  return { title: "Runs", project, content };
}

function stateTile(state, number, chosen) {
  const attributes = {
    href: link({ status: state === chosen ? null : state }),
    "aria-current": state === chosen && "true",
  };
  return h(
    "a.tile",
    attributes,
    h(".name", h("i.dot", { class: state }), statusWord(state)),
    h(".value", { class: !number && "faint" }, count(number)),
  );
}

function runRow(run, now) {
  return h(
    "tr.linked",
    { "data-key": run.run_id },
    h("td", h("a.row-link", { href: link({ run: run.run_id }) }, run.workflow), h(".mono.faint", run.run_id)),
    h("td", runBadge(run)),
    h("td.standing", standing(run)),
    h("td.number", orDash(run.calls)),
    h("td.number.bad", orDash(run.failed)),
    h("td.number", run.usage && costOf(run.usage)),
    h("td.tight", moment(run.started_at)),
    h("td.number", duration((run.ended_at ?? now) - run.started_at)),
  );
}

function standing({ problem, error, questions, progress, resumed_by, reused, attempt }) {
  if (problem) return h("span.bad", problem);
  if (questions) return h("strong.waits", `${plural(questions, "question")} for you`);
  if (resumed_by) return h("span.faint", `resumed by …${resumed_by.slice(-4)}`);
  if (error) return h("small.clipped", { title: error }, error);
  if (!progress) return attempt > 0 && h("span.faint", `a resume, with ${count(reused)} reused`);
  const left = progress.seconds_left !== null && `, ${duration(progress.seconds_left)} left`;
  return [progressBar(progress), h("small", `${count(progress.done)} of ${count(progress.total)}`, left)];
}

function workersCard(workers) {
  const alive = workers.filter((worker) => worker.alive);
  const sum = (field) => count(alive.reduce((total, worker) => total + worker[field], 0));
  const rows = workers.map((worker) =>
    h(
      "tr",
      { "data-key": worker.name },
      h(
        "td",
        h(".mono", worker.name),
        [...new Set(Object.values(worker.turns_away))].map((reason) => h("small.bad", reason)),
      ),
      h(
        "td",
        !worker.alive
          ? badge("failed", "dead")
          : worker.draining
            ? badge("interrupted", "draining")
            : badge("completed", "ready"),
      ),
      h(
        "td.standing",
        worker.alive && [
          bar(worker.slots, ["running", worker.in_flight]),
          h("small", `${count(worker.in_flight)} of ${count(worker.slots)}`),
        ],
      ),
      h("td.number", worker.alive && `${worker.processes_in_flight} of ${worker.process_slots}`),
      h("td", worker.queues.join(", ")),
    ),
  );
  return card(
    "Workers",
    `${sum("in_flight")} of ${sum("slots")} slots in use`,
    table(["Worker", "Status", "Slots", ">Processes", "Queues"], rows),
  );
}
