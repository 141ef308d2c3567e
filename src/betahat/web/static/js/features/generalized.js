// Models of a yes or no, of a count and of a positive amount.

import { levelsOf } from "../columns.js";
import { button, named, plain, selectField } from "../controls.js";
import { h } from "../dom.js";
import { result } from "../downloads.js";
import { editOutline, exposureOf, isResponse, setExposure } from "../formula.js";
import { card } from "../layout.js";
import { about, hasMeans, setModel } from "../model.js";
import { modelOption, place } from "../options.js";
import { add } from "../places.js";
import { analysis, columnNamed, columns } from "../state.js";
import { declared, t } from "../words.js";

const OF_FAMILY = { link: null, event: null, trials: null, firth: null, cut: null };
const COUNTS = ["poisson", "quasipoisson", "negbin"];
const LINKS = {
  gaussian: ["log", "inverse"],
  binomial: ["probit", "cloglog", "log", "identity"],
  gamma: ["inverse", "identity"],
};

const hasTwoAnswers = ({ distinct, unanswered }) => distinct - unanswered.length === 2;
const hasTwoLevels = (column) =>
  Boolean(column) && column.kind !== "date" && (column.distinct === 2 || hasTwoAnswers(column));

/** Only a count has a control for its exposure, so another family does not keep one. */
function setFamily(family) {
  const isCount = (each) => COUNTS.includes(each);
  if (isCount(family) || !isCount(analysis.model.family) || !exposureOf(analysis.outline))
    return setModel({ ...OF_FAMILY, family });
  editOutline((outline, { model }) => {
    setExposure(outline, null);
    Object.assign(model, OF_FAMILY, { family: family === "gaussian" ? null : family });
  });
}

place("model", "family", ...Object.keys(OF_FAMILY));
add("responses", hasTwoLevels);

add("response.picked", (column, { model, outline }) => {
  const suits = COUNTS.includes(model.family) && column?.is_count && !hasTwoLevels(column);
  if (suits) return;
  const family = hasTwoLevels(column) ? "binomial" : null;
  Object.assign(
    model,
    family && model.family === family ? { event: null, trials: null } : OF_FAMILY,
  );
  model.family = family;
  setExposure(outline, null);
});

add("model.response", () => {
  const { response } = analysis.outline;
  const { family, trials } = analysis.model;
  const column = columnNamed(response?.column);
  const isOffered = !family && response?.form === "plain" && column?.is_count;
  const offer = (each) =>
    button(declared("family").choices.find(([name]) => name === each)[1], () => setFamily(each), {
      kind: "small",
    });
  return (
    response && [
      modelOption("family", { set: setFamily, hint: isOffered && t("count_hint") }),
      isOffered && h(".actions", ["negbin", "poisson"].map(offer)),
      family === "binomial" && !trials && hasTwoLevels(column) && eventPicker(column),
      family === "binomial" &&
        (trials || !hasTwoLevels(column)) &&
        modelOption("trials", { suits: ({ kind }) => kind === "number" }),
      COUNTS.includes(family) && exposurePicker(),
    ]
  );
});

add("model.options", () => {
  const { family = "gaussian", link } = analysis.model;
  const links = [...(LINKS[family] ?? ["identity"]), link];
  const choices = declared("link").choices.filter(([name]) => links.includes(name));
  return [
    modelOption("link", { choices }),
    family === "binomial" && [modelOption("cut"), modelOption("firth")],
  ];
});

function eventPicker(column) {
  const levels = levelsOf("event-levels", [column.name]).data?.levels[0]?.map(({ level }) => level);
  const isAnswer = (level) => !(hasTwoAnswers(column) && column.unanswered.includes(level));
  return levels && modelOption("event", { choices: plain(levels.filter(isAnswer)) });
}

function exposurePicker() {
  const numbers = columns().filter(({ name, kind }) => kind === "number" && !isResponse(name));
  const set = (name) => editOutline((outline) => setExposure(outline, name));
  const chosen = exposureOf(analysis.outline) ?? "";
  const offered = [["", t("none")], ...named(numbers)];
  return selectField("exposure", t("exposure"), offered, chosen, set, { hint: t("exposure_hint") });
}

const table = (subject) => () => card(null, result(about(subject)));
const isLinked = (fit) => Boolean(fit.options.link) && hasMeans(fit);
const hasRatios = ({ estimator, coefficients }) =>
  estimator === "glm" && "ratio" in coefficients[0];

add(
  "check.tabs",
  { name: "marginal", view: table("marginal-effects"), when: isLinked },
  { name: "ratios", view: table("effect-sizes"), when: hasRatios },
);
