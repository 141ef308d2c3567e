// Controls for the library's options, drawn from their declarations.

import { termChoices } from "./columns.js";
import { button, checkbox, field, items } from "./controls.js";
import { named, numberField, selectField, severalField, textBox } from "./controls.js";
import { h } from "./dom.js";
import { fitted, hasModel, setModel } from "./model.js";
import { analysis, announce, choices, columns, go, setReading, state } from "./state.js";
import { declared, optionsOf, t } from "./words.js";

const places = new Map();

/**
 * Says which step has the controls for these options. Any other is on Data or under More options.
 * Where one's control appears only after a choice, the first is the control of that choice.
 */
export function place(step, ...names) {
  for (const name of names) places.set(name, { step, first: names[0] });
}

export const unplaced = (group = "fit") => optionsOf(group).filter((name) => !places.has(name));

/**
 * The control that suits an option. `more` may give its `id`, `label`, `hint` and `error`, the
 * label of no choice (`unset`), fewer `choices`, `suits` to narrow the columns offered, and the
 * `command` whose option it is, where several have one of that name.
 */
export function optionField(name, value, set, more = {}) {
  const option = { id: name, ...declared(name, more.command), ...more };
  const { id, type, choices, limits, column, several, suits = Boolean } = option;
  const label = h("span", { title: option.help }, option.label);
  const notes = { hint: more.hint, error: more.error };
  const unset = ["", more.unset ?? t(column ? "none" : "automatic")];
  const one = (list) =>
    selectField(
      id,
      label,
      list,
      value ?? option.default,
      (to) => set(to === "" ? null : to),
      notes,
    );
  if (type === "bool") return checkbox(label, value, set, { id, hint: more.hint });
  const suited = column ? named(columns().filter(suits)) : [];
  if (column && several) return severalField(id, label, suited, [value ?? []].flat(), set, notes);
  if (column) return one([unset, ...suited]);
  if (choices.length) return one(option.default === null ? [unset, ...choices] : choices);
  if (type === "int" || type === "float") {
    const placeholder = option.default ?? t("automatic");
    return numberField(id, label, value, set, {
      limits,
      whole: type === "int",
      placeholder,
      ...notes,
    });
  }
  const box = several
    ? textBox([value ?? []].flat().join(", "), (text) => set(items(text)), { pause: 1500 })
    : textBox(value, (text) => set(text || null), { pause: 1500 });
  return field(id, label, box, { ...notes, hint: notes.hint ?? option.help });
}

/** The same for an option of the present model, with the fit's error if it is about that option. */
export function modelOption(name, more = {}) {
  const { error } = hasModel() ? fitted() : {};
  const set = more.set ?? ((value) => setModel({ [name]: value }));
  return optionField(name, analysis.model[name], set, {
    error: error?.option === name && error,
    ...more,
  });
}

/** A choice of one term of a model, or of all. */
export function termPicker(part, terms) {
  const [choice, set] = choices(part);
  const term = terms.includes(choice.term) ? choice.term : "";
  const offered = [["", t("all_terms")], ...termChoices(terms)];
  const control = selectField(`${part}-term`, declared("terms").label, offered, term, set("term"));
  return [term ? [term] : null, control];
}

/** An option with its value, in the words of its control. */
export function optionInWords(name, value) {
  const { label, choices } = declared(name);
  if (value === true || value === null) return label;
  if (value === false) return t("switched_off", { label });
  const choice = choices.find(([each]) => String(each) === String(value));
  const typed = value === "none" ? t("none") : [value].flat().join(", ");
  return `${label}: ${choice?.[1] ?? typed}`;
}

/**
 * A button for each option that a message names: it sets the option, or leads to its control.
 * For a message about another file than the open one, `reread` sets that file's reading options.
 */
export function offerButtons({ offers = [] }, reread) {
  const isUsable = ({ option, value }) => {
    const group = declared(option)?.group;
    if (reread) return group === "reading" && value !== null;
    const isSet = value !== null && String(analysis?.model[option]) === String(value);
    return state.dataset && (group === "reading" || (group === "fit" && !isSet));
  };
  const each = ({ option, value: said }) => {
    const isSwitch = declared(option).type === "bool" && said !== null;
    const value = isSwitch ? /^true$/i.test(said) : said;
    const set = () => (reread ? reread({ [option]: value }) : apply(option, value));
    const [act, symbol] = value === null ? [() => reveal(option), "next"] : [set, null];
    return button(optionInWords(option, value), act, { kind: "small", symbol });
  };
  const usable = offers.filter(isUsable);
  return usable.length > 0 && h("span.actions", usable.map(each));
}

async function apply(name, value) {
  const { group, several } = declared(name);
  const added = (present) => ({ [name]: several ? [present[name] ?? [], value].flat() : value });
  if (group === "fit") await setModel(added(analysis.model));
  else await setReading(() => added(analysis.reading));
  announce(t("option_set", { option: optionInWords(name, value) }));
}

function reveal(name) {
  const ofReading = declared(name).group === "reading" && !places.has(name);
  const { step = "model", first } = places.get(name) ?? {};
  const ids = ofReading ? [`reading-${name}`] : [name, first];
  go(ofReading ? "data" : step);
  let tries = 20;
  const timer = setInterval(() => {
    const control = ids.map((id) => document.getElementById(id)).find(Boolean);
    if (control || !tries--) clearInterval(timer);
    for (let part = control; (part = part?.parentElement.closest("details"));) part.open = true;
    control?.focus();
  }, 100);
}
