// Step 7: reports, tables to paste, the model file, and the code that gives the same numbers.

import { addButton, chapterList, chapterParts } from "../chapter.js";
import { copyText } from "../clipboard.js";
import { button, checkbox, field, items, selectField, textBox } from "../controls.js";
import { fragment } from "../documents.js";
import { h } from "../dom.js";
import { fetchFile, fetching, REPORT_FORMATS } from "../downloads.js";
import { answer, card, heading, split, tabs } from "../layout.js";
import { fitted, hasModel, model } from "../model.js";
import { withFit } from "../needs.js";
import { optionField } from "../options.js";
import { add } from "../places.js";
import { query } from "../queries.js";
import { isPresent, sideBySide } from "../saved.js";
import { analysis, choices, columns, path, state } from "../state.js";
import { declared, t } from "../words.js";

const MOST_LABELS = 40;
const STAR_LEVELS = [
  ["", "0.05, 0.01, 0.001"],
  ["0.1, 0.05, 0.01", "0.1, 0.05, 0.01"],
];
const settings = () =>
  choices("report", { style: "apa", stars: false, digits: null, beside: false, labels: [] });

add("model.results", () => h(".download", addButton("fit", model())));

export function exporting() {
  const view = (fit) => {
    const own = [analysis.outline.response?.column, ...fit.variables.flatMap((v) => v.columns)];
    const labelled = [...new Set([...own, ...inChapter()])].filter(Boolean).slice(0, MOST_LABELS);
    const parts = { tables: () => preview(labelled), chapter: () => chapter(labelled), code };
    return split([report(labelled), files()], tabs(parts));
  };
  // The gathered results do not need the present model.
  const lacksFit = !hasModel() || (fitted().error?.status === 400 && !fitted().pending);
  if (!lacksFit || !chapterParts().length) return [heading("export"), withFit(view)];
  return [heading("export"), h(".stack", chapter(inChapter()), hasModel() && withFit(view))];
}

/** The columns that the gathered results name. */
function inChapter() {
  const requests = JSON.stringify(chapterParts().map(({ request }) => Object.values(request)));
  const words = new Set(requests.match(/[\p{L}\p{N}_.]+/gu));
  const isNamed = (name) => words.has(name) || (/\W/.test(name) && requests.includes(name));
  return columns()
    .map(({ name }) => name)
    .filter(isNamed);
}

function look(names) {
  const [{ style, stars, levels, digits, labels, keep, drop }] = settings();
  const shown = labels.filter(([name, label]) => label.trim() && names.includes(name));
  const star_levels = stars && levels ? items(levels).map(Number) : null;
  return { style, stars, star_levels, digits, keep, drop, labels: Object.fromEntries(shown) };
}

function formatButtons(subject, request, label) {
  const format = ([suffix, name]) => {
    const get = () => fetchFile(subject, path(subject), { body: { ...request, format: suffix } });
    return button(name, get, { symbol: "export", "aria-label": t(label, { name }) });
  };
  return [h(".formats", Object.entries(REPORT_FORMATS).map(format)), fetching(subject)];
}

function chapter(names) {
  const parts = chapterParts();
  const buttons = () => formatButtons("chapter", { parts, ...look(names) }, "download_chapter");
  return card(null, h("p.hint", t("chapter_hint")), parts.length > 0 && [chapterList(), buttons()]);
}

/** The request for the report. Saved models keep their numbers, and an unsaved one comes last. */
function request(names) {
  const saved = settings()[0].beside ? analysis.saved : [];
  const models = saved.some(isPresent) ? saved : [...saved, model()];
  return { ...sideBySide(models), ...look(names) };
}

function report(names) {
  const [choice, set] = settings();
  const option = (name) => optionField(name, choice[name], set(name));
  const label = (name, place) => {
    const take = (text) => set("labels")([...new Map(settings()[0].labels).set(name, text)]);
    return field(`label-${place}`, name, textBox(new Map(choice.labels).get(name), take));
  };
  const tabular = () =>
    fetchFile("report", path("report"), { body: { ...request(names), format: "tex", bare: true } });
  const starLabel = declared("star_levels").label;
  const count = analysis.saved.filter((saved) => !isPresent(saved)).length;
  return card(
    t("report"),
    h(".fields", ["style", "digits"].map(option)),
    h(
      "div",
      option("stars"),
      count > 0 && checkbox(t("beside", { count }), choice.beside, set("beside")),
    ),
    choice.stars &&
      selectField("star-levels", starLabel, STAR_LEVELS, choice.levels, set("levels")),
    h(
      "details",
      h("summary", t("shown_rows")),
      h(
        ".stack",
        optionField("drop", choice.keep, set("keep"), { id: "shown", label: t("shown") }),
        option("drop"),
      ),
    ),
    h("details", h("summary", t("labels")), h(".entries", names.map(label))),
    // The gathered results have buttons of their own, which look the same.
    state.tab !== "chapter" && [
      formatButtons("report", request(names), "download_named"),
      button(declared("bare").label, tabular, { symbol: "export", kind: "quiet" }),
    ],
  );
}

function files() {
  const get = (label, subject, body) =>
    button(label, () => fetchFile("file", path(subject), { body }), { symbol: "export" });
  return card(
    t("files"),
    h(".actions", get(t("model_file"), "model-file", model()), get(t("data_file"), "file")),
    h("p.hint", t("files_hint")),
    fetching("file"),
  );
}

function preview(names) {
  const shown = query("tables", path("tables"), request(names));
  return card(
    null,
    h("p.hint", t("tables_hint")),
    answer(shown, ({ html }) => fragment(html)),
  );
}

function code() {
  const listing = (key, text) =>
    h(
      ".listing",
      h("h3", t(key)),
      button(t("copy"), () => copyText(text), {
        kind: "quiet",
        symbol: "copy",
        "aria-label": t(`copy_${key}`),
      }),
      h("pre", { id: key }, text),
    );
  const view = ({ python, command }) => [
    listing("python", python),
    command ? listing("command", command) : h("p.hint", t("no_command")),
  ];
  return card(
    null,
    h("p.hint", t("code_hint")),
    answer(query("code", path("code"), model()), view),
  );
}
