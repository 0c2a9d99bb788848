import { call, get, path, send, sentence } from '../lib/api.js';
import { depthChart, keptChart, rateChart } from '../lib/chart.js';
import { h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, checkbox, leaveFor } from '../lib/forms.js';
import { button, code, heading, href, link, managedNotice, named, notice, target, tiles } from '../lib/parts.js';
import { pagePlaceholder } from '../lib/view.js';
import { autoDeletion, autoDeleted, bindingsList } from './bindings.js';
import { messageBrowser, waitingBrowser } from './browser.js';
import { consumersList } from './connections.js';
import { groupLists } from './groups.js';
import { moveMessages, publish } from './messages.js';
import { oldest, queueBadges, stateBadge } from './queues.js';
import { settingsCard } from './settings.js';
import { readersList, streamTiles } from './streams.js';

export const loadQueue = (vhost, name) => get(path`queues/${vhost}/${name}`, { 'without-consumers': true });

const purgeable = (queue) => queue.messages - queue.messages_unacknowledged;

export function queuePage(view, vhost, name) {
  const url = path`queues/${vhost}/${name}`;
  let table;
  const feed = view.watch(async () => {
    const [queue, { samples }, settings] = await Promise.all([loadQueue(vhost, name), call('history', { vhost, queue: name }), table ?? get('settings')]);
    table = settings;
    return { ...queue, samples };
  });

  function actions(queue) {
    const { configure = true, read = true } = queue.rights ?? {};
    return [
      button('Publish', () => publish(vhost, '', name, view.refresh), { icon: 'publish' }),
      read && !queue.stream && [
        button('Move', () => moveMessages(vhost, name, view.refresh), { icon: 'move', disabled: queue.messages_ready === 0 }),
        button('Purge', () => purge(vhost, name, view.refresh), { kind: 'danger', disabled: purgeable(queue) === 0 }),
      ],
      configure && !queue.managed_by && button('Delete', () => remove(vhost, name), { kind: 'danger' }),
    ];
  }

  // Dead letters that wait get a notice of their own only if the diagnosis is about something else.
  function troubles(queue) {
    if (!(queue.messages_dlx > 0)) return diagnosis(queue);
    const move = (queue.rights?.read ?? true) && button('Move them', () => moveMessages(vhost, name, view.refresh, true));
    if (['dead_letter_target', 'quota'].includes(queue.diagnosis?.cause)) return diagnosis(queue, move);
    return [
      diagnosis(queue),
      notice('warn', `${format.plural(queue.messages_dlx, 'dead letter')} cannot leave: ${queue.messages_dlx_reason ?? 'there is nowhere to go'}.`, move),
    ];
  }

  const summary = (queue) => [
    heading(name, { parent: 'Queues', about: [h('span', 'Virtual host ', named(vhost)), queueBadges(queue)], actions: actions(queue) }),
    h('div.stack.optional', { key: 'notices' },
      troubles(queue),
      queue.messages_damaged > 0 && notice('bad', `${format.plural(queue.messages_damaged, 'message')} cannot be read from the disk. The others are delivered.`),
      managedNotice(queue.managed_by)),
    queue.stream ? streamTiles(queue) : queueTiles(queue),
    h('div.columns', (queue.stream ? keptChart : depthChart)(queue.samples), rateChart(queue.samples)),
  ];

  return [
    feed.show(summary, pagePlaceholder(name, 'Queues')),
    feed.when((queue) => queue.effective_settings?.some(({ key }) => key === 'group-by'), () => groupLists(view, url)),
    feed.when((queue) => queue.stream, () => readersList(view, feed, vhost, name)),
    feed.when((queue) => queue.messages_dlx > 0, () => waitingBrowser(view, vhost, name)),
    feed.when(Boolean, ({ stream }) => [
      messageBrowser(view, vhost, name, !!stream),
      consumersList(view, `${url}/consumers`, 'connection'),
      h('div.columns',
        bindingsList(view, 'Bindings', `${url}/bindings`, { vhost, destination: name, destination_type: 'queue' }),
        feed.also((queue) => settingsCard(queue, table, h('a', { href: href.topology({ vhost, search: name }) }, 'Show in topology')))),
    ]),
  ];
}

