// Changes to the formula that predict better.

import { bare } from "../columns.js";
import { button } from "../controls.js";
import { h } from "../dom.js";
import { downloadBar } from "../downloads.js";
import { answer, card, offer, resultNotes } from "../layout.js";
import { about, applyAdvice, hasParts } from "../model.js";
import { withFit } from "../needs.js";
import { add } from "../places.js";
import { t } from "../words.js";

add("improve.tabs", { name: "suggest", view: () => withFit(suggestions), when: () => !hasParts() });

function suggestions() {
  const asked = about("suggest");
  const view = ({ suggestions: found, gains, notes }) => {
    const entry = ({ formula, reason }, place) =>
      offer(
        [h("span", bare(reason)), h("code", formula), h("span.gain", bare(gains[place]))],
        button(t("apply"), () => applyAdvice({ formula }), { disabled: asked.pending }),
      );
    return [
      found.length ? h("ul.offers", found.map(entry)) : h("p.notice", t("no_suggestion")),
      resultNotes(notes),
      downloadBar(asked),
    ];
  };
  return card(null, h("p.hint", t("suggest_hint")), answer(asked, view));
}
