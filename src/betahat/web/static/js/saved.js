// Models that the user has put aside, to return to and to compare.

import { button } from "./controls.js";
import { fitted, hasModel, model } from "./model.js";
import { optionInWords } from "./options.js";
import { analysis, change, equal, tidy } from "./state.js";
import { toast } from "./toast.js";
import { declared, t } from "./words.js";

export const isPresent = (saved) => equal(saved, model());
export const restore = (saved) => change((next) => (next.model = tidy(saved)));

export function saveButton(label = t("save_model")) {
  const isSaved = analysis.saved.some(isPresent);
  const save = async () => {
    await change((next) => next.saved.push(model()));
    toast(t("model_saved"));
  };
  return button(isSaved ? t("saved") : label, save, {
    symbol: isSaved ? "done" : null,
    disabled: isSaved || !hasModel() || Boolean(fitted().error),
  });
}

/** A request for models side by side. Every step asks for them so, and so shows the same numbers. */
export function sideBySide(models) {
  const [first, ...beside] = models.map(tidy);
  return { ...first, beside, same_rows: true };
}

/** What tells a model from another of the same formula. */
export function optionsInWords({ searched, leave_out: rows, ...fields }) {
  const options = Object.entries(fields).filter(([name]) => declared(name)?.group === "fit");
  return [
    ...options.map(([name, value]) => optionInWords(name, value)),
    rows && t("without_rows", { rows: rows.join(", ") }),
    searched && t("from_search"),
  ]
    .filter(Boolean)
    .join(" · ");
}
