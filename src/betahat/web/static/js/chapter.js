// The results that the user has gathered for one report, each kept as the request that gives it.

import { button, iconButton } from "./controls.js";
import { h } from "./dom.js";
import { offer } from "./layout.js";
import { optionsInWords } from "./saved.js";
import { change, choices, equal, go, tidy } from "./state.js";
import { toast } from "./toast.js";
import { language, settings, t } from "./words.js";

const NAMING = ["cause", "mediator", "moderator", "term", "terms", "items", "columns"];

export const chapterParts = () => choices("chapter", { parts: [] })[0].parts;
const keep = (parts) => change((next) => (next.choices.chapter = { parts }));

export function addButton(command, request) {
  const isAdded = chapterParts().some(
    (p) => p.command === command && equal(p.request, request ?? {}),
  );
  const add = async () => {
    await keep([...chapterParts(), { command, request: request ?? {} }]);
    toast(t("added_to_report"), { label: t("tab_chapter"), act: () => go("export", "chapter") });
  };
  return button(t(isAdded ? "in_report" : "add_to_report"), add, {
    kind: "small",
    symbol: isAdded ? "done" : null,
    disabled: isAdded,
  });
}

export function chapterList() {
  const parts = chapterParts();
  const entry = (part, place) => {
    const name = `${place + 1}. ${settings.commands[language][part.request.kind ?? part.command]}`;
    const rest = parts.toSpliced(place, 1);
    const move = (symbol, label, to) =>
      iconButton(symbol, label, () => keep(rest.toSpliced(to, 0, part)), {
        disabled: !parts[to],
        repeats: true,
      });
    return offer(
      [h("strong", name), h("small", inWords(part.request))],
      h(
        ".actions",
        move("up", t("move_up", { name }), place - 1),
        move("down", t("move_down", { name }), place + 1),
        iconButton("trash", t("remove_named", { name }), () => keep(rest)),
      ),
    );
  };
  return h("ol.offers", parts.map(entry));
}

function inWords({ formula, formulas, rows = [{}], beside = [], ...request }) {
  const values = Object.entries(rows[0]).map((pair) => pair.join(" = "));
  const named = [...NAMING.flatMap((key) => request[key]), ...values].filter(Boolean);
  const said = [formula, formulas?.join(" "), named.join(", "), optionsInWords(tidy(request))];
  return [said.filter(Boolean).join(" · "), ...beside.map(inWords)].join("; ");
}
