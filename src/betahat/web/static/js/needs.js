// What a step shows while there is no model for it to work on.

import { h } from "./dom.js";
import { fitted, hasModel } from "./formula.js";
import { answer, empty } from "./layout.js";
import { link } from "./state.js";
import { t } from "./words.js";

/** `view` of the present model's fit, or the way to the step that can supply one. */
export function withFit(view) {
  const toModel = (text, label) =>
    empty("model", text, h("a.button", { href: link("model") }, label));
  if (!hasModel()) return toModel(t("needs_model"), t("to_model"));
  const fit = fitted();
  if (fit.error?.status === 400 && !fit.pending) return toModel(fit.error.message, t("mend_model"));
  return fit.data ? view(fit.data) : answer(fit, () => null);
}
