// Looking at, publishing and moving messages.

import { call, path, send } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, checkbox, field, input, named, pairsField, row } from '../lib/forms.js';
import { badge, button, card, empty, facts, muted, toast } from '../lib/parts.js';

const pageSize = 10;
const maxBodyBytes = 64 * 1024;

/** messageBrowser lists a queue’s ready messages or, with waiting, the dead letters that cannot leave it. */
export function messageBrowser(vhost, queue, onchange, waiting = false) {
  const content = h('div');
  let offset = 0;

  async function show(from) {
    try {
      const peeked = await call('peek', { vhost, queue, waiting, offset: from, count: pageSize, maxBodyBytes });
      const [messages, ready] = [peeked.messages, waiting ? peeked.waiting ?? 0 : peeked.ready];
      if (messages.length === 0 && from > 0) {
        // Either the queue has shrunk, or its messages are large.
        return from >= ready ? await show(0) : toast('Looking reaches only the first 8 MiB of a queue.');
      }
      offset = from;
      const turn = (label, to) => button(label, () => show(to), { disabled: to < 0 || to >= ready });
      patch(content, messages.length === 0 ? empty(null, 'No messages are ready', 'Those that a consumer holds, or that are delayed, are not listed.') : [
        messages.map((message, i) => messageRow(message, from + i + 1)),
        h('footer', muted(`${format.count(from + 1)}–${format.count(from + messages.length)} of ${format.count(ready)}. Looking consumes nothing and keeps the order.`),
          ready > messages.length && h('div.actions', turn('Previous', from > 0 ? Math.max(0, from - pageSize) : -1), turn('Next', from + messages.length))),
      ]);
    } catch (error) {
      patch(content, empty('warning', 'The messages cannot be shown', error.message));
    }
  }

  const take = () => ask({
    title: 'Get the first message?',
    action: 'Get and remove',
    danger: true,
    body: h('p', 'This consumes the first message in ', named(queue), ' and shows it here once. No consumer will receive it.'),
    async submit() {
      const [got] = await send('POST', path`queues/${vhost}/${queue}/get`, { count: 1, ackmode: 'ack_requeue_false', encoding: 'base64' });
      if (!got) throw new Error('The queue is empty.');
      const taken = messageRow({ ...got, routingKey: got.routing_key, body: got.payload, size: got.payload_bytes }, 1);
      taken.open = true;
      content.replaceChildren(taken, h('footer', muted('This message has been removed from the queue.')));
    },
    done: onchange,
  });

  show(0);
  const reload = () => show(offset);
  const actions = [button('Refresh', reload, { icon: 'refresh' }), !waiting && button('Get one', take, { kind: 'danger' })];
  return { reload, element: card(waiting ? 'Waiting dead letters' : 'Messages', content, actions) };
}

function messageRow({ exchange, routingKey, redelivered, properties, body, size }, position) {
  const bytes = format.fromBase64(body);
  const text = asText(bytes, bytes.length < size);
  const { headers = {}, ...others } = properties;
  const deaths = [headers['x-death']].flat().filter((death) => typeof death?.queue === 'string');
  const told = ([name]) => deaths.length > 0 && /^x-((first|last)-death-|death$)/.test(name);
  return h('details.message',
    h('summary',
      muted(format.count(position)),
      h('code.route', routingKey || '(no key)'),
      h('code.preview', text?.slice(0, 200) ?? muted('binary')),
      deaths.length > 0 && badge(cause(deaths[0]), 'warn'),
      redelivered && badge('redelivered'),
      muted(format.bytes(size))),
    h('div.columns',
      h('div', h('pre', { tabindex: 0 }, text ?? asHex(bytes)), bytes.length < size && muted(`The first ${format.bytes(bytes.length)} are shown.`)),
      facts([
        ['exchange', format.exchangeName(exchange)],
        deaths.length > 0 && ['x-death', deaths.map(story).join('\n')],
        ...[...Object.entries(others), ...Object.entries(headers).filter((header) => !told(header))].map(([name, value]) => [name, format.value(value)]),
      ])));
}

const cause = (death) => `${format.value(death.reason)} in ${death.queue}`;

const story = (death) => `${cause(death)}, ${death.count === 1 ? 'at' : `${format.count(death.count)} times since`} ${new Date(1000 * death.time).toLocaleString()}, ` +
  `after coming through ${format.exchangeName(death.exchange)}`;

function asText(bytes, cut) {
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes, { stream: cut });
    return /[\0-\x08\x0e-\x1a]/.test(text) ? null : text;
  } catch {
    return null;
  }
}

const asHex = (bytes) => Array.from(bytes, (b, i) => b.toString(16).padStart(2, '0') + (i % 16 === 15 ? '\n' : ' ')).join('');

export function publish(vhost, exchange, routingKey, done) {
  ask({
    title: 'Publish a message',
    action: 'Publish',
    body: [
      h('p', 'To ', exchange ? named(exchange) : 'the default exchange', ` in the virtual host ${vhost}`),
      row(field('Routing key', input('key', { value: routingKey, class: 'mono' })), field('Content type', input('type', { placeholder: 'application/json' }))),
      pairsField('Headers', 'headers', 'region=eu, tier=2'),
      field('Body', h('textarea.mono', { name: 'body', rows: 6, spellcheck: 'false', autofocus: !!routingKey })),
      checkbox('persistent', 'Persistent', true),
    ],
    async submit({ key, type, headers, body, persistent }) {
      const properties = { delivery_mode: persistent ? 2 : 1, content_type: type || undefined, headers: format.parsePairs(headers) };
      const { routed } = await call('publish', { vhost, exchange, routingKey: key, properties, body: format.toBase64(body) });
      if (!routed) throw new Error('No queue matches that key and those headers, so the message was not kept.');
      return 'Published and confirmed.';
    },
    done,
  });
}

/** moveMessages moves a queue’s ready messages or, with waiting, the dead letters that cannot leave it. */
export function moveMessages(queue, done, waiting = false) {
  const { vhost, name } = queue;
  const ready = waiting ? queue.messages_dlx : queue.messages_ready;
  const progress = h('progress', { max: ready, value: 0, hidden: true, 'aria-label': 'Messages moved' });
  ask({
    title: 'Move messages',
    action: 'Move',
    body: [
      h('p', 'Each message leaves ', named(name), ' and enters the other queue in one step, so none can be lost or doubled.'),
      waiting
        ? field('To the queue', input('to', { required: true }))
        : field('To the queue', input('to', { placeholder: 'the one that it died in' }), 'Leave this empty to send dead letters back where they came from.'),
      field('How many, from the head', input('count', { type: 'number', min: 1, value: ready, required: true })),
      progress,
    ],
    async submit({ to, count }, cancelled) {
      const wanted = Number(count);
      let moved = 0;
      Object.assign(progress, { max: wanted, value: 0, hidden: false });
      try {
        for (let more = true; more && moved < wanted && !cancelled.aborted;) {
          const step = await call('move', { vhost, queue: name, to, waiting, count: wanted - moved });
          progress.value = moved += step.moved;
          more = step.moved > 0 && step.remaining > 0;
        }
      } catch (error) {
        throw moved ? new Error(`Moved ${error.outcomeUnknown ? 'at least ' : ''}${format.plural(moved, 'message')}, then stopped: ${error.message}`) : error;
      } finally {
        done();
      }
      return `Moved ${format.plural(moved, 'message')}.`;
    },
  });
}
