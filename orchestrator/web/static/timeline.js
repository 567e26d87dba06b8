// Calls over time. Choosing a span lists the calls that were in flight in it.

import { showCalls } from "./calls.js";
import { h } from "./dom.js";
import { clock, count, duration, percent } from "./format.js";
import { card } from "./parts.js";
import { place } from "./store.js";

const ENDINGS = ["completed", "failed", "reused"];
const TICKS = 4;
const FEWEST_COLUMNS = 40;

export function timelineCard({ course: { timeline } }) {
  const { start, width, spans } = timeline;
  const most = (measure) => Math.max(...spans.map(measure));
  // A resume reuses thousands of calls in a moment, which must not flatten those that it makes.
  const mostEnded = most((span) => span.completed + span.failed) || most((span) => span.reused);
  const mostInFlight = most((span) => span.in_flight);
  const columns = Math.max(spans.length, FEWEST_COLUMNS);
  const chosen = Number(place().since);

  const column = (span, index) => {
    const since = start + index * width;
    const endings = ENDINGS.filter((kind) => span[kind]).map((kind) => `, ${count(span[kind])} ${kind}`);
    const title = `${clock(since)}: ${count(span.in_flight)} in flight${endings.join("")}`;
    const isChosen = chosen >= since && chosen < since + width;
    const piece = (kind, size, whole) => size > 0 && h("i", { class: kind, style: { height: percent(size, whole) } });
    return h(
      "button.span",
      {
        title,
        tabindex: "-1",
        class: isChosen && "chosen",
        onclick: () => showCalls(isChosen ? {} : { since, until: since + width }),
      },
      h(
        "span.ended",
        ENDINGS.map((kind) => piece(kind, span[kind], mostEnded)),
      ),
      h("span.flying", piece("running", span.in_flight, mostInFlight)),
    );
  };
  const tick = (_, index) => h("span", index ? `+${duration((index * columns * width) / TICKS)}` : clock(start));
  const legend = [...ENDINGS.map((kind) => [kind, kind]), ["running", "in flight"]];
  return card(
    "Timeline",
    legend.map(([kind, name]) => h("span.legend", h("i.dot", { class: kind }), name)),
    h(
      ".chart",
      h(
        ".scale",
        h(".ended", h("b", count(mostEnded)), `per ${duration(width)}`),
        h(".flying", h("b", count(mostInFlight)), "at once"),
      ),
      h(
        ".spans",
        spans.map(column),
        h(".span", { style: { flex: columns - spans.length } }, h("span.ended"), h("span.flying")),
      ),
      h(".ticks", Array.from({ length: TICKS + 1 }, tick)),
    ),
  );
}
