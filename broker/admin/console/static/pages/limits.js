import { get, path, send, session } from '../lib/api.js';
import { h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, field, input, mustBeUnchanged, readNumber, row, select, suggesting } from '../lib/forms.js';
import { list } from '../lib/list.js';
import { badge, button, empty, gauge, heading, muted, named } from '../lib/parts.js';

const labels = { 'max-connections': 'Connections', 'max-channels': 'Channels', 'max-queues': 'Queues', 'max-storage-bytes': 'Storage', 'max-vhosts': 'Virtual hosts' };

const holders = [
  { id: 'vhost', noun: 'virtual host', keys: ['max-storage-bytes', 'max-queues', 'max-connections'] },
  { id: 'user', noun: 'user', keys: ['max-connections', 'max-channels'] },
  // Tenants and their limits come from a Broker resource.
  { id: 'tenant', noun: 'tenant' },
];

const kindOf = (key) => (key === 'max-storage-bytes' ? 'bytes' : 'count');
const share = ({ used, limit }) => (limit === 0 ? 1 : used / Number(limit));
const urlOf = ({ holder, name, key }) => `${holder.id}-limits/${path`${name}/${key}`}`;

/** loadLimits gives one row for each limit. */
const loadLimits = async () => (await Promise.all(holders.map(async (holder) => (await get(`${holder.id}-limits`))
  .flatMap((entry) => Object.entries(entry.value).map(([key, limit]) => ({ holder, name: entry[holder.id], key, limit, used: entry.used[key] })))))).flat();

const findLimit = async (wanted) => (await loadLimits()).find((limit) => urlOf(limit) === urlOf(wanted));

export const limitsPage = (view) => [
  heading('Limits', {
    about: 'At a limit only its holder is refused or held back. What is there already stays.',
    actions: session.isAdministrator && holders.filter(({ keys }) => keys).map((holder) => button(`Limit a ${holder.noun}`, () => set({ holder }, view.refresh), { icon: 'add' })),
  }),
  list(view, {
    noun: 'limits',
    from: view.watch(loadLimits),
    rows: (all) => all,
    key: urlOf,
    text: (l) => `${l.name} ${l.holder.noun} ${labels[l.key]}`,
    sort: 'use',
    reverse: true,
    none: empty('limit', 'No limits', 'Each virtual host and user can use whatever the broker has.'),
    columns: [
      { title: 'Holder', sort: (l) => l.name, cell: (l) => [named(l.name), muted(` ${l.holder.noun}`)] },
      { title: 'Limit', sort: (l) => l.key, cell: (l) => [labels[l.key], ' ', share(l) >= 1 && badge('reached', 'bad')] },
      { title: 'Use', sort: share, largestFirst: true, cell: (l) => gauge(null, l.used, l.limit, kindOf(l.key) === 'bytes' ? format.bytes : format.count) },
      session.isAdministrator && {
        number: true,
        cell: (l) => l.holder.keys && [button('Change', () => set(l, view.refresh), { kind: 'quiet' }), button('Remove', () => lift(l, view.refresh), { kind: 'quiet danger' })],
      },
    ],
  }),
];

function set(current, done) {
  const { holder } = current;
  const isNew = !current.key;
  const label = holder.noun[0].toUpperCase() + holder.noun.slice(1);
  ask({
    title: isNew ? 'Set a limit' : 'Change this limit',
    action: 'Save',
    body: [
      field(label, isNew ? suggesting('name', () => `${holder.id}s`, { required: true }) : input('name', { value: current.name, readonly: true })),
      row(field('What', select('key', (isNew ? holder.keys : [current.key]).map((key) => [key, labels[key]]))),
        field('At most', input('value', { required: true, value: !isNew && format.quantities[kindOf(current.key)].show(current.limit) }), 'Such as 500, or 10 GiB. Zero allows nothing.')),
    ],
    async submit({ name, key, value }) {
      const limit = readNumber('The limit', value, { kind: kindOf(key) });
      const now = await findLimit({ holder, name, key });
      if (isNew && now) throw new Error('It has that limit already. Change it in the list.');
      if (!isNew) mustBeUnchanged('limit', current, now, ['limit']);
      await send('PUT', urlOf({ holder, name, key }), { value: limit });
    },
    done,
  });
}

const lift = (limit, done) => ask({
  title: 'Remove this limit?',
  action: 'Remove',
  danger: true,
  body: h('p', `The ${limit.holder.noun} `, named(limit.name), ` gets no limit on ${labels[limit.key].toLowerCase()}, in place of ${format.quantities[kindOf(limit.key)].show(limit.limit)}.`),
  async submit() {
    mustBeUnchanged('limit', limit, await findLimit(limit), ['limit']);
    await send('DELETE', urlOf(limit));
  },
  done,
});
