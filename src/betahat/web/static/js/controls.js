// Labelled controls. Each takes its value and a function that is given the new one.

import { h, redraw } from "./dom.js";
import { icon } from "./icons.js";
import { problem } from "./layout.js";
import { slot } from "./queries.js";
import { t } from "./words.js";

const TYPING_PAUSE = 450;

/** A control under its label. `control` is given the attributes that tie it to hint and error. */
export function field(id, label, control, { hint, error } = {}) {
  const described = [error && `${id}-error`, hint && `${id}-hint`].filter(Boolean).join(" ");
  return h(
    ".field",
    h("label", { for: id }, label),
    control({ id, "aria-describedby": described || null, "aria-invalid": error ? true : null }),
    problem(error, `${id}-error`),
    hint && h("p.hint", { id: `${id}-hint` }, hint),
  );
}

/** `options` are pairs of value and label. A value that is none of them is offered as itself. */
export function select(options, value, set) {
  const chosen = String(value ?? "");
  const known = options.some(([option]) => String(option) === chosen);
  const all = known ? options : [...options, [chosen, chosen]];
  const onchange = ({ target }) => set(all[target.selectedIndex][0]);
  return (attributes) =>
    h(
      "select",
      { ...attributes, value: chosen, onchange },
      all.map(([option, label]) => h("option", { value: option }, label)),
    );
}

export const selectField = (id, label, options, value, set, notes) =>
  field(id, label, select(options, value, set), notes);

/** Options whose labels are the words `${prefix}_${value}`. */
export const worded = (prefix, values) => values.map((value) => [value, t(`${prefix}_${value}`)]);
export const named = (list) => list.map(({ name }) => [name, name]);
export const plain = (values) => values.map((value) => [value, value]);

/** The list with an item or without it. */
export const toggled = (list, item, on) => (on ? [...list, item] : list.filter((x) => x !== item));

/** A list that grows by a choice among `options`, and shrinks by a click on one of its items. */
export function severalField(id, label, options, chosen, set, notes) {
  const first = ["", t(chosen.length ? "add_another" : "choose")];
  const free = options.filter(([option]) => !chosen.includes(option));
  return h(
    "div",
    selectField(id, label, [first, ...free], "", (item) => set([...chosen, item]), notes),
    chips(chosen, (item) => set(toggled(chosen, item, false))),
  );
}

export function chips(texts, remove) {
  const chip = (name) => {
    const cross = iconButton("close", t("remove_named", { name }), () => remove(name));
    return h("li", { key: name }, h("code", name), cross);
  };
  return texts.length > 0 && h("ul.chips", texts.map(chip));
}

/** The items of a list that was typed with commas. */
export const items = (text) =>
  text
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);

/** What is typed counts after a pause, on Enter, or on leaving the box. */
export function textBox(value, set, { tag = "input", pause = TYPING_PAUSE, ...more } = {}) {
  const commit = ({ target }) => {
    clearTimeout(target.timer);
    if (target.edited) set(target.value);
    target.edited = false;
  };
  const oninput = ({ target, isComposing }) => {
    clearTimeout(target.timer);
    target.edited = true;
    // A Hangul syllable that is still being composed is not yet what the user means.
    target.timer = setTimeout(commit, isComposing ? 2 * pause : pause, { target });
  };
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    commit(event);
  };
  const unaided = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  return (attributes) =>
    h(tag, {
      ...attributes,
      ...unaided,
      ...more,
      value: value ?? "",
      oninput,
      onkeydown,
      onblur: commit,
    });
}

/** A number outside its `limits` is refused here, in the units of the box, and never set. */
export function numberField(id, label, value, set, { limits, whole, hint, error, ...more } = {}) {
  const [low, high] = limits ?? [-Infinity, Infinity];
  const typed = slot(`typed-${id}`);
  const take = (text) => {
    const number = Number(text);
    const fits = whole
      ? Number.isInteger(number) && low <= number && number <= high
      : low < number && number < high;
    Object.assign(typed, { refused: text.trim() && !fits ? text : null, beside: value });
    if (!typed.refused) set(text.trim() ? number : null);
    redraw();
  };
  const refused = typed.beside === value && typed.refused;
  const range = !limits ? "any" : high > 1e9 ? "from" : "between";
  const need = { message: t(`needs_${whole ? "whole" : "number"}_${range}`, { low, high }) };
  const box = textBox(refused || value, take, {
    inputmode: whole ? "numeric" : "decimal",
    ...more,
  });
  return field(id, label, box, { hint, error: refused ? need : error });
}

export function checkbox(label, checked, set, { hint, ...more } = {}) {
  const onchange = ({ target }) => set(target.checked);
  return tick({ type: "checkbox", checked: Boolean(checked), onchange, ...more }, label, hint);
}

const radio = (name, option, value, set) => ({
  type: "radio",
  name,
  checked: option === value,
  onchange: () => set(option),
});

/** `options` are triples of value, label and hint. */
export function radios(name, legend, options, value, set) {
  const each = ([option, label, hint]) => tick(radio(name, option, value, set), label, hint);
  return h("fieldset", { id: name, tabindex: -1 }, h("legend", legend), options.map(each));
}

/** The same choice as a row of buttons. */
export function segments(name, legend, options, value, set) {
  const each = ([option, label]) =>
    h("label", h("input.unseen", radio(name, option, value, set)), label);
  return h("fieldset", h("legend", legend), h(".segments", options.map(each)));
}

function tick(attributes, label, hint) {
  return h("label.tick", h("input", attributes), h("span", label, hint && h("small", hint)));
}

/** The second half of a double click would land on whatever the first put there, so it is ignored. */
export function button(label, act, { kind, symbol, repeats, ...more } = {}) {
  const onclick = ({ detail }) => (detail < 2 || repeats) && act();
  return h(
    "button",
    { type: "button", class: kind, onclick, ...more },
    symbol && icon(symbol),
    label,
  );
}

export function iconButton(symbol, label, onclick, more = {}) {
  return button(null, onclick, {
    kind: "bare",
    symbol,
    "aria-label": label,
    title: label,
    ...more,
  });
}

/** A place to drop files on, which also opens the file picker. */
export function dropZone(id, title, hint, take) {
  const hover = (over) => (event) => {
    event.preventDefault();
    event.currentTarget.classList.toggle("over", over);
  };
  const ondrop = (event) => {
    hover(false)(event);
    event.stopPropagation();
    take([...event.dataTransfer.files]);
  };
  const onchange = ({ target }) => {
    take([...target.files]);
    target.value = "";
  };
  return h(
    "label.drop",
    { ondragover: hover(true), ondragleave: hover(false), ondrop },
    h("input.unseen", { id, type: "file", multiple: true, onchange }),
    icon("upload"),
    h("strong", title),
    h("span", hint),
  );
}

const MOST_LISTED = 150;

/** A long list of columns, narrowed by a search box: `{box, found, shown, rest}`. */
export function searchable(id, list) {
  const wanted = list.length > 12 ? (slot(id).text ?? "") : "";
  const found = list.filter(({ name, label }) =>
    `${name} ${label ?? ""}`.toLowerCase().includes(wanted.toLowerCase()),
  );
  const set = (text) => {
    slot(id).text = text;
    redraw();
  };
  const label = t("find_column");
  const box = textBox(wanted, set, { type: "search", placeholder: label, pause: 0 });
  const count = found.length - MOST_LISTED;
  return {
    found,
    shown: found.slice(0, MOST_LISTED),
    box: list.length > 12 && box({ id, "aria-label": label }),
    rest: count > 0 && h("p.hint", t("more_columns", { count })),
  };
}
