// Models that the user has put aside, to return to and to compare.

import { call } from "./api.js";
import { button } from "./controls.js";
import { fitted, hasModel, model, setFormula } from "./formula.js";
import { toast } from "./layout.js";
import { run, slot } from "./queries.js";
import { path, state } from "./state.js";
import { t } from "./words.js";

const spelled = (fields) =>
  JSON.stringify(
    Object.entries(fields)
      .filter(([name]) => name !== "id")
      .sort(),
  );
export const isPresent = (saved) => spelled(saved) === spelled(model());

async function update(method, address, body) {
  const { dataset } = state;
  await run(
    "models",
    async () => (dataset.models = (await call(method, path(address), { body })).models),
  );
  const { error } = slot("models");
  if (error || body) toast(error?.message ?? t("model_saved"));
}

export const discard = ({ id }) => update("DELETE", `models/${id}`);

export function restore({ id, formula, selected, ...options }) {
  setFormula(formula, { options, selected });
}

export const withoutId = ({ id, ...fields }) => fields;
export const otherModels = () =>
  state.dataset.models.filter((saved) => !isPresent(saved)).map(withoutId);

export function saveButton(label = t("save_model")) {
  const saved = state.dataset.models.some(isPresent);
  const disabled = saved || !hasModel() || Boolean(fitted().error) || slot("models").pending;
  return button(saved ? t("saved") : label, () => update("POST", "models", model()), {
    symbol: saved ? "done" : null,
    disabled,
  });
}
