// The search that applies one change after another. Its model comes with a family or a penalty.

import { button } from "../controls.js";
import { laidOut } from "../documents.js";
import { h } from "../dom.js";
import { downloadBar } from "../downloads.js";
import { answer, card, offer, resultNotes } from "../layout.js";
import { about, applyAdvice, hasModel, hasParts } from "../model.js";
import { withFit } from "../needs.js";
import { optionInWords } from "../options.js";
import { add } from "../places.js";
import { go } from "../state.js";
import { t } from "../words.js";

const SHOWN = ["search", "steps", "scores", "paragraph"];

// It needs no fit: with more columns than rows, it starts from a lasso.
add("improve.tabs", {
  name: "automatic",
  view: () => (hasModel() ? improvement() : withFit()),
  when: () => !hasParts(),
});

function improvement() {
  const asked = about("improve");
  const view = ({ fit, steps, options, notes, view: laid }) => {
    const use = async () => {
      await applyAdvice({ formula: fit.formula, ...options, searched: fit.options.searched });
      go("model");
    };
    const named = Object.entries(options).map(([name, value]) => optionInWords(name, value));
    const chosen = offer(
      [h("strong", t("chosen_model")), h("code", fit.formula), h("span", named.join(", "))],
      button(t("use_model"), use, { kind: "primary", disabled: asked.pending }),
    );
    return [
      steps.length + named.length > 0 && h("ul.offers", chosen),
      laidOut({ view: laid.filter(({ key }) => SHOWN.includes(key)) }),
      resultNotes(notes),
      downloadBar(asked),
    ];
  };
  return card(null, h("p.hint", t("improve_hint")), answer(asked, view));
}
