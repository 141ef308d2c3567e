// A list in which several columns are ticked.

import { kindMark, nameAndLabel } from "./columns.js";
import { button, checkbox, searchable, toggled } from "./controls.js";
import { h } from "./dom.js";
import { t } from "./words.js";

/** `marks` gives a ticked column a second tick: `{label, marked, set, suits}`. */
export function columnTicks(id, legend, list, ticked, set, marks) {
  const { box, found, shown, rest } = searchable(`find-${id}`, list);
  const entry = (column) => {
    const { name } = column;
    const isTicked = ticked.includes(name);
    const mark = (on) => marks.set(toggled(marks.marked, name, on));
    const tick = (on) => set(toggled(ticked, name, on));
    return h(
      "li",
      { key: name },
      checkbox([kindMark(column), nameAndLabel(column)], isTicked, tick, { "aria-label": name }),
      isTicked &&
        marks &&
        (marks.suits?.(column) ?? true) &&
        checkbox(marks.label, marks.marked.includes(name), mark, {
          "aria-label": `${marks.label}: ${name}`,
        }),
    );
  };
  const withFound = [...new Set([...ticked, ...found.map(({ name }) => name)])];
  const count = found.length;
  return h(
    "fieldset.ticks",
    { id },
    h("legend", legend),
    box,
    h("ul.predictors", shown.map(entry)),
    rest,
    h(
      ".actions",
      button(t("tick_listed", { count }), () => set(withFound), { kind: "quiet" }),
      ticked.length > 0 && button(t("tick_none"), () => set([]), { kind: "quiet" }),
    ),
  );
}
