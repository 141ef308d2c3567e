// The controls that correct how a file is read.

import { h } from "./dom.js";
import { optionField, unplaced } from "./options.js";
import { analysis, columns, setReading } from "./state.js";
import { declared, t } from "./words.js";

const ENCODINGS = ["utf-8", "cp949", "utf-16", "cp1252", "cp932", "cp1250", "cp1251"];
const SEPARATORS = { ",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space" };
const FORMATS = { sav: "SPSS", dta: "Stata", parquet: "Parquet", arrow: "Arrow", arrows: "Arrow" };
const WORKBOOKS = ["xlsx", "xls", "xlsb", "ods"];
// The options that only some formats have.
const ONLY_FOR = {
  encoding: ["csv"],
  separator: ["csv"],
  quote: ["csv"],
  sheet: WORKBOOKS,
  header: ["csv", ...WORKBOOKS],
  range: ["csv", ...WORKBOOKS],
  skip_rows: ["csv", ...WORKBOOKS],
  keep_rows: ["csv", ...WORKBOOKS],
  codes: ["sav", "dta"],
};

function valueName(name, value) {
  if (name === "encoding") return value.replace("-sig", "").toUpperCase();
  if (name === "separator" && SEPARATORS[value]) return t(`separator_${SEPARATORS[value]}`);
  if (name === "frequency" && value === "none") return t("none");
  return declared(name).choices.find(([each]) => each === value)?.[1] ?? value;
}

/** The values of the entries `COLUMN=VALUE` that a reading option has for a column. */
export const entriesOf = (option, name) =>
  (analysis.reading[option] ?? [])
    .filter((entry) => entry.startsWith(`${name}=`))
    .map((entry) => entry.slice(name.length + 1));

export function setEntries(option, names, values) {
  const isOther = (entry) => !names.some((name) => entry.startsWith(`${name}=`));
  const own = names.flatMap((name) => values.map((value) => `${name}=${value}`));
  const others = () => (analysis.reading[option] ?? []).filter(isOther);
  return setReading(() => ({ [option]: [...others(), ...own] }));
}

/** How the file was read, in a line. */
export function readingInBrief(found) {
  const named = (name) => found[name] && `${declared(name).label}: ${valueName(name, found[name])}`;
  return [
    FORMATS[found.format] ?? found.format.toUpperCase(),
    found.encoding && valueName("encoding", found.encoding),
    ...["separator", "decimal", "sheet", "frequency"].map(named),
  ]
    .filter(Boolean)
    .join(" · ");
}

/** `found` is what the library made of the file; it is empty for one that could not be read. */
export function readingControls(reading, found, set, prefix = "reading") {
  const isOpen = prefix === "reading";
  const numeric =
    isOpen && columns().flatMap(({ name, kind }) => (kind === "number" ? [name] : []));
  const offered = {
    encoding: ENCODINGS,
    separator: Object.keys(SEPARATORS),
    sheet: found.sheets,
    frequency: isOpen ? ["none", ...numeric] : null,
  };
  const control = (name) => {
    const detected = !reading[name] && typeof found[name] === "string" && found[name];
    const choices = offered[name]?.map((value) => [value, valueName(name, value)]);
    return optionField(name, reading[name], (value) => set({ [name]: value }), {
      id: `${prefix}-${name}`,
      unset: detected ? t("automatic_as", { found: valueName(name, detected) }) : t("automatic"),
      ...(choices && { choices, column: false }),
      // The columns to offer are those of the open data set.
      ...(!isOpen && { column: false }),
    });
  };
  const applies = (name) =>
    name in reading || !found.format || (ONLY_FOR[name]?.includes(found.format) ?? true);
  return h(".fields", unplaced("reading").filter(applies).map(control));
}

/** The same for a file that is on its way to the server, which is sent again with each change. */
export function anotherReading(file, reading, set, found = {}) {
  return h(
    "details",
    h("summary", t("read_another_way", { name: file.name })),
    readingControls(reading, found, set, `reading-${file.name.replace(/\s/g, "")}`),
  );
}
