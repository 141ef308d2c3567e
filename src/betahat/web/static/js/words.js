// The page's language and its words, which come with the page in every language.

import { redraw } from "./dom.js";

export const settings = JSON.parse(document.getElementById("settings").textContent);

const known = (code) => Object.hasOwn(settings.words, code);
const preferred = [localStorage.getItem("language"), ...navigator.languages];

export let language = preferred.map((code) => code?.slice(0, 2)).find(known) ?? "en";
document.documentElement.lang = language;

export function setLanguage(code) {
  language = document.documentElement.lang = code;
  localStorage.setItem("language", code);
  redraw();
}

/** An option as the library declares it, in the page's language. */
export const declared = (name, command) =>
  settings.options[language][`${command}.${name}`] ?? settings.options[language][name];
export const optionsOf = (group) =>
  Object.keys(settings.options[language]).filter((name) => declared(name).group === group);

export function t(key, values = {}) {
  const entry = settings.words[language][key];
  if (entry === undefined) throw new Error(`The page has no words for ${key}`);
  const template = typeof entry === "string" ? entry : entry[values.count === 1 ? "one" : "other"];
  return template.replace(/\{(\w+)(:,)?\}/g, (_, name, grouped) =>
    grouped ? values[name].toLocaleString("en") : values[name],
  );
}
