import { path, send } from '../lib/api.js';
import { h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, field, input, pairsField, row, select, vhostNames } from '../lib/forms.js';
import { list } from '../lib/list.js';
import { badge, button, figure, heading, href, managedBadge, queueLink, rateOf } from '../lib/parts.js';
import { settingsOf } from './settings.js';

const features = {
  'x-dead-letter-exchange': 'dead letters',
  'x-message-ttl': 'TTL',
  'x-max-length': 'limit',
  'x-max-length-bytes': 'size limit',
  'x-max-priority': 'priority',
  'x-delayed-retry-min': 'retry',
  'x-single-active-consumer': 'single consumer',
};

export function queueBadges(queue) {
  const settings = settingsOf(queue);
  return h('span.badges',
    badge(queue.type), !queue.durable && badge('transient', 'warn'), queue.exclusive && badge('exclusive'), queue.auto_delete && badge('auto-delete'),
    Object.entries(features).map(([name, label]) => name in settings && badge(label, null, `${name}=${format.value(settings[name])}`)),
    queue.messages_dlx > 0 && badge('dead letters wait', 'warn', queue.messages_dlx_reason), queue.messages_damaged > 0 && badge('damaged', 'bad'),
    managedBadge(queue.managed_by));
}

export const queuesPage = (view) => [
  heading('Queues', { actions: button('Add queue', () => addQueue(view.query.get('vhost')), { icon: 'add', kind: 'primary' }) }),
  list(view, {
    noun: 'queues',
    picture: 'queue',
    url: 'queues',
    inVHost: (vhost) => path`queues/${vhost}`,
    advice: 'Add one here, apply a Queue resource, or let a client declare it.',
    columns: [
      { title: 'Name', sort: 'name', cell: (q) => queueLink(q.vhost, q.name) },
      { title: 'Virtual host', sort: 'vhost', cell: (q) => q.vhost },
      { title: 'Features', cell: queueBadges },
      { title: 'Ready', sort: 'messages_ready', number: true, cell: (q) => figure(q.messages_ready) },
      { title: 'Unacked', sort: 'messages_unacknowledged', number: true, cell: (q) => figure(q.messages_unacknowledged) },
      { title: 'Consumers', sort: 'consumers', number: true, cell: (q) => figure(q.consumers) },
      { title: 'In', sort: 'message_stats.publish_details.rate', number: true, cell: (q) => figure(rateOf(q, 'publish'), format.rate) },
      { title: 'Out', sort: 'message_stats.deliver_get_details.rate', number: true, cell: (q) => figure(rateOf(q, 'deliver_get'), format.rate) },
    ],
  }),
];

async function addQueue(chosen) {
  const kinds = [['quorum', 'Quorum: keeps every message'], ['classic', 'Classic: keeps persistent ones'], ['transient', 'Transient: gone on restart']];
  ask({
    title: 'Add a queue',
    action: 'Add queue',
    body: [
      field('Name', input('name', { required: true })),
      row(field('Virtual host', select('vhost', await vhostNames(), chosen, { required: true })), field('Type', select('kind', kinds))),
      pairsField('Arguments', 'arguments', 'x-dead-letter-exchange=dlx, x-message-ttl=60000'),
    ],
    async submit({ vhost, name, kind, arguments: text }) {
      const type = { 'x-queue-type': kind === 'quorum' ? kind : 'classic' };
      await send('PUT', path`queues/${vhost}/${name}`, { durable: kind !== 'transient', arguments: { ...type, ...format.parsePairs(text) } });
      location.hash = href.queue(vhost, name);
    },
  });
}
