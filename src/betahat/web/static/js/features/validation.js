// How well the model predicts rows that it has not seen.

import { numberField, selectField, worded } from "../controls.js";
import { h } from "../dom.js";
import { result } from "../downloads.js";
import { card, empty, split } from "../layout.js";
import { about, withoutDot } from "../model.js";
import { withFit } from "../needs.js";
import { optionField } from "../options.js";
import { add } from "../places.js";
import { analysis, choices, columnNamed, state } from "../state.js";
import { declared, t } from "../words.js";

const SCHEMES = ["suited", "folds", "loo", "holdout", "group", "time"];
const FOLDS = 10;
const PERCENT = 30;

add("improve.tabs", { name: "validate", view: () => withFit(validation) });

/** A model with lags keeps its own time, along which its rows are then held out. */
const shuffled = () => (analysis.model.time ? {} : { time: "none" });

function validation() {
  const [choice, set] = choices("validate", { scheme: "suited" });
  const { scheme, folds, percent, repeats, seed } = choice;
  const by = columnNamed(choice.by)?.name;
  const byColumn = scheme === "group" || scheme === "time";
  const column = columnNamed(choice[scheme])?.name;
  const request = {
    suited: {},
    folds: { folds, seed, ...shuffled() },
    loo: { folds: "loo" },
    holdout: { holdout: (percent ?? PERCENT) / 100, repeats, seed, ...shuffled() },
  }[scheme] ?? { [scheme]: column, formula: withoutDot() };
  const option = (name) => optionField(name, choice[name], set(name), { command: "validate" });
  const number = (name, label, limits, placeholder) =>
    numberField(name, label, choice[name], set(name), { limits, whole: true, placeholder });
  const suits = ({ kind }) => scheme === "group" || kind === "number" || kind === "date";
  const controls = card(
    null,
    selectField("scheme", t("scheme"), worded("scheme", SCHEMES), scheme, set("scheme"), {
      hint: t(`scheme_${scheme}_hint`),
    }),
    byColumn
      ? optionField(scheme, column, set(scheme), { unset: t("choose"), suits })
      : h(
          ".fields",
          { key: scheme },
          scheme === "folds" &&
            number("folds", declared("folds", "validate").label, [2, state.dataset.rows], FOLDS),
          scheme === "holdout" && [
            number("percent", t("percent"), [1, 99], PERCENT),
            option("repeats"),
          ],
          ["folds", "holdout"].includes(scheme) && option("seed"),
        ),
    optionField("by", by, set("by"), {
      command: "validate",
      label: t("break_down"),
      help: "",
      column: true,
      several: false,
    }),
  );
  const results =
    byColumn && !column
      ? empty("improve", t("choose_column"))
      : card(null, result(about("validate", { ...request, by })));
  return split(controls, results);
}
