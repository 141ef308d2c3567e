// The way through a table that is too long to show at once.

import { iconButton, numberField } from "./controls.js";
import { h, redraw } from "./dom.js";
import { slot } from "./queries.js";
import { settings, t } from "./words.js";

/** `start` is the first row to show, and `controls(total)` draws what changes it. */
export function pager(name) {
  const kept = slot(`page-${name}`);
  const { start = 1 } = kept;
  const size = settings.rowsShown;
  const set = (to) => {
    kept.start = Math.max(1, to ?? 1);
    redraw();
  };
  const step = (symbol, by, disabled) =>
    iconButton(symbol, t(`rows_${symbol}`), () => set(start + by), { disabled, repeats: true });
  const controls = (total) =>
    (total > size || start > 1) &&
    h(
      ".pager",
      numberField(`from-${name}`, t("from_row"), start, set, { limits: [1, total], whole: true }),
      h("span.hint", t("of_rows", { total })),
      step("previous", -size, start === 1),
      step("next", size, start + size > total),
    );
  return { start, controls };
}
