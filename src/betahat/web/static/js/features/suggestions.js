// Changes to the formula that predict better.

import { bare } from "../columns.js";
import { button } from "../controls.js";
import { h } from "../dom.js";
import { answer, card, noteList } from "../layout.js";
import { about, setModel } from "../model.js";
import { withFit } from "../needs.js";
import { add } from "../places.js";
import { announce } from "../state.js";
import { t } from "../words.js";

add("improve.tabs", { name: "suggest", view: () => withFit(suggestions) });

function suggestions() {
  const asked = about("suggest");
  const apply = (formula) => setModel({ formula }).then(() => announce(t("applied")));
  const offer = ({ formula, reason }, gain) =>
    h(
      "li",
      h("div", h("span", bare(reason)), h("code", formula), h("span.gain", bare(gain))),
      button(t("apply"), () => apply(formula), { disabled: asked.pending }),
    );
  const view = ({ suggestions: found, gains, notes }) => [
    found.length
      ? h(
          "ul.offers",
          found.map((each, place) => offer(each, gains[place])),
        )
      : h("p.notice", t("no_suggestion")),
    noteList(notes),
  ];
  return card(null, h("p.hint", t("suggest_hint")), answer(asked, view));
}