function diagnosis({ diagnosis: found }, action) {
  if (!found || found.state === 'empty') return null;
  const holder = ({ tag, connection, connectionName, unacked, seconds }) => h('span.line',
    connection ? link(href.connection(connection), connectionName || connection) : code(tag),
    ` holds ${format.plural(unacked, 'message')}, and has settled none for ${format.duration(1000 * seconds)}.`);
  return h('div.notice', { key: 'diagnosis', class: format.toneOf(found), 'aria-label': 'State', role: 'group' }, stateBadge(found), h('p', sentence(found.summary), found.stuck?.map(holder)), action);
}

function queueTiles(queue) {
  function died(label, byReason = {}) {
    const deaths = Object.entries(byReason).filter(([, n]) => n > 0);
    return deaths.length > 0 &&
      [label, format.count(deaths.reduce((sum, [, n]) => sum + n, 0)), deaths.map(([reason, n]) => `${format.count(n)} ${reason.replace('_', ' ')}`).join(' · ')];
  }
  return tiles(
    ['Ready', format.count(queue.messages_ready), format.bytes(queue.message_bytes_ready)],
    ['Unacked', format.count(queue.messages_unacknowledged), `with ${format.plural(queue.consumers, 'consumer')}`],
    ['Delayed', format.count(queue.messages_delayed)],
    ['Oldest', oldest(queue), queue.oldest_message_at && `since ${format.moment(queue.oldest_message_at)}`],
    died('Dead-lettered', queue.dead_lettered),
    died('Discarded', queue.discarded));
}

const arrivalsBox = () => checkbox('arrivals', 'Also delete any that arrive before this takes effect');

const purge = (vhost, name, done) => ask({
  title: 'Purge this queue?',
  action: 'Purge',
  danger: true,
  about: {
    load: () => loadQueue(vhost, name),
    render: (queue) => h('p', 'This deletes ', named(format.plural(purgeable(queue), 'message')), ' from ', target('queue', name, vhost), '. It cannot be undone.',
      queue.messages_unacknowledged > 0 && ` The ${format.count(queue.messages_unacknowledged)} that consumers hold stay.`),
  },
  body: arrivalsBox(),
  async submit({ arrivals }, { shown }) {
    const { purged } = await call('purge', { vhost, queue: name, atMost: arrivals ? undefined : purgeable(shown) });
    return `Purged ${format.plural(purged, 'message')}.`;
  },
  done,
});

function remove(vhost, name) {
  const url = path`queues/${vhost}/${name}`;
  async function load() {
    const [queue, bindings] = await Promise.all([loadQueue(vhost, name), get(`${url}/bindings`, { page: 1, page_size: 500 })]);
    // The binding to the default exchange is only implied.
    return { ...queue, bindings: bindings.total_count - 1, followers: await autoDeleted(vhost, bindings.items) };
  }
  ask({
    title: 'Delete this queue?',
    action: 'Delete',
    danger: true,
    about: {
      load,
      render: (queue) => [
        h('p', 'This deletes ', target('queue', name, vhost), ', with ', named(format.plural(queue.messages, 'message')), ` and ${format.plural(queue.bindings, 'binding')}. It cannot be undone.`),
        queue.consumers > 0 && h('p', `Its ${format.plural(queue.consumers, 'consumer')} will be cancelled.`),
        autoDeletion('exchange', queue.followers),
      ],
    },
    body: arrivalsBox(),
    async submit({ arrivals }, { shown, closed }) {
      await send('DELETE', arrivals ? url : `${url}?at-most=${shown.messages}&if-empty=${shown.messages === 0 && !shown.stream}`);
      leaveFor(href.list('queues'), closed);
      return 'The queue is deleted.';
    },
  });
}
