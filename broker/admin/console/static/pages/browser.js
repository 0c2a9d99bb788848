// Looking through a queue, and acting on the messages that were chosen there.

import { call } from '../lib/api.js';
import { exact, h, patch } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, field, input, select } from '../lib/forms.js';
import { list, pager } from '../lib/list.js';
import { button, card, empty, figure, muted, named, saveFile, target } from '../lib/parts.js';
import { maxBodyBytes, messageRows } from './message.js';
import { destinationField, inSteps, nextStep } from './messages.js';

const size = 10;
/** Up to this many messages are read unasked, again and again. More are read once, on request. */
const cheap = 5000;
const maxChosen = 10_000;

/** scan takes the steps of a find until it has count messages or, if thorough, to the end of the queue. */
async function scan(request, { skip = 0, count, thorough }, signal, onprogress) {
  const found = { messages: [], matched: 0, scanned: 0, deaths: new Map() };
  let cursor;
  do {
    const step = await call('find', { ...request, cursor, skip: Math.max(0, skip - found.matched), count: Math.min(count - found.messages.length, 1000) });
    found.messages.push(...step.messages ?? []);
    Object.assign(found, { ready: step.ready, unsearched: step.unacked + step.delayed, matched: found.matched + step.matched, scanned: found.scanned + step.scanned });
    for (const death of step.deaths ?? []) {
      const key = `${death.reason}\n${death.queue}`;
      found.deaths.set(key, { ...death, count: death.count + (found.deaths.get(key)?.count ?? 0) });
    }
    cursor = step.cursor;
    onprogress?.(found);
  } while (cursor && !signal?.aborted && (thorough || found.messages.length < count));
  return found;
}

const places = { text: 'in the body', id: 'as the message or correlation id', header: 'as a header, name=value', routingKey: 'as the routing key' };

export function messageBrowser(view, vhost, queue, isStream) {
  const rows = messageRows(() => feed.draw());
  const progress = h('div.stack.optional');
  const page = () => Math.max(1, Number.parseInt(view.setting('at')) || 1);
  let depth = 0;

  function filter() {
    const [text, place] = [view.setting('find'), view.setting('in') || 'text'];
    const [, name, value] = /^([^=]*)=?(.*)$/s.exec(text);
    return {
      ...text && (place === 'header' ? { headers: { [name.trim()]: value.trim() } } : { [place]: text }),
      ...view.setting('died') && { diedIn: view.setting('died'), reason: view.setting('reason') },
    };
  }
  const isFiltered = () => Object.keys(filter()).length > 0;
  const isLive = () => (isFiltered() ? depth : page() * size) <= cheap;

  async function load(signal) {
    const onprogress = ({ scanned, ready }) => signal.aborted || ready > cheap && !isLive() &&
      patch(progress, h('label.gauge.padded', `Read ${format.count(scanned)} of ${format.count(ready)}…`, h('progress', { value: scanned, max: ready })));
    const skip = (page() - 1) * size;
    const found = await scan({ vhost, queue, ...filter(), maxBodyBytes }, { skip, count: size, thorough: isFiltered() }, signal, (so) => {
      depth = so.ready;
      onprogress(so);
    }).finally(() => patch(progress));
    const total = isFiltered() ? found.matched : found.ready;
    if (found.messages.length === 0 && skip > 0 && !signal.aborted) {
      // The queue has shrunk, and this page is past its end.
      view.remember({ at: Math.min(Math.ceil(total / size), page() - 1) });
      return load(signal);
    }
    return { ...found, total, page: page(), messages: found.messages.map((message, i) => ({ ...message, position: skip + i + 1 })) };
  }
  const feed = view.watch(load, { interval: () => (isLive() ? 2000 : null), slow: true });

  function change(settings) {
    view.remember({ at: '', ...settings });
    rows.forget();
    return feed.refresh();
  }

  async function chooseAll() {
    const { messages } = await scan({ vhost, queue, ...filter(), maxBodyBytes: 40 }, { count: maxChosen }, view.closed);
    for (const message of messages) rows.chosen.set(message.ref, message);
    feed.draw();
  }

  function download({ ref, position }) {
    return call('read', { vhost, queue, ref }).then(({ body }) => saveFile(`${queue}-${position}.bin`, new Blob([format.fromBase64(body)])));
  }

  /** act asks, and then makes a call on exactly these messages. The broker refuses a step if one of them has gone. */
  function act(messages, { verb, past, name, body, danger }) {
    let rest = messages;
    const which = messages.length === 1 ? [' the message ', h('code', messages[0].routingKey), ` of ${format.bytes(messages[0].size)}`] : [' ', named(format.plural(messages.length, 'chosen message'))];
    const steps = inSteps(past);
    ask({
      title: `${verb} ${messages.length === 1 ? 'this message' : 'these messages'}?`,
      action: verb,
      danger,
      body: [h('p', `This ${verb.toLowerCase()}s`, which, ' from ', target('queue', queue, vhost), danger ? '. It cannot be undone.' : '.'), body, steps.progress],
      submit: ({ to }, { closed }) => steps.run(rest.length, closed, async () => {
        const refs = nextStep(rest);
        await call(name, { vhost, queue, refs, to });
        rows.forget(refs);
        rest = rest.slice(refs.length);
        return refs.length;
      }),
      done: view.refresh,
    });
  }
  const move = (messages) => act(messages, { verb: 'Move', past: 'Moved', name: 'move', body: destinationField(vhost, messages.every(({ death }) => death)) });
  const remove = (messages) => act(messages, { verb: 'Delete', past: 'Deleted', name: 'remove', danger: true });

  function choice({ total }) {
    const chosen = [...rows.chosen.values()];
    const clear = () => {
      rows.chosen.clear();
      feed.draw();
    };
    return !isStream && (chosen.length > 0 || isFiltered() && total > 0) && h('div.bar', { key: 'choice' },
      h('div.actions', h('strong', `${format.count(chosen.length)} chosen`),
        chosen.length < Math.min(total, maxChosen) && button(total > maxChosen ? `Choose the first ${format.count(maxChosen)}` : `Choose all ${format.count(total)}`, chooseAll, { key: 'all', kind: 'quiet' }),
        chosen.length > 0 && button('Choose none', clear, { kind: 'quiet' })),
      h('div.actions',
        button('Move chosen', () => move(chosen), { disabled: chosen.length === 0 }),
        button('Delete chosen', () => remove(chosen), { kind: 'danger', disabled: chosen.length === 0 })));
  }

  const actions = (message) => [
    button('Download', () => download(message), { icon: 'download' }),
    !isStream && [button('Move it', () => move([message])), button('Delete it', () => remove([message]), { kind: 'danger' })],
  ];

  const render = (found) => h('div',
    !!view.setting('died') && h('div.bar', { key: 'died' },
      h('span', 'Only those that were ', named(view.setting('reason')), ' in ', named(view.setting('died'))), button('Show all', () => change({ died: '', reason: '' }))),
    choice(found),
    h('div', { key: 'rows' }, rows.draw(found.messages, { choosable: !isStream, actions })),
    found.messages.length > 0
      ? pager({ page: found.page, size, shown: found.messages.length, total: found.total }, (at) => change({ at: at > 1 && at }),
        isLive() ? '. Looking consumes nothing.' : [`, as of ${format.clock(feed.loadedAt)} `, button('Look again', feed.refresh, { kind: 'quiet' })])
      : isFiltered()
        ? empty(null, 'No message matches', [`All ${format.count(found.scanned)} that were ready at ${format.clock(feed.loadedAt)} were searched.`,
          found.unsearched > 0 && ` The ${format.count(found.unsearched)} that are with consumers or delayed were not.`])
        : empty(null, 'No messages are ready', isStream ? 'The stream is empty.' : 'Those that a consumer holds, or that are delayed, are not listed.'));

  const submit = button('Find', () => change(Object.fromEntries(new FormData(finder))), { icon: 'search' });
  function onsubmit(event) {
    event.preventDefault();
    submit.click();
  }
  const finder = h('form.actions', { role: 'search', onsubmit },
    input('find', { type: 'search', value: view.setting('find'), placeholder: 'Find a message', 'aria-label': 'Find a message', oninput: ({ target: box }) => box.value || change({ find: '' }) }),
    select('in', Object.entries(places), view.setting('in'), { 'aria-label': 'Where to look' }), submit);

  const showOnly = ({ queue: died, reason }) => change({ died, reason });
  return [
    feed.when(({ messages }) => messages.some(({ death }) => death) || !!view.setting('died'), ({ ready }) => deathsList(view, { vhost, queue }, ready, showOnly)),
    card('Messages', [progress, feed.show(render)], finder),
  ];
}

