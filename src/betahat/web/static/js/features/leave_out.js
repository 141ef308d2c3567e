// One row's values, what leaving it out does to the estimates, and the rows that are left out.

import { button, iconButton } from "../controls.js";
import { blocks } from "../documents.js";
import { h, island } from "../dom.js";
import { answer, card, noteList } from "../layout.js";
import { model, setModel } from "../model.js";
import { add } from "../places.js";
import { query } from "../queries.js";
import { openRow, rowButton } from "../rows.js";
import { analysis, announce, path, state } from "../state.js";
import { t } from "../words.js";

const leftOut = () => analysis.model.leave_out ?? [];

async function setLeftOut(rows, out) {
  const others = leftOut().filter((row) => !rows.includes(row));
  await setModel({ leave_out: [...others, ...(out ? rows : [])].sort((a, b) => a - b) });
  announce(t(out ? "row_left_out" : "row_brought_back", { count: rows.length, row: rows[0] }));
}

add("prepare.results", () => {
  const rows = leftOut();
  const entry = (row) =>
    h(
      "li",
      { key: row },
      rowButton(row),
      iconButton("undo", t("bring_back_named", { row }), () => setLeftOut([row], false)),
    );
  return (
    rows.length > 0 &&
    card(
      t("single_rows"),
      h("ul.chips", rows.map(entry)),
      rows.length > 1 && button(t("bring_back_all"), () => setLeftOut(rows, false)),
    )
  );
});

add("page", () => {
  const { row } = state;
  if (!row) return null;
  const close = () => openRow(null);
  const isOut = leftOut().includes(row);
  const toggle = () => {
    close();
    setLeftOut([row], !isOut);
  };
  const asked = query(`row-${row}`, path("row"), model({ row }));
  const value = ([name, cell]) => h("div", h("dt", name), h("dd", { class: !cell && "gap" }, cell));
  const view = ({ cells, view: estimates, remarks }) => [
    h("dl.cells", { tabindex: 0 }, cells.map(value)),
    noteList(remarks),
    blocks(estimates),
  ];
  const open = (element) => queueMicrotask(() => element.closest("dialog").showModal());
  return h(
    "dialog",
    { key: `row-${row}`, "aria-labelledby": "row-title", closedby: "any", onclose: close },
    h(
      "header",
      h("h2", { id: "row-title" }, t("row", { row })),
      iconButton("close", t("close"), close),
    ),
    answer(asked, view),
    h("footer", button(t(isOut ? "bring_back" : "leave_out"), toggle, { kind: "primary" })),
    island("span", row, open),
  );
});
