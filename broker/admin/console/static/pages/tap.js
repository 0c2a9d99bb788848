// What passes through an exchange: the messages that it could not route, and a tap on all of them.

import { call } from '../lib/api.js';
import { exact, h, patch } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { input } from '../lib/forms.js';
import { list } from '../lib/list.js';
import { badge, button, card, code, empty, href, link, muted } from '../lib/parts.js';
import { Feed } from '../lib/view.js';
import { peerOf } from './connections.js';
import { maxBodyBytes, messageRows } from './message.js';

export function unroutableList(view, vhost, exchange) {
  const feed = view.watch(() => call('unroutable', { vhost, exchange }));
  return list(view, {
    title: 'Unroutable messages',
    noun: 'keys',
    from: feed,
    rows: ({ recent }) => recent ?? [],
    key: (m) => `${m.time} ${m.routingKey}`,
    text: (m) => `${m.routingKey} ${m.user}`,
    none: empty(null, 'None lately', 'The last few messages that reached no queue are listed here.'),
    actions: feed.also(({ count }) => count > 0 && muted(`${format.count(count)} in all`)),
    columns: [
      { title: 'Routing key', cell: (m) => (m.routingKey ? code(m.routingKey) : muted('no key')) },
      { title: 'When', cell: (m) => format.moment(m.time) },
      { title: 'From', cell: (m) => (m.fromQueue ? ['a dead letter of ', exact(m.fromQueue)] : exact(m.user ?? '')) },
      { title: 'Connection', cell: ({ connection }) => !!connection && link(`#/connections?${new URLSearchParams({ search: peerOf(connection) })}`, peerOf(connection)) },
      { number: true, cell: (m) => h('a', { href: href.topology({ vhost, exchange, key: m.routingKey }) }, 'Trace') },
    ],
  });
}

const kept = 20;

export function tapCard(view, vhost, exchange) {
  const seen = new Feed({ messages: [], total: 0, dropped: 0, gaps: 0 });
  const rows = messageRows(seen.draw);
  const pattern = input(null, { class: 'mono', placeholder: 'Keys, such as order.#', 'aria-label': 'Routing keys to tap' });
  const control = h('span');
  let id;
  let reader;
  let started = false;

  const open = async () => ({ id } = await call('tap', { vhost, exchange, routingKey: pattern.value || undefined, maxBodyBytes }));

  async function read() {
    const tally = seen.data;
    const { messages = [], dropped = 0 } = await call('tap-read', { vhost, id }).catch(async (error) => {
      // A tap ends with its leader, and when the tab is hidden for a while.
      if (error.status !== 404) throw error;
      await open();
      tally.gaps++;
      return {};
    });
    const numbered = (messages ?? []).map((message, i) => ({ ...message, ref: String(tally.total + i + 1), position: tally.total + i + 1 }));
    Object.assign(tally, { messages: [...numbered.reverse(), ...tally.messages].slice(0, kept), total: tally.total + numbered.length, dropped: tally.dropped + dropped });
    return tally;
  }

  async function start() {
    await open();
    started = true;
    const feed = view.watch(read, { interval: () => 500 });
    reader = feed;
    feed.subscribe(() => {
      seen.error = feed.error;
      draw();
    });
  }

  function stop() {
    // If the broker does not hear of this, it ends the tap by itself.
    if (reader) call('untap', { vhost, id }).catch(() => {});
    reader?.close();
    reader = null;
    draw();
  }

  function draw() {
    pattern.disabled = !!reader;
    patch(control, reader ? button('Stop', stop, { key: 'tap' }) : button('Start tap', start, { key: 'tap' }));
    seen.draw();
  }

  const route = (m) => (m.routed > 0 ? badge(`to ${m.routed === 1 && m.queues?.[0] || format.plural(m.routed, 'queue')}`) : badge('unroutable', 'warn'));
  const render = ({ messages, total, dropped, gaps }) => (total === 0
    ? empty(null, reader ? 'Waiting for a message…' : started ? 'Nothing passed' : 'Watch messages as they pass', 'A tap shows copies. It takes nothing from any consumer, and slows nobody.')
    : h('div', rows.draw(messages, { badges: route }), h('footer', muted(
      `The last ${messages.length} of ${format.count(total)} seen.`,
      dropped > 0 && ` ${format.count(dropped)} more passed too fast to be copied.`,
      gaps > 0 && ' The tap was interrupted, so some may have been missed.'))));

  view.closed.addEventListener('abort', stop);
  draw();
  return card('Tap', seen.show(render), pattern, control);
}
