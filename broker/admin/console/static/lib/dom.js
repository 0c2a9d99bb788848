// Elements are built only here, and strings only ever become text nodes. The
// page's content security policy refuses innerHTML outright.

const handlers = ['onclick', 'oninput', 'onchange', 'onsubmit', 'onkeydown', 'onpointermove', 'onpointerleave'];

/** h('a.button', {href}, 'Open') makes an element. The attributes may be left out. */
export const h = (spec, ...rest) => build('http://www.w3.org/1999/xhtml', spec, rest);

/** svg is h for SVG elements. */
export const svg = (spec, ...rest) => build('http://www.w3.org/2000/svg', spec, rest);

function build(namespace, spec, rest) {
  const [tag, ...classes] = spec.split('.');
  const element = document.createElementNS(namespace, tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (handlers.includes(name)) element[name] = value;
    else if (present(value)) element.setAttribute(name, value === true ? '' : value);
  }
  element.classList.add(...classes);
  element.append(...nodes(rest));
  return element;
}

const present = (value) => value !== undefined && value !== null && value !== false;

const nodes = (children) => children.flat(Infinity).filter(present)
  .map((child) => (child instanceof Node ? child : document.createTextNode(unmasked(child))));

// These characters are invisible and reorder what follows, so that one name could pass for another.
const unmasked = (text) => String(text).replace(/[\u202a-\u202e\u2066-\u2069]/g, (c) => `\\u${c.charCodeAt(0).toString(16)}`);

/** patch makes parent's content match children in place, so that focus and selection outlive a refresh. */
export function patch(parent, ...children) {
  const wanted = nodes(children);
  const existing = [...parent.childNodes];
  wanted.forEach((next, i) => {
    const node = existing[i];
    if (!node) parent.append(next);
    else if (node.nodeName !== next.nodeName) node.replaceWith(next);
    else if (node.nodeType !== Node.TEXT_NODE) patchElement(node, next);
    else if (node.data !== next.data) node.data = next.data;
  });
  existing.slice(wanted.length).forEach((node) => node.remove());
}

function patchElement(element, next) {
  for (const name of element.getAttributeNames()) {
    if (!next.hasAttribute(name)) element.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
  for (const name of handlers) {
    if (element[name] !== next[name]) element[name] = next[name];
  }
  patch(element, [...next.childNodes]);
}
