// Copying text, and tables in the form that Word and Excel paste as tables.

import { toast } from "./toast.js";
import { t } from "./words.js";

const RULE = "1pt solid black";

/** `navigator.clipboard` would parse the HTML under this page's policy, which forbids its styles. */
function copy(parts, done) {
  const fill = (event) => {
    for (const [type, text] of Object.entries(parts)) event.clipboardData.setData(type, text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  toast(document.execCommand("copy") ? done : t("copy_refused"));
  document.removeEventListener("copy", fill);
}

export const copyText = (text) => copy({ "text/plain": text }, t("copied"));

/** A spreadsheet would run a pasted name such as `=1+1`; a leading apostrophe keeps it text. */
function textOf(cell) {
  const text = cell.textContent.trim();
  return cell.matches(".bh-text") && /^[=+@-]./.test(text) ? `'${text}` : text;
}

/** Copies a table of the library's, with its caption and footnotes, ruled as in a journal. */
export function copyTable(original) {
  const figure = original.cloneNode(true);
  for (const added of figure.querySelectorAll(".added")) added.remove();
  const table = figure.querySelector("table");
  const rows = [...table.rows];
  const lines = rows.map((row) =>
    [...row.cells].map((cell) => textOf(cell) + "\t".repeat(cell.colSpan - 1)).join("\t"),
  );
  const ruled = (cell, row) =>
    [
      `padding:2pt 6pt;font-weight:normal;text-align:${alignment(cell)}`,
      (row === rows[0] || row.matches(".bh-rule")) && `border-top:${RULE}`,
      (!row.nextElementSibling || cell.colSpan > 1) && `border-bottom:${RULE}`,
      cell.matches(".bh-text") && "mso-number-format:'\\@'",
    ]
      .filter(Boolean)
      .join(";");
  const inner = (element) =>
    (element.querySelector("[data-tip], div, button") ?? element).innerHTML;
  const body = rows.map((row) => {
    const cells = [...row.cells].map(
      (cell) => `<td colspan="${cell.colSpan}" style="${ruled(cell, row)}">${inner(cell)}</td>`,
    );
    return `<tr>${cells.join("")}</tr>`;
  });
  const paragraphs = (selector) =>
    [...figure.querySelectorAll(selector)].map((part) => `<p>${part.innerHTML}</p>`).join("");
  const html =
    `<meta charset="utf-8">${paragraphs("figcaption")}` +
    `<table style="border-collapse:collapse">${body.join("")}</table>${paragraphs(".bh-aside")}`;
  copy({ "text/html": html, "text/plain": lines.join("\n") }, t("table_copied"));
}

function alignment(cell) {
  if (cell.colSpan > 1) return "center";
  return cell.matches(".bh-num") ? "right" : "left";
}