/** deathsList counts a queue's dead letters by where and why they died. */
function deathsList(view, request, ready, showOnly) {
  let [depth, asked] = [ready, false];
  async function load(signal) {
    if (depth > 10 * cheap && !asked) return { deaths: new Map() };
    asked = false;
    const found = await scan(request, { count: 0, thorough: true }, signal);
    depth = found.ready;
    return found;
  }
  const feed = view.watch(load, { interval: () => (depth <= cheap ? 4000 : null), slow: true });
  const countNow = () => {
    asked = true;
    return feed.refresh();
  };
  return list(view, {
    title: 'Dead letters',
    noun: 'origins',
    from: feed,
    rows: ({ deaths }) => [...deaths.values()],
    key: (death) => `${death.reason}\n${death.queue}`,
    text: (death) => `${death.reason} ${death.queue}`,
    sort: 'messages',
    reverse: true,
    none: empty(null, 'Not counted', 'Counting reads every message, and consumes none.'),
    actions: feed.also(({ scanned }) => depth > cheap && [scanned > 0 && muted(`as of ${format.clock(feed.loadedAt)}`), button('Count', countNow)]),
    columns: [
      { title: 'Died in', sort: (death) => death.queue, cell: (death) => named(death.queue) },
      { title: 'Reason', sort: (death) => death.reason, cell: (death) => exact(death.reason) },
      { title: 'Messages', number: true, sort: (death) => death.count, cell: (death) => figure(death.count) },
      { number: true, cell: (death) => button('Show', () => showOnly(death), { kind: 'quiet' }) },
    ],
  });
}

/** waitingBrowser lists the dead letters that cannot leave a queue. */
export function waitingBrowser(view, vhost, queue) {
  let page = 1;
  const rows = messageRows(() => feed.draw());
  const feed = view.watch(async () => {
    const offset = (page - 1) * size;
    const { messages, waiting = 0 } = await call('peek', { vhost, queue, waiting: true, offset, count: size, maxBodyBytes });
    return { page, waiting, messages: messages.map((message, i) => ({ ...message, ref: message.ref ?? String(offset + i), position: offset + i + 1 })) };
  });
  const turn = (to) => {
    page = to;
    return feed.refresh();
  };
  return card('Waiting dead letters', feed.show((found) => h('div',
    rows.draw(found.messages, {}), pager({ page: found.page, size, shown: found.messages.length, total: found.waiting }, turn))));
}
