// The table of coefficients, with each note beside the rows that it concerns.

import { added, fragment } from "./documents.js";
import { h } from "./dom.js";
import { noteList, resultNotes } from "./layout.js";
import { offerButtons } from "./options.js";
import { analysis } from "./state.js";
import { t } from "./words.js";

/** A note's `rows` are the positions of the coefficients that it is about. */
export function coefficients(html, { coefficients: estimates, placed_notes: notes }) {
  const beside = notes.filter(({ single_term }) => single_term);
  const above = notes.filter(({ single_term, of_data }) => !single_term && !of_data);
  const decorate = (element) => {
    const rows = [...element.querySelectorAll("tbody tr")];
    const alpha = 1 - (analysis.model.level ?? 0.95);
    const keys = [...element.querySelectorAll("thead [data-key]")].map(
      ({ dataset }) => dataset.key,
    );
    const marked = ["estimate", "p_value"].map((key) => keys.indexOf(key));
    for (const [place, { cells }] of rows.entries()) {
      const isClear = (estimates[place]?.p_value ?? 1) < alpha;
      for (const column of marked) cells[column]?.classList.toggle("clear", isClear);
    }
    for (const { message, rows: places } of above) {
      for (const place of places.slice(0, 50)) mark(rows[place], message);
    }
    for (const note of beside.toReversed()) {
      const row = rows[note.rows.at(-1)];
      const said = h("p.note", h("span", note.message), offerButtons(note));
      row.after(added("tr", h("td", { colspan: row.cells.length }, said)));
    }
  };
  return [
    noteList(above),
    fragment(html, decorate, JSON.stringify(notes)),
    "p_value" in estimates[0] && h("p.hint", t("table_hint")),
    resultNotes(notes.filter(({ of_data }) => of_data)),
  ];
}

function mark(row, message) {
  const flag = h("span.flag", {
    "data-tip": message,
    tabindex: 0,
    role: "img",
    "aria-label": t("note"),
  });
  row.cells[0].append(added("span", flag));
}
