// Elements are built from values and never parsed from text, so nothing that a model wrote can become markup.

const HANDLERS = ["onclick", "oninput", "onchange", "onsubmit", "onclose"];
// These would reorder or hide the text around them.
const CONTROLS = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

const visible = (text) => text.replace(CONTROLS, (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`);
const isShown = (child) => child !== null && child !== undefined && child !== false && child !== "";

/** h("a.button.small", {href}, "text", [more]). The attributes are optional. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  if (attributes.class) classes.push(attributes.class);
  for (const child of children.flat(Infinity).filter(isShown)) {
    element.append(child instanceof Node ? child : visible(String(child)));
  }
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (HANDLERS.includes(name) || name === "value") element[name] = value;
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.className = classes.join(" ");
  return element;
}

const keyOf = (node) => node.dataset?.key ?? node.nodeName;

/** Makes `shown` hold what `wanted` does. It keeps the nodes that it can, and with them focus, scroll and selection. */
export function patch(shown, wanted) {
  const children = [...wanted.childNodes];
  const keys = new Set(children.map(keyOf));
  for (const old of [...shown.childNodes]) if (!keys.has(keyOf(old))) old.remove();
  children.forEach((child, index) => {
    let old = shown.childNodes[index];
    while (old && keyOf(old) !== keyOf(child)) old = old.nextSibling;
    if (old !== shown.childNodes[index] || !old) shown.insertBefore(old ?? child, shown.childNodes[index] ?? null);
    if (old) update(old, child);
  });
  while (shown.childNodes.length > children.length) shown.lastChild.remove();
}

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style")
      old.style.cssText = value; // the content security policy forbids the attribute
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  const value = fresh.value;
  patch(old, fresh);
  if (old.matches("input, textarea, select") && old.value !== value) old.value = value;
}
