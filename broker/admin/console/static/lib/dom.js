// Elements are built only here, and strings only ever become text nodes. The
// page's content security policy refuses innerHTML outright.

const handlers = ['onclick', 'oninput', 'onchange', 'onsubmit', 'onkeydown', 'onblur', 'onpointermove', 'onpointerleave'];

/** h('a.button', {href}, 'Open') makes an element. The attributes may be left out. With a key, it stays the same element through a patch. */
export const h = (spec, ...rest) => build('http://www.w3.org/1999/xhtml', spec, rest);

/** svg is h for SVG elements. */
export const svg = (spec, ...rest) => build('http://www.w3.org/2000/svg', spec, rest);

function build(namespace, spec, rest) {
  const [tag, ...classes] = spec.split('.');
  const element = document.createElementNS(namespace, tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === 'key' || handlers.includes(name)) element[name] = value;
    else if (present(value)) element.setAttribute(name, value === true ? '' : value);
  }
  element.classList.add(...classes);
  element.append(...nodes(rest));
  return element;
}

const present = (value) => value !== undefined && value !== null && value !== false;

const nodes = (children) => children.flat(Infinity).filter(present)
  .map((child) => (child instanceof Node ? child : document.createTextNode(String(child).replace(invisible, codeOf))));

// These draw nothing, pass for a space, or reorder what follows, so that one name could be taken for another.
const invisible = /(?![ \n\t\ufe0f])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;

function codeOf(character) {
  const code = character.codePointAt(0).toString(16);
  const short = { ' ': '␣', '\r': '\\r', '\n': '\\n', '\t': '\\t' };
  return short[character] ?? (code.length > 4 ? `\\U${code.padStart(8, '0')}` : `\\u${code.padStart(4, '0')}`);
}

// A space cannot be counted by eye at either end of a line, or beside another.
const unclearSpaces = '(?<=^| ) | (?=$| )';
const unclearInName = new RegExp(`((?:${invisible.source}|[\\n\\t]|${unclearSpaces})+)`, 'gu');
const unclearInLines = new RegExp(`((?:${invisible.source}|\\t|(?<=\\S) +(?= |$)|(?<=\\S +) )+)`, 'gmu');

const marked = (text, unclear) => text.split(unclear).map((part, i) => (i % 2 ? h('mark', [...part].map(codeOf).join('')) : part));

/** exact shows a name or a key with every character visible. The marks tell \r from a backslash and an r. */
export const exact = (text) => h('bdi', marked(String(text), unclearInName));

/** exactLines is exact for text that keeps its lines and their indentation. */
export const exactLines = (text) => marked(text, unclearInLines);

/** patch makes parent's content match children in place, so that focus and selection outlive a refresh. */
export function patch(parent, ...children) {
  const identity = (node) => `${node.nodeName} ${node.key ?? ''}`;
  const spare = Map.groupBy(parent.childNodes, identity);
  const wanted = nodes(children).map((next) => update(spare.get(identity(next))?.shift(), next));
  const holdsFocus = (node) => node.contains(document.activeElement);

  for (const node of [...spare.values()].flat()) {
    if (holdsFocus(node)) parent.closest('[tabindex]')?.focus({ preventScroll: true });
    node.remove();
  }
  // A node loses the focus if it is moved, so the others go round the one that has it.
  let cursor = parent.firstChild;
  for (const node of wanted) {
    if (node === cursor || node.parentNode === parent && holdsFocus(node)) cursor = node.nextSibling;
    else parent.insertBefore(node, cursor);
  }
}

function update(node, next) {
  if (!node) return next;
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== next.data) node.data = next.data;
    return node;
  }
  if (node instanceof HTMLInputElement) {
    node.checked = next.checked;
    if (node.defaultValue !== next.defaultValue) node.value = next.value;
  }
  for (const name of node.getAttributeNames()) {
    // A button is busy until its action ends, whatever is drawn meanwhile.
    if (!next.hasAttribute(name) && name !== 'aria-busy') node.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  for (const name of handlers) {
    if (node[name] !== next[name]) node[name] = next[name];
  }
  patch(node, [...next.childNodes]);
  return node;
}
