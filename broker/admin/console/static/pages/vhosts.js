import { find, get, path, send, session } from '../lib/api.js';
import { h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, field, input, mustBeNew, mustBeUnchanged, row, select } from '../lib/forms.js';
import { list } from '../lib/list.js';
import { badge, button, empty, figure, heading, href, link, managedBadge, named } from '../lib/parts.js';

const settings = (vhost) => [
  field('Description', input('description', { value: vhost?.description })),
  row(field('Tags', input('tags', { value: vhost?.tags.join(', ') })),
    field('Default queue type', select('default_queue_type', [['', 'The broker’s'], ...new Set(['classic', 'quorum', vhost?.default_queue_type ?? 'classic'])], vhost?.default_queue_type))),
];

const badges = (v) => h('span.badges', v.tags.map((tag) => badge(tag)), !!v.tenant && badge(`tenant ${v.tenant}`), v.tracing && badge('firehose on', 'warn'),
  v.default_queue_type !== 'classic' && badge(`${v.default_queue_type} by default`), !!v.blocked && badge(`publishers blocked: ${v.blocked.join(' and ')}`, 'bad'));

export function vhostsPage(view) {
  const add = () => ask({
    title: 'Add a virtual host',
    action: 'Add virtual host',
    body: [field('Name', input('name', { required: true }), 'It has its own queues, exchanges and permissions. You get full access to it.'), settings()],
    async submit({ name, ...chosen }) {
      await mustBeNew('a virtual host', name, path`vhosts/${name}`);
      await send('PUT', path`vhosts/${name}`, chosen);
    },
    done: view.refresh,
  });

  const edit = (vhost) => ask({
    title: 'Edit this virtual host',
    action: 'Save',
    body: [h('p', named(vhost.name)), settings(vhost)],
    async submit(chosen) {
      mustBeUnchanged('virtual host', vhost, await find(path`vhosts/${vhost.name}`), ['metadata']);
      await send('PUT', path`vhosts/${vhost.name}`, chosen);
    },
    done: view.refresh,
  });

  const remove = ({ name }) => ask({
    title: 'Delete this virtual host?',
    action: 'Delete',
    danger: true,
    about: {
      load: () => Promise.all([get(path`vhosts/${name}`), get(path`vhosts/${name}/connections`, { page: 1, page_size: 1 })]),
      render: ([{ queues, messages }, connections]) => h('p', 'This deletes ', named(name), ` with ${format.plural(queues, 'queue')} and `, named(format.plural(messages, 'message')),
        `, and closes ${format.plural(connections.total_count, 'connection')}. It cannot be undone.`),
    },
    body: field('Type its name to confirm', input('name', { required: true })),
    async submit(typed) {
      if (typed.name !== name) throw new Error('That is not its name.');
      await send('DELETE', path`vhosts/${name}`);
      return 'The virtual host is deleted.';
    },
    done: view.refresh,
  });

  return [
    heading('Virtual hosts', { actions: session.isAdministrator && button('Add virtual host', add, { icon: 'add', kind: 'primary' }) }),
    list(view, {
      noun: 'virtual hosts',
      url: 'vhosts',
      key: (v) => v.name,
      sort: 'name',
      none: empty('vhost', 'No virtual hosts', 'Ask an administrator for access to one.'),
      columns: [
        { title: 'Name', sort: 'name', cell: (v) => [link(href.topology({ vhost: v.name }), v.name), ' ', badges(v), !!v.description && h('div.detail', v.description)] },
        { title: 'Queues', sort: 'queues', number: true, cell: (v) => h('a', { href: `#/queues?${new URLSearchParams({ vhost: v.name })}` }, format.count(v.queues)) },
        { title: 'Ready', sort: 'messages_ready', number: true, cell: (v) => figure(v.messages_ready) },
        { title: 'Unacked', sort: 'messages_unacknowledged', number: true, cell: (v) => figure(v.messages_unacknowledged) },
        { title: 'Memory', sort: 'usage.memory', number: true, cell: (v) => figure(v.usage.memory, format.bytes) },
        { title: 'Disk', sort: 'usage.disk', number: true, cell: (v) => figure(v.usage.disk, format.bytes) },
        {
          number: true,
          cell: (v) => managedBadge(v.managed_by) || session.isAdministrator &&
            [button('Edit', () => edit(v), { kind: 'quiet' }), v.name !== '/' && button('Delete', () => remove(v), { kind: 'quiet danger' })],
        },
      ],
    }),
  ];
}
