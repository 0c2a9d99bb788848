// How a message is shown, wherever it comes from.

import { exact, exactLines, h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { badge, button, code, facts, literal, muted } from '../lib/parts.js';

/** Lists ask for no more of each body than this. */
export const maxBodyBytes = 64 * 1024;

/**
 * messageRows draws lists of messages, each with a ref and a position, and remembers which are open and which are chosen.
 * Those stay in sight when they leave the list, so that nothing vanishes while it is being read.
 */
export function messageRows(redraw) {
  const [open, chosen, formats] = [new Map(), new Map(), new Map()];
  const toggle = (set, message) => {
    if (!set.delete(message.ref)) set.set(message.ref, message);
    redraw();
  };

  function row(message, { choosable, badges, actions }, gone) {
    const { ref, position, routingKey, redelivered, death, size } = message;
    const body = bodyOf(message);
    const show = (as) => {
      formats.set(ref, as);
      redraw();
    };
    return h('div.message', { key: ref },
      h('div.summary',
        choosable && h('input', { type: 'checkbox', checked: chosen.has(ref), 'aria-label': `Choose message ${position}`, onchange: () => toggle(chosen, message) }),
        h('button.opener', { type: 'button', 'aria-expanded': String(open.has(ref)), onclick: () => toggle(open, message) },
          h('span.position', gone ? '–' : format.count(position)),
          h('code.route', routingKey ? exact(routingKey) : '(no key)'),
          h('code.preview', body.isText ? body.text.slice(0, 200) : `binary ${format.hexDump(body.data.subarray(0, 12)).slice(6)}`),
          gone && badge('no longer listed', 'warn'),
          death && badge(cause(death), 'warn'),
          redelivered && badge('redelivered'),
          badges?.(message),
          muted(format.bytes(size)))),
      open.has(ref) && h('div.columns', bodyPane(message, formats.get(ref), show, actions?.(message)), detailsPane(message)));
  }

  return {
    chosen,
    forget(refs = [...open.keys(), ...chosen.keys()]) {
      for (const ref of refs) [open, chosen, formats].forEach((set) => set.delete(ref));
    },
    draw(messages, options) {
      const gone = [...open.values()].filter(({ ref }) => !messages.some((message) => message.ref === ref));
      return h('div', gone.map((message) => row(message, options, true)), messages.map((message) => row(message, options, false)));
    },
  };
}

const bodies = new WeakMap();

function bodyOf(message) {
  if (!bodies.has(message)) {
    const data = format.fromBase64(message.body);
    const text = new TextDecoder('utf-8', { ignoreBOM: true }).decode(data, { stream: data.length < message.size });
    bodies.set(message, { data, text, isText: !/[\0-\x08\x0e-\x1a\ufffd]/.test(text) });
  }
  return bodies.get(message);
}

function isJSON(text) {
  try {
    return JSON.parse(text) instanceof Object;
  } catch {
    return false;
  }
}

function bodyPane(message, chosenFormat, show, actions) {
  const { data, text, isText } = bodyOf(message);
  const formats = { Text: () => exactLines(text), ...isJSON(text) && { JSON: () => exactLines(format.indentJSON(text)) }, Hex: () => format.hexDump(data) };
  const current = chosenFormat ?? (!isText ? 'Hex' : formats.JSON ? 'JSON' : 'Text');
  return h('div.pane',
    h('div.actions',
      h('div.segments', { role: 'group', 'aria-label': 'Show the body as' }, Object.keys(formats).map((name) => button(name, () => show(name), { 'aria-pressed': String(name === current) }))),
      actions),
    h('pre', { tabindex: 0, 'aria-label': 'Body' }, data.length > 0 ? formats[current]() : muted('The body is empty.')),
    data.length < message.size && muted(`The first ${format.bytes(data.length)} of ${format.count(message.size)} bytes are shown.`));
}

export const cause = ({ reason, queue }) => `${reason.replace('_', ' ')} in ${queue}`;

function detailsPane({ exchange, routingKey, arrived, user, queues, routed, death, fields = {} }) {
  const section = (title, items) => items.some(Boolean) && h('section', { 'aria-label': title }, h('h3', title), facts(items));
  const typed = (list = []) => list.map((field) => [field.name, literal(field)]);
  const joined = (names, show) => names.map((name, i) => [i > 0 && ', ', show(name)]);
  return h('div.pane',
    section('Delivery', [
      ['exchange', exact(format.exchangeName(exchange))],
      ['routing key', routingKey ? code(routingKey) : muted('none')],
      arrived > 0 && ['arrived', format.moment(arrived)],
      !!user && ['published by', exact(user)],
      queues?.length > 0 && ['went to', [joined(queues, exact), routed > queues.length && ` and ${format.count(routed - queues.length)} more`]],
    ]),
    death && section('Last death', [
      ['cause', [exact(cause(death)), death.count > 1 && `, ${format.count(death.count)} times`]],
      ['original exchange', exact(format.exchangeName(death.exchange))],
      ['original key', joined(death.routingKeys ?? [], (key) => (key ? code(key) : muted('none')))],
    ]),
    section('Properties', typed(fields.properties)),
    section('Headers', typed(fields.headers)));
}
