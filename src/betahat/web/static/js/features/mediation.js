// Moderation and mediation. The present model gives the outcome and the controls.

import { h } from "../dom.js";
import { result } from "../downloads.js";
import { card } from "../layout.js";
import { about, hasMeans } from "../model.js";
import { optionField } from "../options.js";
import { add } from "../places.js";
import { analysis, choices, columnNamed } from "../state.js";
import { t } from "../words.js";

add(
  "check.tabs",
  { name: "moderation", view: moderation, when: hasMeans },
  { name: "mediation", view: mediation, when: (fit) => fit.estimator === "ols" },
);

/** A picker for one role, which offers no column that has another. */
function role(name, chosen, set, more = {}) {
  const others = ["cause", "mediator", "moderator"].filter((other) => other !== name);
  const taken = [...analysis.outline.response.columns, ...others.flatMap((each) => chosen[each])];
  const suits = (column) =>
    !taken.includes(column.name) && (name !== "mediator" || column.kind === "number");
  return optionField(name, chosen[name], set(name), { column: true, suits, ...more });
}

/** A column that was chosen earlier may since have gone, or have become the response. */
const present = (name) =>
  columnNamed(name) && !analysis.outline.response.columns.includes(name) ? name : null;

function shown(subject, controls, request, hint) {
  const below = request ? result(about(subject, request)) : h("p.hint", hint);
  return card(null, h(".toolbar", controls), below);
}

function moderation() {
  const crossed = analysis.outline.terms.find((term) => term.length === 2) ?? [];
  const [first, second] = crossed.map(({ column }) => column);
  const [choice, set] = choices("moderation", { center: true });
  const cause = present(choice.cause ?? first);
  const roles = {
    cause,
    center: choice.center,
    moderator: present(choice.moderator ?? (cause === second ? first : second)),
  };
  const unset = { unset: t("choose") };
  const controls = ["cause", "moderator"].map((name) => role(name, roles, set, unset));
  controls.push(optionField("center", choice.center, set("center")));
  return shown("moderate", controls, roles.cause && roles.moderator && roles, t("moderation_hint"));
}

function mediation() {
  const [choice, set] = choices("mediation", { mediator: [], moderates: "a", center: true });
  const [cause, moderator] = [choice.cause, choice.moderator].map(present);
  const mediator = choice.mediator.filter(present);
  const request = {
    ...choice,
    cause,
    mediator,
    moderator,
    center: moderator && choice.center,
    moderates: moderator && (choice.moderates ?? "a"),
  };
  const option = (name, more) => optionField(name, request[name], set(name), more);
  const controls = [
    role("cause", request, set, { unset: t("choose") }),
    role("mediator", request, set),
    mediator.length > 1 && option("serial"),
    role("moderator", request, set),
    moderator && option("moderates", { default: "a" }),
    moderator && option("center"),
    option("resamples", { command: "mediate" }),
  ];
  return shown("mediate", controls, cause && mediator.length && request, t("mediation_hint"));
}
