// Adjusted means and simple slopes, at the moderators and values that the user chooses.

import { bare, termChoices } from "../columns.js";
import { field, items, select, selectField, textBox } from "../controls.js";
import { h } from "../dom.js";
import { result } from "../downloads.js";
import { card, lacking } from "../layout.js";
import { about, hasMeans } from "../model.js";
import { add } from "../places.js";
import { choices } from "../state.js";
import { declared, t } from "../words.js";

const MOST_MODERATORS = 2;

add(
  "check.tabs",
  { name: "means", when: hasMeans, view: (fit) => adjusted("means", fit, (v) => v.is_factor) },
  {
    name: "slopes",
    when: hasMeans,
    view: (fit) => adjusted("slopes", fit, (v) => !v.is_factor && v.crossed_with.length),
  },
);

function adjusted(subject, { variables }, suits) {
  const labelled = (wanted) => variables.find(({ label }) => label === wanted);
  const labels = variables.filter(suits).map(({ label }) => label);
  if (!labels.length) return lacking(t(`${subject}_need`));
  const [choice, set] = choices(subject, { moderators: [], values: [] });
  const term = labels.includes(choice.term) ? choice.term : labels[0];
  const partners = labelled(term).crossed_with;
  const by = [...new Set(choice.moderators)].filter((label) => partners.includes(label));
  if (subject === "slopes" && !by.length) by.push(partners[0]);

  const moderator = (_, place) => {
    const free = partners.filter((label) => label === by[place] || !by.includes(label));
    const none = place > 0 || subject === "means" ? [["", t("averaged")]] : [];
    const take = (label) => set("moderators")(by.toSpliced(place, 1, label));
    const control = select([...none, ...termChoices(free)], by[place], take);
    return field(`moderator-${place}`, t(place ? "second_moderator" : "moderator"), control);
  };
  const typed = new Map(choice.values);
  const settable = [...(subject === "means" ? [term] : []), ...by].map(labelled);
  const names = settable.flatMap(({ is_factor, label, columns }) =>
    is_factor ? [label] : columns,
  );
  const values = (name, place) => {
    const take = (text) => set("values")([...typed.set(name, text)]);
    const placeholder = t(labelled(name)?.is_factor ? "all_levels" : "usual_values");
    const box = textBox(typed.get(name), take, { placeholder, pause: 900 });
    const label = `${declared("at").label}: ${bare(name)}`;
    return field(`values-${place}`, label, box, { hint: t("several_hint") });
  };
  const at = names
    .map((name) => [name, items(typed.get(name) ?? "")])
    .filter(([, list]) => list.length);
  const asked = about(subject, { term, by, at: at.length ? Object.fromEntries(at) : null });
  const length = Math.min(by.length + 1, partners.length, MOST_MODERATORS);
  return card(
    null,
    h(
      ".toolbar",
      selectField("term", t(`${subject}_of`), termChoices(labels), term, set("term")),
      Array.from({ length }, moderator),
      names.map(values),
    ),
    result(asked),
  );
}
