// Derived columns: a scale from ticked items, with its alpha as they are ticked, or an expression.

import { columnTicks } from "../column_ticks.js";
import { button, field, iconButton, numberField, segments, textBox, worded } from "../controls.js";
import { laidOut } from "../documents.js";
import { h } from "../dom.js";
import { downloadBar } from "../downloads.js";
import { answer, card, empty, split } from "../layout.js";
import { place } from "../options.js";
import { add } from "../places.js";
import { query, slot } from "../queries.js";
import { analysis, announce, change, choices, columnNamed } from "../state.js";
import { columns, overview, path, setReading, settled } from "../state.js";
import { toast } from "../toast.js";
import { declared, t } from "../words.js";

const NO_SCALE = { items: [], reversed: [], name: "", score: "mean" };

place("data", "derive");

add("data.tabs", {
  name: "scales",
  view: () =>
    answer(overview(), () => {
      const scale = tickedScale();
      return split(scaleBuilder(scale), [
        reliability(scale),
        derivedColumns(),
        expressionBuilder(),
      ]);
    }),
});

const definitions = () => analysis.reading.derive ?? {};

/** Once the server has taken the column, the part of the page that defined it is cleared. */
async function define(name, expression, part) {
  await setReading(() => ({ derive: { ...definitions(), [name]: expression } }));
  await settled();
  // The fault also stands at the top of the step, which may be out of sight.
  if (slot("analysis").error) toast(slot("analysis").error.message);
  if (!part || definitions()[name] !== expression) return;
  await change((next) => delete next.choices[part], { undoable: false });
  announce(t("column_derived", { name }));
}

function tickedScale() {
  const [choice, set] = choices("scale", NO_SCALE);
  const ticked = columns().filter(({ name, ends }) => ends && choice.items.includes(name));
  // The lowest answer may never have been given, and most scales start at 1.
  const low = choice.low ?? Math.min(1, ...ticked.map(({ ends }) => ends[0]));
  const high = choice.high ?? Math.max(...ticked.map(({ ends }) => ends[1]));
  const isReversed = ({ name }) => choice.reversed.includes(name);
  const item = (each) =>
    isReversed(each) ? `reverse(${each.quoted}, ${low}, ${high})` : each.quoted;
  return { choice, set, low, high, items: ticked.map(item), reverses: ticked.some(isReversed) };
}

function scaleBuilder({ choice, set, low, high, items, reverses }) {
  const { score, least } = choice;
  const count = items.length;
  const parts = least ? [...items, `at_least=${Math.min(least, count)}`] : items;
  const marks = { label: t("reversed"), marked: choice.reversed, set: set("reversed") };
  const suited = columns().filter(({ ends }) => ends);
  return card(
    t("new_scale"),
    columnTicks("scale-items", t("scale_items"), suited, choice.items, set("items"), marks),
    reverses &&
      h(
        ".paired",
        numberField("scale-low", t("lowest_answer"), low, set("low")),
        numberField("scale-high", t("highest_answer"), high, set("high")),
      ),
    segments("score", t("score"), worded("score", ["mean", "sum"]), score, set("score")),
    numberField("scale-least", t("least_answered"), least, set("least"), {
      whole: true,
      limits: [1, Math.max(count, 2)],
      placeholder: count > 1 ? String(score === "sum" ? count : Math.ceil(count / 2)) : null,
    }),
    naming("scale", t("scale_name"), count > 1 && `${score}(${parts.join(", ")})`),
  );
}

function expressionBuilder() {
  const [{ text }, set] = choices("expression", { text: "" });
  const box = textBox(text, set("text"), { class: "code", tag: "textarea", rows: 2 });
  const examples = ["cut(age, 30, 40)", "recode(x, (1, 2) = 'low')", "ifelse(x > 3, 1, 0)"];
  return card(
    t("other_column"),
    field("derive", t("expression"), box, {
      hint: t("expression_hint", { examples: examples.join(" · ") }),
    }),
    naming("expression", t("column_name"), text.trim()),
  );
}

function naming(part, label, expression) {
  const [choice, set] = choices(part, { name: "" });
  const name = choice.name.trim().normalize("NFC");
  const isDerived = Object.hasOwn(definitions(), name);
  const error = !isDerived && columnNamed(name) && { message: t("name_taken") };
  const disabled = Boolean(error) || !name || !expression;
  const act = () => define(name, expression, part);
  return [
    field(`${part}-name`, label, textBox(choice.name, set("name"), { pause: 0 }), { error }),
    button(t(isDerived ? "replace_column" : `add_${part}`), act, { kind: "primary", disabled }),
  ];
}

function reliability({ items }) {
  if (items.length < 2) return card(null, empty("data", t("tick_items")));
  const { where, leave_out } = analysis.model;
  const asked = query("alpha", path("reliability"), { items, where, leave_out }, { view: true });
  const view = (found) => [
    h("p.tally", { role: "status" }, `α = ${found.alpha?.toFixed(3) ?? "-"}`),
    laidOut(found),
  ];
  return card(null, answer(asked, view), downloadBar(asked));
}

function derivedColumns() {
  const entry = ([name, expression], number) => {
    const remove = () =>
      setReading(() => {
        const others = Object.entries(definitions()).filter(([other]) => other !== name);
        return { derive: others.length ? Object.fromEntries(others) : null };
      });
    const edit = (text) => text.trim() && define(name, text.trim());
    const box = textBox(expression, edit, { class: "code", pause: 60_000 });
    return h(
      ".editor",
      { key: name },
      field(`derived-${number}`, name, box),
      iconButton("trash", t("remove_named", { name }), remove),
    );
  };
  const listed = Object.entries(definitions());
  return listed.length > 0 && card(declared("derive").label, listed.map(entry));
}
