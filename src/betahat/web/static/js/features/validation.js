// How well the model predicts rows that it has not seen.

import { field, numberField, select, worded } from "../controls.js";
import { laidOut } from "../documents.js";
import { h } from "../dom.js";
import { downloadBar } from "../downloads.js";
import { answer, card, empty, split } from "../layout.js";
import { about, withoutDot } from "../model.js";
import { withFit } from "../needs.js";
import { optionField } from "../options.js";
import { add } from "../places.js";
import { choices, columnNamed, state } from "../state.js";
import { declared, t } from "../words.js";

const SCHEMES = ["folds", "loo", "holdout", "group", "time"];
const FOLDS = 10;
const PERCENT = 30;

add("improve.tabs", { name: "validate", view: () => withFit(validation) });

function validation() {
  const [choice, set] = choices("validate", { scheme: "folds" });
  const { scheme, folds, percent, repeats, seed } = choice;
  const byColumn = scheme === "group" || scheme === "time";
  const column = columnNamed(choice[scheme])?.name;
  const request = {
    folds: { folds, seed },
    loo: { folds: "loo" },
    holdout: { holdout: (percent ?? PERCENT) / 100, repeats, seed },
  }[scheme] ?? { [scheme]: column, formula: withoutDot() };
  const option = (name) => optionField(name, choice[name], set(name));
  const number = (name, label, limits, placeholder) =>
    numberField(name, label, choice[name], set(name), { limits, whole: true, placeholder });
  const suits = ({ kind }) => scheme === "group" || kind === "number" || kind === "date";
  const controls = card(
    null,
    field("scheme", t("scheme"), select(worded("scheme", SCHEMES), scheme, set("scheme")), {
      hint: t(`scheme_${scheme}_hint`),
    }),
    byColumn
      ? optionField(scheme, column, set(scheme), { unset: t("choose"), suits })
      : h(
          ".fields",
          { key: scheme },
          scheme === "folds" &&
            number("folds", declared("folds").label, [2, state.dataset.rows], FOLDS),
          scheme === "holdout" && [
            number("percent", t("percent"), [1, 99], PERCENT),
            option("repeats"),
          ],
          scheme !== "loo" && option("seed"),
        ),
  );
  const results =
    byColumn && !column
      ? empty("improve", t("choose_column"))
      : card(null, answer(about("validate", request), laidOut), downloadBar("validate"));
  return split(controls, results);
}
