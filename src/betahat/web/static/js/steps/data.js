// Step 1: the data as it was read.

import { call } from "../api.js";
import { gapBadge, kindMark, kindName } from "../columns.js";
import { searchable } from "../controls.js";
import { laidOut } from "../documents.js";
import { h } from "../dom.js";
import { answer, card, heading, noteList, problem, progress, tabs } from "../layout.js";
import { askAgain, query, run, slot } from "../queries.js";
import { readingControls, readingInBrief } from "../reading.js";
import { columns, overview, path, state } from "../state.js";
import { t } from "../words.js";

export function data() {
  return [heading("data", "prepare"), howRead(), tabs({ preview, summary })];
}

function howRead() {
  const { dataset } = state;
  const found = overview().data;
  const correcting = slot("reading");
  const reading = correcting.tried ?? dataset.reading;
  const set = (name) => async (value) => {
    const body = (correcting.tried = { ...reading, [name]: value });
    const read = await run("reading", (options) =>
      call("PUT", path("reading"), { ...options, body }),
    );
    if (!read) return;
    Object.assign(dataset, read);
    askAgain();
  };
  const unread = columns().filter((column) => column.problem);
  return card(
    null,
    h(
      "details.reading",
      // It opens by itself where the reading is in doubt, and stays open while that is put right.
      { open: (correcting.needed ||= unread.length > 0) },
      h(
        "summary",
        h("strong", t("size", dataset)),
        h("span.how", found && readingInBrief(found.how_read)),
        h("span.action", t("correct_reading")),
      ),
      found && readingControls(reading, found.how_read, set),
    ),
    progress(correcting),
    problem(correcting.error),
    unread.slice(0, 10).map((column) => problem({ message: column.problem })),
    found && noteList(found.notes),
  );
}

function preview() {
  return answer(overview(), ({ shown_rows: count }) => {
    const { box, shown, rest } = searchable("find-preview", columns());
    const cell = (column, row) => {
      const text = column.cells[row];
      return h("td", { class: text ? column.kind : "gap" }, text);
    };
    const rows = Array.from({ length: count }, (_, row) =>
      h(
        "tr",
        h("th", { scope: "row" }, row + 1),
        shown.map((column) => cell(column, row)),
      ),
    );
    const head = h("tr", h("td"), shown.map(columnHead));
    return card(
      null,
      box,
      h(
        ".sheet",
        { tabindex: 0, role: "region", "aria-label": t("tab_preview") },
        h("table", h("thead", head), h("tbody", rows)),
      ),
      h("p.hint", t("first_rows", { count })),
      rest,
    );
  });
}

function columnHead(column) {
  return h(
    "th",
    { scope: "col" },
    h("strong", column.name),
    h(
      ".traits",
      kindMark(column),
      h("span", { "aria-hidden": true }, kindName(column)),
      gapBadge(column),
    ),
    histogram(column),
    h("small", column.range),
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
  return answer(described, (found) => card(null, laidOut(found)));
}
