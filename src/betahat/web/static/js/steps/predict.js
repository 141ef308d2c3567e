// Step 6: predictions for typed values, and for a file.

import { download, withFile } from "../api.js";
import { addButton } from "../chapter.js";
import { bare } from "../columns.js";
import { button, dropZone, field, plain } from "../controls.js";
import { radios, select, selectField, textBox } from "../controls.js";
import { h } from "../dom.js";
import { result } from "../downloads.js";
import { answer, card, heading, noteList, problem, progress, split } from "../layout.js";
import { about, model } from "../model.js";
import { withFit } from "../needs.js";
import { optionField } from "../options.js";
import { drawnAt } from "../places.js";
import { query, run, slot, slotsUnder } from "../queries.js";
import { anotherReading } from "../reading.js";
import { analysis, choices, columnNamed, path } from "../state.js";
import { declared, t } from "../words.js";

const FORMATS = [
  ["xlsx", "Excel (.xlsx)"],
  ["csv", "CSV"],
  ["tsv", "TSV"],
  ["parquet", "Parquet"],
];
const HORIZON = 12;
const settings = () => choices("predict", { interval: "prediction", format: "csv", values: [] });

export function predict() {
  const needed = () => query("inputs", path("inputs"), model());
  return [heading("predict", "export"), withFit(() => answer(needed(), form))];
}

/** A value that was entered for an earlier model or reading may not suit the present control. */
function canShow({ kind, levels }, value) {
  if (value === undefined) return false;
  if (levels) return levels.map(String).includes(String(value));
  return Object.assign(document.createElement("input"), { type: kind, value }).value === value;
}

/** A day alone would mean its midnight, so a column with times of day is asked for the time too. */
function withTime(input) {
  if (!columnNamed(input.name)?.has_times || input.levels) return input;
  const [day, time = "00:00"] = input.typical.split(" ");
  return { ...input, kind: "datetime-local", typical: `${day}T${time}` };
}

function form({ inputs: needed, has_horizon: hasHorizon, has_interval_kinds: hasKinds }) {
  const inputs = needed.map(withTime);
  const [{ interval, values }, set] = settings();
  const typed = new Map(values);
  const valueOf = (input) =>
    canShow(input, typed.get(input.name)) ? typed.get(input.name) : input.typical;
  const control = (input, place) => {
    const { name, kind, levels, range } = input;
    const take = (value) => set("values")([...new Map(settings()[0].values).set(name, value)]);
    const box = levels
      ? select(plain(levels), valueOf(input), take)
      : textBox(valueOf(input), take, { type: kind, step: "any", pause: 250 });
    return field(`input-${place}`, name, box, { hint: range });
  };
  const { label, choices: offered } = declared("interval", "predict");
  const kinds = offered.map(([kind, name]) => [kind, name, t(`interval_${kind}_hint`)]);
  const row = Object.fromEntries(inputs.map((input) => [input.name, valueOf(input)]));
  const asked = about("predict", { rows: [row], interval });
  return split(
    [
      card(
        t("values"),
        h(".entries", inputs.map(control)),
        values.length > 0 &&
          button(t("typical_values"), () => set("values")([]), { kind: "quiet", symbol: "undo" }),
      ),
      drawnAt("predict.controls"),
    ],
    [
      card(
        null,
        h(
          ".beside",
          answer(asked, prediction),
          hasKinds && radios("interval", label, kinds, interval, set("interval")),
        ),
        !asked.error && h(".download", addButton("predict", asked.body)),
      ),
      hasHorizon && ahead(interval),
      forFile(inputs),
    ],
  );
}

/** The periods that come next, for a model that needs only a date. */
function ahead(interval) {
  const [choice, set] = settings();
  const asked = about("predict", { horizon: choice.horizon ?? HORIZON, interval }, "forecast");
  return card(
    t("forecast"),
    h(
      ".fields",
      optionField("horizon", choice.horizon, set("horizon"), { default: HORIZON, help: "" }),
    ),
    result(asked),
  );
}

function prediction({ headline, notes }) {
  const figure = ({ label, value, interval }) =>
    h("div", h("dt", bare(label)), h("dd.large", value), h("dd", interval));
  return [h("dl.forecast", { "aria-live": "polite" }, headline.map(figure)), noteList(notes)];
}

const request = () => JSON.stringify(model({ interval: settings()[0].interval }));
// The model is the same only while its data is read in the same way.
const predictor = () => request() + JSON.stringify(analysis.reading);
const sent = () => slotsUnder("predictions/").filter((each) => each.request === predictor());
let count = 0;

function send(file, reading, name = `predictions/${++count}`) {
  Object.assign(slot(name), { file, reading, request: predictor(), data: null, error: null });
  run(name, ({ signal, onProgress }) => {
    onProgress({ task: t("predicting"), fraction: null });
    const body = withFile(file);
    body.append("model", request());
    const query = { ...reading, format: settings()[0].format };
    return download(path("predictions"), { body, signal, query });
  });
}

function sendAll(files) {
  for (const earlier of sent()) earlier.request = earlier.pending && earlier.request;
  for (const file of files) send(file, {});
}

function forFile(inputs) {
  const [{ format }, set] = settings();
  const listed = inputs.slice(0, 20).map(({ name }) => name);
  const names = listed.join(", ") + (inputs.length > 20 ? ", …" : "");
  return card(
    t("predict_file"),
    h(".fields", selectField("format", t("download_as"), FORMATS, format, set("format"))),
    dropZone("new-data", t("drop_new"), t("drop_new_hint", { names }), sendAll),
    sent().map(outcome),
  );
}

/** What became of one file, for as long as the model is the one that predicted it. */
function outcome(sending) {
  const { name, data, error, file, reading, pending } = sending;
  const told = (header) => JSON.parse(decodeURIComponent(data.headers.get(header)));
  const reread = (changes) => send(file, { ...reading, ...changes }, name);
  const notes = data ? told("betahat-notes") : [];
  return h(
    ".stack",
    { key: name },
    progress(sending),
    problem(error, null, reread),
    data && h("p.notice", { role: "status" }, t("downloaded", { name: data.name })),
    noteList(notes),
    (!pending || Object.keys(reading).length > 0) &&
      anotherReading(file, reading, reread, data ? told("betahat-read") : {}),
  );
}
