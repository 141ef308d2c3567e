// Descriptions of elements, and the patching that makes the page match them. Text is only ever
// set as text, so nothing in a user's data can become markup.

const SVG = "http://www.w3.org/2000/svg";

/** `h("button.primary", {onclick}, "Save")`. False and null children hold a place but show nothing. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const first = rest[0];
  const hasProps = first?.constructor === Object && !first.isElement;
  const props = hasProps ? { ...rest.shift() } : {};
  if (classes.length) props.class = [...classes, props.class].filter(Boolean).join(" ");
  return { isElement: true, tag: tag || "div", props, children: rest.flat(Infinity) };
}

/** An element whose inside is left to `fill(element)`, called again whenever `content` changes. */
export function island(selector, content, fill, props = {}) {
  return { ...h(selector, props), content, fill };
}

export function patch(parent, children) {
  const keyed = new Map();
  const plain = [];
  for (const node of parent.childNodes) {
    if (keyOf(node.drawn) === undefined) plain.push(node);
    else keyed.set(keyOf(node.drawn), node);
  }
  let next = 0;
  const nodes = children.map((child) => {
    const key = keyOf(child);
    const old = key === undefined ? plain[next++] : keyed.get(key);
    keyed.delete(key);
    return draw(old, child, parent);
  });
  const wanted = new Set(nodes);
  for (const node of [...parent.childNodes]) {
    if (wanted.has(node)) continue;
    node.drawn && release(node);
    node.remove();
  }
  let cursor = parent.firstChild;
  for (const node of nodes) {
    if (node === cursor) cursor = cursor.nextSibling;
    else parent.insertBefore(node, cursor);
  }
}

function keyOf(child) {
  return child?.props?.key;
}

function release(element) {
  element.dispose?.();
  if (!element.drawn.fill) for (const child of element.children) child.drawn && release(child);
}

function draw(old, child, parent) {
  if (!child?.isElement) {
    const text = child === false || child == null ? "" : String(child);
    if (old?.nodeType !== Node.TEXT_NODE) return document.createTextNode(text);
    if (old.data !== text) old.data = text;
    return old;
  }
  const reusable = old?.drawn?.tag === child.tag && !old.drawn.fill === !child.fill;
  const element = reusable ? old : create(child.tag, parent);
  const before = element.drawn;
  element.drawn = child;
  setProps(element, before?.props ?? {}, child.props);
  if (!child.fill) patch(element, child.children);
  else if (!before || before.content !== child.content) child.fill(element);
  setValue(element, before?.props, child.props);
  return element;
}

function create(tag, parent) {
  const isSvg = tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

function setProps(element, before, props) {
  for (const name of Object.keys({ ...before, ...props })) {
    const value = props[name];
    if (value === before[name] || ["key", "value", "checked"].includes(name)) continue;
    if (name.startsWith("on")) element[name] = value;
    else if (value == null || (value === false && !name.startsWith("aria-"))) {
      element.removeAttribute(name);
    } else element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
  }
}

function setValue(element, before, props) {
  if ("checked" in props) element.checked = props.checked;
  if (!("value" in props)) return;
  // What is being typed stays, unless the value was changed from elsewhere.
  const typing = element === document.activeElement && element.localName !== "select";
  if (typing && before?.value === props.value) return;
  const value = String(props.value ?? "");
  if (element.value !== value || element.localName === "option") element.value = value;
}

let view = () => {};
let queued = false;

/** `drawn` is called after each drawing. */
export function mount(root, describe, drawn) {
  view = () => {
    const focused = ancestry(document.activeElement);
    patch(root, [describe()].flat(Infinity));
    keepFocus(focused);
    drawn();
  };
  redraw();
}

const ancestry = (element) => (element ? [element, ...ancestry(element.parentElement)] : []);

/** When the focused control has moved, gone or been disabled, the focus stays as near as it can. */
function keepFocus(focused) {
  const isUsable = (element) =>
    element.isConnected && !element.disabled && !element.closest("[inert]");
  const { activeElement, body } = document;
  if (activeElement !== body && isUsable(activeElement)) return;
  const nearest = focused.find(isUsable);
  if (nearest === body) return;
  if (nearest.tabIndex < 0) nearest.tabIndex = -1;
  nearest.focus({ preventScroll: true });
}

/** Draws the page again from its state, once, after the code that is running. */
export function redraw() {
  if (queued) return;
  queued = true;
  queueMicrotask(() => {
    queued = false;
    view();
  });
}
