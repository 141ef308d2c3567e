// What a step shows while there is no model for it to work on.

import { h } from "./dom.js";
import { fitted, hasModel } from "./model.js";
import { answer, empty, lacking } from "./layout.js";
import { offerButtons } from "./options.js";
import { link } from "./state.js";
import { t } from "./words.js";

/** `view` of the present model's fit, or the way to the step that can supply one. */
export function withFit(view) {
  if (!hasModel()) return lacking(t("needs_model"));
  const fit = fitted();
  if (fit.error?.status === 400 && !fit.pending) {
    const mend = h("a.button", { href: link("model") }, t("mend_model"));
    return empty("model", fit.error.message, [offerButtons(fit.error), mend]);
  }
  return fit.data ? view(fit.data) : answer(fit, () => null);
}
