import { get, path, send, session } from '../lib/api.js';
import { h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, field, input, named, row, select, vhostNames } from '../lib/forms.js';
import { badge, button, card, empty, heading, shortTable } from '../lib/parts.js';

const labels = { 'max-connections': 'Connections', 'max-channels': 'Channels', 'max-queues': 'Queues', 'max-storage-bytes': 'Storage', 'max-vhosts': 'Virtual hosts' };

const holders = [
  { id: 'vhost', title: 'Virtual hosts', noun: 'Virtual host', keys: ['max-storage-bytes', 'max-queues', 'max-connections'], names: vhostNames },
  { id: 'user', title: 'Users', noun: 'User', keys: ['max-connections', 'max-channels'], names: async () => (await get('users')).map((user) => user.name) },
  // Tenants and their limits come from a Broker resource.
  { id: 'tenant', title: 'Tenants', noun: 'Tenant' },
];

const share = ({ used, limit }) => (limit === 0 ? 1 : used / limit);

/** rowsOf gives one row for each limit, the fullest first. */
const rowsOf = (holder, entries) => entries
  .flatMap((entry) => Object.entries(entry.value).map(([key, limit]) => ({ name: entry[holder.id], key, limit, used: entry.used[key] })))
  .sort((a, b) => share(b) - share(a));

export function limitsPage(view) {
  function table(holder, entries) {
    const editable = session.isAdministrator && !!holder.keys;
    const show = (limit) => (limit.key === 'max-storage-bytes' ? format.bytes : format.count);
    return card(holder.title, shortTable([
      { title: holder.noun, cell: (l) => named(l.name) },
      { title: 'Limit', cell: (l) => [labels[l.key], ' ', share(l) >= 1 && badge('reached', 'bad')] },
      { title: 'Use', cell: (l) => h('label.gauge', `${show(l)(l.used)} of ${show(l)(l.limit)}`, h('progress', { value: share(l), max: 1 })) },
      editable && {
        number: true,
        cell: (l) => [button('Change', () => set(holder, l, view.refresh), { kind: 'quiet' }), button('Remove', () => lift(holder, l, view.refresh), { kind: 'quiet danger' })],
      },
    ], rowsOf(holder, entries), empty(null, 'No limits', 'They can use whatever the broker has.')),
    editable && button(`Limit a ${holder.noun.toLowerCase()}`, () => set(holder, null, view.refresh), { icon: 'add' }));
  }
  return [
    heading('Limits', { about: 'At a limit only its holder is refused or held back. What is there already stays.' }),
    view.live(() => Promise.all(holders.map((holder) => get(`${holder.id}-limits`))),
      (all) => holders.map((holder, i) => (holder.keys || all[i].length > 0) && table(holder, all[i]))),
  ];
}

const address = (holder, name, key) => `${holder.id}-limits/${path`${name}/${key}`}`;

const set = async (holder, current, done) => ask({
  title: current ? 'Change this limit' : 'Set a limit',
  action: 'Save',
  body: [
    field(holder.noun, select('name', current ? [current.name] : await holder.names())),
    row(field('What', select('key', (current ? [current.key] : holder.keys).map((key) => [key, labels[key]]))),
      field('At most', input('value', { type: 'number', min: 0, required: true, value: current?.limit }), 'Storage is in bytes. Zero allows nothing.')),
  ],
  submit: ({ name, key, value }) => send('PUT', address(holder, name, key), { value: Number(value) }),
  done,
});

const lift = (holder, { name, key }, done) => ask({
  title: 'Remove this limit?',
  action: 'Remove',
  danger: true,
  body: h('p', named(name), ` gets no limit on ${labels[key].toLowerCase()}.`),
  submit: () => send('DELETE', address(holder, name, key)),
  done,
});
