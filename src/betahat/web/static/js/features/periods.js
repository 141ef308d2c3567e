// The columns by which lags go, event studies, and the bootstrap for few clusters.

import { levelsOf } from "../columns.js";
import { button, named, plain, selectField } from "../controls.js";
import { h } from "../dom.js";
import { result } from "../downloads.js";
import { editOutline, isResponse } from "../formula.js";
import { card } from "../layout.js";
import { about, setModel } from "../model.js";
import { modelOption, optionField, place, termPicker } from "../options.js";
import { add } from "../places.js";
import { analysis, choices, columnNamed, columns } from "../state.js";
import { t } from "../words.js";

const isOrdered = ({ kind }) => kind === "number" || kind === "date";

place("model", "time", "unit");

add("model.controls", () => {
  const setTime = (time) => setModel({ time, ...(!time && { unit: null }) });
  return h(
    "details.card",
    h("summary", h("h2", t("periods"))),
    h(
      ".stack",
      modelOption("time", { suits: isOrdered, set: setTime, hint: t("periods_hint") }),
      analysis.model.time && modelOption("unit"),
      eventStudy(),
    ),
  );
});

function eventStudy() {
  const [choice, set] = choices("event");
  const [period, treated] = [choice.period, choice.treated].map(columnNamed);
  const levels = (period && levelsOf("event-periods", [period.name]).data?.levels[0]) || [];
  const reference = levels.find(({ level }) => level === choice.reference);
  const pick = (name, label, offered) =>
    selectField(`event-${name}`, label, [["", t("choose")], ...offered], choice[name], set(name));
  const free = columns().filter(({ name }) => !isResponse(name));
  const take = () =>
    editOutline(({ terms }) => {
      const text = `i(${period.quoted}, ${treated.quoted}, ref=${reference.literal})`;
      terms.push([{ text, columns: [period.name, treated.name] }]);
    });
  return [
    pick("period", t("event_period"), named(free.filter(isOrdered))),
    period && [
      pick("treated", t("event_treated"), named(free.filter((each) => each !== period))),
      pick("reference", t("event_reference"), plain(levels.map(({ level }) => level))),
      button(t("event_add"), take, { disabled: !(treated && reference) }),
    ],
  ];
}

add("check.tabs", {
  name: "wild_bootstrap",
  when: (fit) => Boolean(fit.covariance.clusters),
  view: ({ terms }) => {
    const [{ resamples, seed }, set] = choices("bootstrap");
    const [chosen, picker] = termPicker("bootstrap", terms);
    return card(
      null,
      h(
        ".toolbar",
        picker,
        optionField("resamples", resamples, set("resamples"), { command: "wild-bootstrap" }),
        optionField("seed", seed, set("seed")),
      ),
      result(about("wild-bootstrap", { terms: chosen, resamples, seed })),
    );
  },
});
