import { get, path, send } from '../lib/api.js';
import { exact, h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, field, input, leaveFor, mustBeNew, row, select, vhostNames } from '../lib/forms.js';
import { list } from '../lib/list.js';
import { age, badge, button, empty, figure, heading, href, managedBadge, muted, queueLink, rateOf } from '../lib/parts.js';
import { argumentsEditor, settingsOf } from './settings.js';

/** stateBadge puts the broker's diagnosis of a queue in a few words. The console makes no judgement of its own. */
export function stateBadge(diagnosis) {
  if (!diagnosis) return null;
  const { state, growth, emptyIn, summary } = diagnosis;
  if (state === 'empty') return muted('empty');
  const words = state === 'growing' ? `growing ${format.rate(growth)}`
    : state === 'draining' && emptyIn ? `empty in ${format.duration(1000 * Math.ceil(emptyIn))}`
      : format.state(diagnosis);
  return badge(words, format.toneOf(diagnosis), summary);
}

const features = {
  'x-dead-letter-exchange': 'dead letters',
  'x-message-ttl': 'TTL',
  'x-max-length': 'limit',
  'x-max-length-bytes': 'size limit',
  'x-max-priority': 'priority',
  'x-delayed-retry-min': 'retry',
  'x-single-active-consumer': 'single consumer',
  'x-group-by': 'groups',
};

export function queueBadges(queue) {
  const settings = settingsOf(queue);
  return h('span.badges',
    badge(queue.type), !queue.durable && badge('transient', 'warn'), queue.exclusive && badge('exclusive'), queue.auto_delete && badge('auto-delete'),
    Object.entries(features).map(([name, label]) => name in settings && badge(label, null, `${name}=${settings[name]}`)),
    queue.messages_dlx > 0 && badge('dead letters wait', 'warn', queue.messages_dlx_reason), queue.messages_damaged > 0 && badge('damaged', 'bad'),
    managedBadge(queue.managed_by));
}

export const queuesPage = (view) => [
  heading('Queues', { actions: button('Add queue', () => addQueue(view.setting('vhost')), { icon: 'add', kind: 'primary' }) }),
  list(view, {
    noun: 'queues',
    url: (vhost) => (vhost ? path`queues/${vhost}` : 'queues'),
    key: (q) => `${q.vhost}\n${q.name}`,
    sort: 'name',
    none: empty('queue', 'No queues yet', 'Add one here, apply a Queue resource, or let a client declare it.'),
    columns: [
      { title: 'Name', sort: 'name', cell: (q) => [queueLink(q.vhost, q.name), h('div.detail', queueBadges(q))] },
      { title: 'Virtual host', sort: 'vhost', cell: (q) => exact(q.vhost) },
      { title: 'State', sort: 'diagnosis.severity', largestFirst: true, cell: (q) => stateBadge(q.diagnosis) },
      { title: 'Ready', sort: 'messages_ready', number: true, cell: (q) => (q.stream ? muted(`${format.count(q.messages_ready)} kept`) : figure(q.messages_ready)) },
      { title: 'Unacked', sort: 'messages_unacknowledged', number: true, cell: (q) => (q.stream ? muted('–') : figure(q.messages_unacknowledged)) },
      { title: 'Oldest', sort: 'oldest_message_age', number: true, cell: oldest },
      { title: 'Consumers', sort: 'consumers', number: true, cell: (q) => figure(q.consumers) },
      { title: 'In', sort: 'message_stats.publish_details.rate', number: true, cell: (q) => figure(rateOf(q, 'publish'), format.rate) },
      { title: 'Out', sort: 'message_stats.deliver_get_details.rate', number: true, cell: (q) => figure(rateOf(q, 'deliver_get'), format.rate) },
    ],
  }),
];

export const oldest = (queue) => (queue.oldest_message_at ? age(queue.oldest_message_at) : muted('–'));

const kinds = {
  quorum: 'Quorum: keeps all',
  classic: 'Classic: keeps persistent',
  transient: 'Transient: not durable',
  stream: 'Stream: can be replayed',
};

async function addQueue(chosen) {
  const [settings, vhosts] = await Promise.all([get('settings'), vhostNames()]);
  const typeOf = (kind) => (kind === 'transient' ? 'classic' : kind);
  const types = settings.find((setting) => setting.key === 'queue-type').choices;
  const editor = argumentsEditor(settings, 'quorum', ['message-ttl', 'max-length', 'dead-letter-exchange', 'max-age']);
  ask({
    title: 'Add a queue',
    action: 'Add queue',
    body: [
      field('Name', input('name', { required: true })),
      row(field('Virtual host', select('vhost', vhosts, chosen, { required: true })),
        field('Type', select('kind', Object.entries(kinds).filter(([kind]) => types.includes(typeOf(kind))), null, { onchange: ({ target }) => editor.setType(typeOf(target.value)) }))),
      editor.element,
    ],
    async submit({ vhost, name, kind }, { closed }) {
      const url = path`queues/${vhost}/${name}`;
      await mustBeNew('a queue', name, url);
      await send('PUT', url, { durable: kind !== 'transient', arguments: editor.read({ 'x-queue-type': typeOf(kind) }) });
      leaveFor(href.queue(vhost, name), closed);
    },
  });
}
