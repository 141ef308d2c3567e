// The file's own rows, each marked with what it was taken for, which the user can change.

import { select } from "../controls.js";
import { h } from "../dom.js";
import { answer, card } from "../layout.js";
import { pager } from "../pager.js";
import { add } from "../places.js";
import { query } from "../queries.js";
import { analysis, overview, path, setReading } from "../state.js";
import { t } from "../words.js";

add("data.tabs", { name: "raw", view: rawRows, when: () => overview().data?.has_grid });

/** The numbers in a span such as `7` or `7-9`. */
function numbersIn(span) {
  const [first, last = first] = String(span).split("-").map(Number);
  return first ? Array.from({ length: last - first + 1 }, (_, place) => first + place) : [];
}

const spanOf = (numbers) =>
  numbers.length > 1
    ? `${Math.min(...numbers)}-${Math.max(...numbers)}`
    : `${numbers[0] ?? "none"}`;

/** A row that the user put on one list comes off it; any other goes on the opposite list. */
function moved(number, from, to) {
  const { [from]: listed = [], [to]: other = [] } = analysis.reading;
  const holding = listed.filter((span) => numbersIn(span).includes(number));
  if (!holding.length) return { [to]: [...other, String(number)] };
  const rest = holding.flatMap(numbersIn).filter((each) => each !== number);
  return { [from]: [...listed.filter((span) => !holding.includes(span)), ...rest.map(String)] };
}

/** What else a row can be taken for, each with the reading options that make it so. */
function otherRoles({ number, role }, headings) {
  const [first, last] = [headings[0], headings.at(-1)];
  const without = { header: spanOf(headings.filter((each) => each !== number)) };
  if (role === "blank") return {};
  if (role === "heading") {
    return {
      ...(number === last && { data: without }),
      ...(number === first && first < last && { title: without }),
      ...(first < last && { only_heading: { header: `${number}` } }),
    };
  }
  const isBeside = number === first - 1 || number === last + 1;
  return {
    ...(role === "data" && { skipped: moved(number, "keep_rows", "skip_rows") }),
    ...(!["data", "title"].includes(role) && { data: moved(number, "skip_rows", "keep_rows") }),
    only_heading: { header: `${number}` },
    ...(isBeside && { further_heading: { header: spanOf([...headings, number]) } }),
  };
}

/** A column's letters, as in a spreadsheet and in the option that names the table's cells. */
const letters = (place) =>
  (place > 25 ? letters(Math.floor(place / 26) - 1) : "") + String.fromCharCode(65 + (place % 26));

function rawRows() {
  const { start, controls } = pager("raw");
  const asked = query("grid", path("grid"), { start });
  const view = ({ rows, header, total }) => {
    const width = Math.max(0, ...rows.map(({ cells }) => cells.length));
    const places = Array.from({ length: width }, (_, place) => place);
    const line = (row) => {
      const others = () => otherRoles(row, numbersIn(header));
      const roles = [row.role, ...Object.keys(others())].map((role) => [role, t(`role_${role}`)]);
      const picker = select(roles, row.role, (role) => setReading(() => others()[role]));
      return h(
        "tr",
        { key: row.number, class: `role-${row.role}` },
        h("th", { scope: "row" }, row.number),
        h(
          "td",
          picker({ class: "compact", "aria-label": t("taken_for_named", { row: row.number }) }),
        ),
        places.map((place) => h("td", row.cells[place])),
      );
    };
    const head = [t("taken_for"), ...places.map(letters)].map((text) =>
      h("th", { scope: "col" }, text),
    );
    return [
      h(
        ".sheet.raw",
        { tabindex: 0, role: "region", "aria-label": t("tab_raw") },
        h("table", h("thead", h("tr", h("td"), head)), h("tbody", rows.map(line))),
      ),
      controls(total),
    ];
  };
  return card(null, h("p.hint", t("raw_hint")), answer(asked, view));
}
