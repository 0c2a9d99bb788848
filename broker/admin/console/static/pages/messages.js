// Publishing and moving messages.

import { APIError, call, path } from '../lib/api.js';
import { h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, checkbox, field, input, pairs, pairsHint, readNumber, row, select, suggesting } from '../lib/forms.js';
import { exchangeID, named, target } from '../lib/parts.js';
import { loadQueue } from './queue.js';

function readBody(text, encoding) {
  if (encoding === 'text') return new TextEncoder().encode(text);
  const digits = text.replace(/\s/g, '');
  if (!/^([0-9a-f]{2})*$/i.test(digits)) throw new Error('A body in hex is pairs of the digits 0–9 and a–f.');
  return Uint8Array.from(digits.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16));
}

export function publish(vhost, exchange, routingKey, done) {
  ask({
    title: 'Publish a message',
    action: 'Publish',
    body: [
      h('p', 'To ', target('exchange', exchangeID(exchange), vhost)),
      row(field('Routing key', input('key', { value: routingKey, class: 'mono' })), field('Message id', input('id', { class: 'mono' }))),
      field('Headers', input('headers', { class: 'mono', placeholder: 'region=eu, tier=2' }), pairsHint),
      field('Body', h('textarea.mono', { name: 'body', rows: 5, spellcheck: 'false', autofocus: !!routingKey })),
      row(field('Written as', select('encoding', ['text', 'hex'])), field('Content type', input('type', { placeholder: 'application/json' }))),
      checkbox('persistent', 'Persistent', true),
    ],
    async submit({ key, id, type, headers, body, encoding, persistent }) {
      const properties = { delivery_mode: persistent ? 2 : 1, content_type: type, message_id: id, headers: pairs(headers) };
      const { routed } = await call('publish', { vhost, exchange, routingKey: key, properties, body: format.toBase64(readBody(body, encoding)) });
      if (!routed) throw new Error('No queue matches that key and those headers, so the message was not kept.');
      return 'Published and confirmed.';
    },
    done,
  });
}

/** destinationField may be left empty if the messages can go back to where they died. */
export const destinationField = (vhost, mayReturn) => field('To the queue',
  suggesting('to', () => path`queues/${vhost}`, { required: !mayReturn, placeholder: mayReturn && 'the one that each died in' }),
  mayReturn && 'Leave this empty to send dead letters back where they came from.');

/** inSteps shows the progress of an action on many messages, and says how far it got if it stops. A step returns how many it did. */
export function inSteps(past) {
  const progress = h('progress', { hidden: true, 'aria-label': 'Progress' });
  async function run(wanted, closed, step) {
    let count = 0;
    Object.assign(progress, { max: wanted, value: 0, hidden: false });
    try {
      for (let did = 1; did > 0 && count < wanted && !closed.aborted;) {
        did = await step(wanted - count);
        count += did;
        progress.value = count;
      }
    } catch (error) {
      if (count === 0) throw error;
      throw new APIError(error.status, `${past} ${error.outcomeUnknown ? 'at least ' : ''}${format.count(count)} of ${format.count(wanted)}, then stopped. ${error.message}`, error.outcomeUnknown);
    } finally {
      progress.hidden = true;
    }
    return `${past} ${format.plural(count, 'message')}${count < wanted ? ` of ${format.count(wanted)}` : ''}.`;
  }
  return { progress, run };
}

/** nextStep is the refs of as many messages as one call may name. */
export function nextStep(messages) {
  let bytes = 0;
  return messages.slice(0, 500).filter((message, i) => {
    bytes += message.size + 1024;
    return i === 0 || bytes < 4 << 20;
  }).map(({ ref }) => ref);
}

/** refusal is the reason of an error that is about the messages or their destination. Any other is thrown again. */
function refusal(error) {
  if (![400, 404].includes(error.status)) throw error;
  return error.message;
}

/**
 * sendBack returns the first so many dead letters of a queue to where they died, and yields how many each step moved.
 * It takes them from the head until one cannot go. It then names them, and passes over those of any origin that has
 * refused one, so that each origin's stay in order. The reasons go into refusals.
 */
async function* sendBack(request, unseen, refusals, closed) {
  try {
    while (unseen > 0) {
      const { moved } = await call('move', { ...request, count: unseen });
      unseen -= moved;
      yield moved;
    }
  } catch (error) {
    refusal(error);
  }
  for (let cursor = ''; unseen > 0 && cursor !== undefined && !closed.aborted;) {
    const found = await call('find', { ...request, cursor, count: Math.min(unseen, 500), maxBodyBytes: 1 });
    [cursor, unseen] = [found.cursor, unseen - found.messages.length];
    for (const [origin, rest] of Map.groupBy(found.messages, ({ death }) => death?.queue)) {
      if (origin === undefined) refusals.set(origin, 'Those that were not dead-lettered need a destination.');
      while (rest.length > 0 && !refusals.has(origin)) {
        const refs = nextStep(rest);
        rest.splice(0, refs.length);
        try {
          yield (await call('move', { ...request, refs })).moved;
        } catch (error) {
          refusals.set(origin, refusal(error));
        }
      }
    }
  }
}

/** moveMessages moves a queue’s ready messages or, with waiting, the dead letters that cannot leave it. */
export function moveMessages(vhost, name, done, waiting = false) {
  const movable = (queue) => (waiting ? queue.messages_dlx : queue.messages_ready);
  const limit = input('limit', { inputmode: 'numeric', placeholder: 'all of them' });
  const steps = inSteps('Moved');
  ask({
    title: 'Move messages',
    action: 'Move',
    about: {
      load: () => loadQueue(vhost, name),
      render: (queue) => h('p', 'There are now ', named(format.plural(movable(queue), waiting ? 'waiting dead letter' : 'ready message')), ' in ', target('queue', name, vhost),
        '. Each leaves it and enters the other queue in one step, so none can be lost or doubled.'),
    },
    body: [destinationField(vhost, !waiting), field('How many, from the head', limit, !waiting && 'To move only some, find and choose them in the list of messages.'), steps.progress],
    async submit({ to }, { shown, closed }) {
      const wanted = limit.value ? readNumber('How many', limit.value, { kind: 'count', min: 1, max: Number.MAX_SAFE_INTEGER }) : movable(shown);
      const [request, refusals] = [{ vhost, queue: name }, new Map()];
      const returns = !to && sendBack(request, wanted, refusals, closed);
      async function step(count) {
        const moved = returns ? (await returns.next()).value ?? 0 : (await call('move', { ...request, to, waiting, count })).moved;
        // Trying again must move only the rest.
        limit.value &&= count - moved;
        return moved;
      }
      const outcome = await steps.run(wanted, closed, step);
      if (refusals.size > 0) throw new Error([outcome, 'The others stay in this queue.', ...[...refusals.values()].slice(0, 3)].join(' '));
      return outcome;
    },
    done,
  });
}
