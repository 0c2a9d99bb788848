import { call, get, path } from '../lib/api.js';
import { depthChart, rateChart } from '../lib/chart.js';
import { h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, askToDelete, named } from '../lib/forms.js';
import { icon } from '../lib/icons.js';
import { button, card, empty, firstRows, heading, href, managedNotice, shortTable, tiles } from '../lib/parts.js';
import { bindingsCard } from './bindings.js';
import { consumerColumns } from './connections.js';
import { messageBrowser, moveMessages, publish } from './messages.js';
import { queueBadges } from './queues.js';
import { settingsCard } from './settings.js';

const purgeable = (queue) => queue.messages - queue.messages_unacknowledged;

export async function queuePage(view, vhost, name) {
  const url = path`queues/${vhost}/${name}`;
  await get(url);
  const browser = messageBrowser(vhost, name, view.refresh);
  const changed = () => {
    view.refresh();
    browser.reload();
    waitingBrowser?.reload();
  };
  let waitingBrowser;
  const showWaiting = () => {
    waitingBrowser?.element.remove();
    waitingBrowser = messageBrowser(vhost, name, view.refresh, true);
    browser.element.before(waitingBrowser.element);
  };

  const troubles = (queue) => h('div.stack.optional',
    queue.messages_dlx > 0 && h('p.notice.warn', icon('warning'),
      h('span', `${format.plural(queue.messages_dlx, 'dead letter')} cannot leave: ${queue.messages_dlx_reason ?? 'there is nowhere to go'}.`),
      button('Look at them', showWaiting), button('Move them', () => moveMessages(queue, changed, true))),
    queue.messages_damaged > 0 && h('p.notice.bad', icon('warning'),
      `${format.plural(queue.messages_damaged, 'message')} cannot be read from the disk. The others are delivered.`));

  const purge = (queue) => ask({
    title: 'Purge this queue?',
    action: 'Purge',
    danger: true,
    body: h('p', 'This deletes every message that no consumer holds in ', named(name), `, ${format.count(purgeable(queue))} just now. It cannot be undone.`),
    submit: async () => `Purged ${format.plural((await call('purge', { vhost, queue: name })).purged, 'message')}.`,
    done: changed,
  });

  const remove = (queue) => askToDelete({
    noun: 'queue',
    name,
    consequences: `with its bindings and ${format.plural(queue.messages, 'message')}. It cannot be undone.`,
    // What was agreed to is an empty queue, so a message that has come since stops it.
    url: queue.messages === 0 ? `${url}?if-empty=true` : url,
    list: '#/queues',
  });

  const summary = ([queue, { samples }]) => [
    heading(name, {
      parent: { href: '#/queues', label: 'Queues' },
      about: [`Virtual host ${vhost}`, queueBadges(queue)],
      actions: [
        button('Publish', () => publish(vhost, '', name, changed), { icon: 'publish' }),
        button('Move', () => moveMessages(queue, changed), { icon: 'move', disabled: queue.messages_ready === 0 }),
        button('Purge', () => purge(queue), { kind: 'danger', disabled: purgeable(queue) === 0 }),
        !queue.managed_by && button('Delete', () => remove(queue), { kind: 'danger' }),
      ],
    }),
    managedNotice(queue.managed_by),
    troubles(queue),
    tiles(
      ['Ready', format.count(queue.messages_ready)],
      ['Unacked', format.count(queue.messages_unacknowledged)],
      ['Delayed', format.count(queue.messages_delayed)],
      ['Consumers', format.count(queue.consumers)],
      ['Ready size', format.bytes(queue.message_bytes_ready)]),
    h('div.columns', depthChart(samples), rateChart(samples)),
  ];

  const details = ([queue, bindings]) => [
    h('div.columns',
      bindingsCard(view, 'Bindings', bindings, { vhost, destination: name, destination_type: 'queue' }),
      settingsCard(queue, h('a', { href: href.topology({ vhost, search: name }) }, 'Show in topology'))),
    card('Consumers', shortTable(consumerColumns('connection'), queue.consumer_details,
      empty(null, 'No consumers', 'Messages wait here until a client consumes them.'))),
  ];

  return [
    view.live(() => Promise.all([get(url), call('history', { vhost, queue: name })]), summary),
    browser.element,
    view.live(() => Promise.all([get(url), get(`${url}/bindings`, firstRows)]), details),
  ];
}
