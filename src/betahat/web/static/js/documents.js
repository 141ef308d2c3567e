// The library's documents. Their HTML comes from the server with every user's text escaped.

import { copyTable } from "./clipboard.js";
import { bare } from "./columns.js";
import { button } from "./controls.js";
import { h, island, patch } from "./dom.js";
import { offerButtons } from "./options.js";
import { figure } from "./plots.js";
import { rowButton } from "./rows.js";
import { language, t } from "./words.js";

/** A piece of a view. `decorate` may add to it, and is called again when `version` changes. */
export function fragment(html, decorate, version = "") {
  return island("div.fragment", html + language + version, (element) => {
    element.innerHTML = html;
    explain(element);
    unquote(element);
    offerRows(element);
    for (const table of element.querySelectorAll(".bh-table")) offerCopy(table);
    decorate?.(element);
  });
}

export function blocks(view) {
  return view.map((block) =>
    block.figure ? figure(block.figure) : [fragment(block.html), offerButtons(block)],
  );
}

/** An answer as the library lays it out, with what is long or already known moved to the end. */
export function laidOut({ view }) {
  const lateness = ({ key }) => ["splits", "specification"].indexOf(key);
  return blocks(view.toSorted((a, b) => lateness(a) - lateness(b)));
}

/** A browser shows a `title` to a mouse only. */
function explain(element) {
  for (const titled of element.querySelectorAll("[title]")) {
    const term = document.createElement("span");
    term.append(...titled.childNodes);
    term.dataset.tip = titled.title;
    term.tabIndex = 0;
    titled.removeAttribute("title");
    titled.append(term);
  }
}

/** Backticks belong in a formula, and not in a table's names. */
function unquote(element) {
  for (const label of element.querySelectorAll("th, td, figcaption")) {
    if (!label.textContent.includes("`") || label.textContent.includes(" ~ ")) continue;
    const texts = document.createTreeWalker(label, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) texts.currentNode.data = bare(texts.currentNode.data);
  }
}

/** In a table about rows of the data, each row's number opens it. */
function offerRows(element) {
  for (const head of element.querySelectorAll("thead th[data-key=row]:first-child")) {
    for (const { cells } of head.closest("table").tBodies[0].rows) {
      const number = cells[0].textContent;
      if (/^\d+$/.test(number)) patch(cells[0], [rowButton(Number(number), number)]);
    }
  }
}

/** An element of the page's own inside a document, which a copy leaves out. */
export function added(tag, ...children) {
  const element = document.createElement(tag);
  element.className = "added";
  patch(element, children);
  return element;
}

function offerCopy(table) {
  const copy = button(t("copy_table"), () => copyTable(table), { kind: "quiet", symbol: "copy" });
  table.prepend(added("div", h(".tools", copy)));
}
