// The places in the steps where a feature adds to the page. `features/all.js` lists the features.

const PLACES = {
  // Functions that give elements. Those of the results are given the fit.
  "prepare.controls": [],
  "prepare.results": [],
  "model.response": [],
  "model.controls": [],
  "model.options": [],
  "model.results": [],
  "predict.controls": [],
  page: [],
  // `{name, view, when}`. On Check, `view` and `when` are given the fit.
  "data.tabs": [],
  "check.tabs": [],
  "improve.tabs": [],
  // Functions that fit the next state to the column that was picked as the response.
  "response.picked": [],
  // Functions that say whether a column can be the response.
  responses: [({ kind }) => kind === "number" || kind === "boolean"],
};

export const add = (place, ...additions) => PLACES[place].push(...additions);
export const addedTo = (place) => PLACES[place];
export const drawnAt = (place, fit) => PLACES[place].map((view) => view(fit));

/** The views of the added tabs that apply, by name. */
export function tabsAt(place, fit) {
  const applying = PLACES[place].filter(({ when }) => when?.(fit) ?? true);
  return Object.fromEntries(applying.map(({ name, view }) => [name, () => view(fit)]));
}
