// The saved models: their list, and their tables side by side.

import { button, iconButton } from "../controls.js";
import { h } from "../dom.js";
import { result } from "../downloads.js";
import { card, offer } from "../layout.js";
import { add } from "../places.js";
import { query } from "../queries.js";
import { isPresent, optionsInWords, restore, saveButton, sideBySide } from "../saved.js";
import { analysis, announce, change, path } from "../state.js";
import { t } from "../words.js";

add("improve.tabs", { name: "saved", view: savedModels });

function savedModels() {
  const { saved } = analysis;
  const list = card(
    null,
    saved.length > 0 && h("ul.offers", saved.map(entry)),
    h(".actions", saveButton(t("save_present")), saved.length < 2 && h("p.hint", t("saved_hint"))),
  );
  if (saved.length < 2) return list;
  const asked = query("beside", path("beside"), sideBySide(saved));
  return [list, card(null, result(asked))];
}

function entry(model, place) {
  const name = `(${place + 1})`;
  const discard = async () => {
    await change((next) => next.saved.splice(place, 1));
    announce(t("model_removed", { name }));
  };
  const inUse = isPresent(model);
  return offer(
    [h("span", h("strong", `${name} `), model.formula), h("small", optionsInWords(model))],
    h(
      ".actions",
      button(t(inUse ? "in_use" : "use_model"), () => restore(model), { disabled: inUse }),
      iconButton("trash", t("remove_named", { name }), discard),
    ),
  );
}
