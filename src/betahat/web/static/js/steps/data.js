// Step 1: the data as it was read.

import { gapBadge, kindMark, kindName } from "../columns.js";
import { button, items, searchable, select, textBox, worded } from "../controls.js";
import { laidOut } from "../documents.js";
import { h } from "../dom.js";
import { downloadBar } from "../downloads.js";
import { answer, card, heading, noteList, problem, progress, tabs } from "../layout.js";
import { pager } from "../pager.js";
import { tabsAt } from "../places.js";
import { query, slot } from "../queries.js";
import { entriesOf, readingControls, readingInBrief, setEntries } from "../reading.js";
import { rowButton } from "../rows.js";
import { analysis, columns, overview, path, setReading, state } from "../state.js";
import { t } from "../words.js";

const KINDS = ["number", "text", "date"];

export function data() {
  return [
    heading("data", "prepare"),
    howRead(),
    tabs({ preview, summary, ...tabsAt("data.tabs") }),
  ];
}

function howRead() {
  const { dataset } = state;
  const found = overview().data;
  const correcting = slot("analysis");
  const unread = columns().filter((column) => column.problem);
  return card(
    null,
    h(
      "details.reading",
      h(
        "summary",
        h("strong", t("size", dataset)),
        h("span.how", found && readingInBrief(found.how_read)),
        h("span.action", t("correct_reading")),
      ),
      readingControls(analysis.reading, found?.how_read ?? {}, setReading),
    ),
    progress(correcting),
    problem(correcting.error),
    unread.slice(0, 10).map((column) => problem(column.problem)),
    found && noteList(found.notes),
  );
}

function preview() {
  return answer(overview(), () => {
    const { box, shown, rest } = searchable("find-preview", columns());
    const { start, controls } = pager("preview");
    const asked = query("cells", path("cells"), { start, columns: shown.map(({ name }) => name) });
    const { start: first, columns: names, rows = [] } = asked.data ?? {};
    const line = (cells, place) =>
      h(
        "tr",
        h("th", { scope: "row" }, rowButton(first + place, first + place)),
        shown.map(({ name, kind }) => {
          const text = cells[names.indexOf(name)];
          return h("td", { class: text === "" ? "gap" : kind }, text);
        }),
      );
    const head = h("tr", h("td"), shown.map(columnHead));
    return card(
      null,
      box,
      labelledColumns(),
      h(
        ".sheet",
        { tabindex: 0, role: "region", "aria-label": t("tab_preview"), "aria-busy": asked.pending },
        h("table", h("thead", head), h("tbody", rows.map(line))),
      ),
      problem(asked.error),
      controls(state.dataset.rows),
      rest,
    );
  });
}

/** A survey's items are categories by their value labels, and can all be numbers at one click. */
function labelledColumns() {
  const names = columns().flatMap(({ name, has_codes, kind }) =>
    has_codes && kind === "text" ? [name] : [],
  );
  const asNumbers = () => setEntries("read_as", names, ["number"]);
  const count = names.length;
  return (
    count > 0 &&
    h("p.notice", t("labelled", { count }), button(t("as_numbers", { count }), asNumbers))
  );
}

function columnHead(column) {
  const { name } = column;
  // A derived column is computed, so nothing in it is read.
  const isRead = !Object.hasOwn(analysis.reading.derive ?? {}, name);
  const asked = entriesOf("read_as", name).at(-1);
  const kinds = [["", asked ? t("automatic") : kindName(column)], ...worded("reads", KINDS)];
  const kind = select(kinds, asked, (to) => setEntries("read_as", [name], to ? [to] : []));
  const setGaps = (text) => setEntries("na", [name], items(text));
  const gaps = textBox(entriesOf("na", name).join(", "), setGaps, {
    placeholder: t("gap_codes"),
    pause: 1500,
  });
  return h(
    "th",
    { scope: "col", key: name },
    h("strong", name),
    column.label && h("small.label", { title: column.label }, column.label),
    h(
      ".traits",
      kindMark(column),
      isRead &&
        kind({
          class: asked ? "compact changed" : "compact",
          "aria-label": t("read_as_of", { name }),
        }),
      gapBadge(column),
    ),
    histogram(column),
    h("small", column.range),
    isRead && gaps({ class: "gap-codes", "aria-label": t("gap_codes_of", { name }) }),
    column.looks_like && h("small.likeness", t(`looks_${column.looks_like}`)),
  );
}

function histogram({ name, bars }) {
  const tallest = Math.max(1, ...bars.map(({ count }) => count));
  const bar = ({ count, label }, place) => {
    const height = count && Math.max(count / tallest, 0.03);
    return h("rect", { x: place + 0.08, y: 1 - height, width: 0.84, height, "data-tip": label });
  };
  return h(
    "svg.histogram",
    {
      viewBox: `0 0 ${Math.max(bars.length, 6)} 1`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": t("histogram_of", { name }),
    },
    bars.map(bar),
  );
}

function summary() {
  const described = query("describe", path("describe"), null, { view: true });
  return answer(described, (found) => card(null, laidOut(found), downloadBar(described)));
}
