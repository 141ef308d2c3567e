// The present model: its options, and the questions that are asked about it.

import { partsOf, written } from "./formula.js";
import { query } from "./queries.js";
import { analysis, announce, change, path, tidy } from "./state.js";
import { declared, t } from "./words.js";

export const hasModel = () => Boolean(analysis.model.formula?.trim());

/** The body of a request about the present model. */
export const model = (more = {}) => tidy({ ...analysis.model, ...more });

/** The slot with the library's answer about the present model, and the view of it. */
export const about = (subject, more, name = subject) =>
  query(name, path(subject), model(more), { view: true });

export const plot = (kind, terms) => query(`plot-${kind}`, path("plot"), model({ kind, terms }));
export const fitted = () => about("fit");

/** Whether a fit has standard errors, on which tests, checks and intervals rest. */
export const hasErrors = ({ coefficients }) => "std_error" in coefficients[0];

/** Under a link and absorbed effects, means and slopes differ by group, and are not given. */
export const hasMeans = ({ options, absorbed }) => !(options.link && absorbed);

/** The columns that options name, such as the weights. */
export const columnsInRoles = () =>
  Object.entries(analysis.model).flatMap(([name, value]) => (declared(name)?.column ? value : []));

/** `.` leaves out a column that an option names, so a formula is written out before one does. */
export function withoutDot({ model: { formula }, outline } = analysis) {
  return outline.has_dot && outline.formula === formula ? written(outline) : formula;
}

/** Changes the model as a result advises, and says so. */
export const applyAdvice = (changes) => setModel(changes).then(() => announce(t("applied")));

/** Whether it has absorbed effects, instruments or random terms, which no search can change. */
export const hasParts = () => partsOf(analysis.outline).length > 0;

/** Changes fields of the model. An option that is emptied or set to its default is left out. */
export function setModel(changes) {
  return change((next) => {
    const formula = withoutDot(next);
    if (formula !== next.model.formula && Object.keys(changes).some((n) => declared(n)?.column)) {
      next.model.formula = formula;
      Object.assign(next.outline, { formula, has_dot: false });
    }
    for (const [name, value] of Object.entries(changes)) {
      next.model[name] = value === declared(name)?.default ? null : value;
    }
    next.model = tidy(next.model);
  });
}
