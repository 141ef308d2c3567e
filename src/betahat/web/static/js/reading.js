// The controls that correct how a file is read.

import { field, select, textBox, worded } from "./controls.js";
import { h } from "./dom.js";
import { t } from "./words.js";

const ENCODINGS = ["utf-8", "cp949", "utf-16", "cp1252", "cp932", "cp1250", "cp1251"];
const SEPARATORS = { ",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space" };
const DECIMALS = { ".": "point", ",": "comma" };
const FORMATS = { sav: "SPSS", dta: "Stata", parquet: "Parquet", arrow: "Arrow", arrows: "Arrow" };

const encodingName = (code) => code.replace("-sig", "").toUpperCase();
const separatorName = (sign) => (SEPARATORS[sign] ? t(`separator_${SEPARATORS[sign]}`) : sign);
const decimalName = (sign) => t(`decimal_${DECIMALS[sign]}`);

/** The library's messages call each of these controls by the command's name for it. */
const label = (name) => [t(name), h("small.flag-name", `--${name}`)];

/** How the file was read, in a line. */
export function readingInBrief({ format, encoding, separator, decimal, sheet }) {
  return [
    FORMATS[format] ?? format.toUpperCase(),
    encoding && encodingName(encoding),
    separator && `${t("separator")}: ${separatorName(separator)}`,
    decimal && `${t("decimal")}: ${decimalName(decimal)}`,
    sheet && `${t("sheet")}: ${sheet}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** `found` is what the library made of the file; it is empty for one that could not be read. */
export function readingControls(reading, found, set) {
  const choice = (name, options, naming) => {
    const detected = !reading[name] && found[name];
    const automatic = detected ? t("automatic_as", { found: naming(detected) }) : t("automatic");
    const control = select([["", automatic], ...options], reading[name], (v) =>
      set(name)(v || null),
    );
    return field(`reading-${name}`, label(name), control);
  };
  const each = (values, naming) => [values.map((value) => [value, naming(value)]), naming];
  const isText = !found.format || found.format === "csv";
  const list = (name, placeholder) => {
    const items = (text) => text.split(",").map((item) => item.trim());
    const change = (text) => set(name)(items(text).filter(Boolean));
    const box = textBox(reading[name]?.join(", "), change, { placeholder, pause: 1500 });
    return field(`reading-${name}`, label(name), box, { hint: t("na_hint") });
  };
  return h(
    ".fields",
    isText && choice("encoding", ...each(ENCODINGS, encodingName)),
    isText && choice("separator", ...each(Object.keys(SEPARATORS), separatorName)),
    found.sheets && choice("sheet", ...each(found.sheets, String)),
    !found.format &&
      field(
        "reading-sheet",
        label("sheet"),
        textBox(reading.sheet, (v) => set("sheet")(v || null)),
      ),
    choice("decimal", ...each(Object.keys(DECIMALS), decimalName)),
    choice("dates", worded("dates", ["ymd", "dmy", "mdy"])),
    choice("case", worded("case", ["merge", "keep"])),
    list("na", "-999, ?"),
    ["sav", "dta"].includes(found.format) && list("codes", "q1, q*"),
  );
}
