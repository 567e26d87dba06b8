// Handoffs and live questions. Answers are sent together, so that many cost one continuation.

import { h } from "./dom.js";
import { plural } from "./format.js";
import { artifact, card, pager, waiting } from "./parts.js";
import { act, busy, link, place, query, redraw, send, use } from "./store.js";

const drafts = new Map(); // by run, then by question; null declines

export function questionsCard(run) {
  const path = `runs/${run.run_id}/questions`;
  const found = use(`${path}?${query({ page: place().questions })}`, { slot: path });
  const owner = `${run.run_id} ${run.status}`; // a live question's draft must not go out with the handoffs that follow
  if (!drafts.has(owner)) drafts.set(owner, new Map());
  const draft = drafts.get(owner);
  const isLive = run.status === "running";
  const page = found.data;
  if (!page) return card("Questions", null, waiting(found));
  // A live question may be answered elsewhere, or end with its call.
  for (const id of draft.keys()) if (isLive && !page.rows.some((question) => question.id === id)) draft.delete(id);
  const answers = [...draft].filter(([, text]) => text === null || text.trim());

  const submit = async () => {
    const { run_id } = await (
      await send(`runs/${run.run_id}/answers`, { answers: Object.fromEntries(answers) })
    ).json();
    draft.clear();
    if (run_id !== run.run_id) location.hash = link({ run: run_id });
  };
  const label = busy.has("answer") ? "Sending…" : answers.length > 1 ? `Send ${answers.length} answers` : "Send answer";
  const element = card(
    "Questions",
    `${plural(page.total, "question")} for you`,
    h(
      "div",
      page.rows.map((question) => questionForm(run, question, draft)),
    ),
    pager(page, "questions"),
    h(
      "footer",
      h(
        "button.primary",
        { disabled: !answers.length || busy.has("answer"), onclick: () => act("answer", submit) },
        label,
      ),
      h(
        "small",
        isLive
          ? "An agent is waiting, and its timeout runs meanwhile."
          : "The run goes on in the background. What you leave open is asked again.",
      ),
    ),
  );
  element.classList.add("asking");
  return element;
}

function questionForm(run, { id, name, prompt, options, artifacts }, draft) {
  const given = draft.get(id);
  const choose = (text) => {
    if (given === text) draft.delete(id);
    else draft.set(id, text);
    redraw();
  };
  const oninput = (event) => {
    draft.set(id, event.target.value);
    redraw();
  };
  const choice = (selector, shown, text) =>
    h(selector, { "aria-pressed": String(given === text), onclick: () => choose(text) }, shown);
  return h(
    ".question",
    { role: "group", "aria-label": name, "data-key": id },
    h(".mono.faint", name),
    h("p.prompt.lines", prompt),
    artifacts.map((one) => artifact(run.run_id, one, id)),
    h(
      ".choices",
      options.length
        ? options.map((option) => choice("button", option, option))
        : h("textarea", {
            "aria-label": "Your answer",
            placeholder: "Your answer",
            rows: 2,
            value: given ?? "",
            oninput,
          }),
      choice("button.quiet", "Decline", null),
    ),
  );
}
