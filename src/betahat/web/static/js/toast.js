// A brief message at the foot of the window.

import { h, patch } from "./dom.js";

const element = document.getElementById("toast");
let timer;

/** `action` is `{label, act}`, for a button beside the message. */
export function toast(message, action) {
  const onclick = () => {
    toast(null);
    action.act();
  };
  const button = action && h("button", { type: "button", onclick }, action.label);
  patch(element, message ? [h("span", message), button] : []);
  clearTimeout(timer);
  if (message) timer = setTimeout(toast, action ? 9000 : 4000);
}
