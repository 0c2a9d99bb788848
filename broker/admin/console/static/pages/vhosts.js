import { path, send } from '../lib/api.js';
import { h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, field, input, named, row, select, vhostNames } from '../lib/forms.js';
import { list } from '../lib/list.js';
import { badge, button, figure, heading, href, link, managedBadge, muted } from '../lib/parts.js';

const settings = (vhost) => [
  field('Description', input('description', { value: vhost?.description })),
  row(field('Tags', input('tags', { value: vhost?.tags.join(', ') })),
    field('Default queue type', select('default_queue_type', [['', 'The broker’s'], 'classic', 'quorum'], vhost?.default_queue_type))),
];

const about = (v) => [
  !!v.description && muted(`${v.description} `),
  h('span.badges', v.tags.map((tag) => badge(tag)), v.default_queue_type !== 'classic' && badge(`${v.default_queue_type} by default`),
    !!v.blocked && badge('publishers blocked', 'bad', v.blocked.join(' and '))),
];

export function vhostsPage(view) {
  const add = () => ask({
    title: 'Add a virtual host',
    action: 'Add virtual host',
    body: [field('Name', input('name', { required: true }), 'It has its own queues, exchanges and permissions. You get full access to it.'), settings()],
    async submit({ name, ...chosen }) {
      // A PUT would replace the settings of a virtual host that has that name.
      if ((await vhostNames()).includes(name)) throw new Error('There is a virtual host of that name already.');
      await send('PUT', path`vhosts/${name}`, chosen);
    },
    done: view.refresh,
  });

  const edit = (vhost) => ask({
    title: 'Edit this virtual host',
    action: 'Save',
    body: settings(vhost),
    submit: (chosen) => send('PUT', path`vhosts/${vhost.name}`, chosen),
    done: view.refresh,
  });

  const remove = ({ name, queues, messages }) => ask({
    title: 'Delete this virtual host?',
    action: 'Delete',
    danger: true,
    body: [
      h('p', 'This deletes ', named(name), ` with ${format.plural(queues, 'queue')} and ${format.plural(messages, 'message')}. It cannot be undone.`),
      field('Type its name to confirm', input('name', { required: true })),
    ],
    async submit(typed) {
      if (typed.name !== name) throw new Error('That is not its name.');
      await send('DELETE', path`vhosts/${name}`);
      return 'The virtual host is deleted.';
    },
    done: view.refresh,
  });

  return [
    heading('Virtual hosts', { actions: button('Add virtual host', add, { icon: 'add', kind: 'primary' }) }),
    list(view, {
      noun: 'virtual hosts',
      picture: 'vhost',
      url: 'vhosts',
      advice: 'Add one here, or apply a VirtualHost resource.',
      columns: [
        { title: 'Name', sort: 'name', cell: (v) => link(href.topology({ vhost: v.name }), v.name) },
        { title: 'About', cell: about },
        { title: 'Queues', number: true, cell: (v) => h('a', { href: `#/queues?${new URLSearchParams({ vhost: v.name })}` }, format.count(v.queues)) },
        { title: 'Ready', number: true, cell: (v) => figure(v.messages_ready) },
        { title: 'Unacked', number: true, cell: (v) => figure(v.messages_unacknowledged) },
        { title: 'Memory', sort: 'usage.memory', number: true, cell: (v) => figure(v.usage.memory, format.bytes) },
        { title: 'Disk', sort: 'usage.disk', number: true, cell: (v) => figure(v.usage.disk, format.bytes) },
        {
          number: true,
          cell: (v) => managedBadge(v.managed_by) ||
            [button('Edit', () => edit(v), { kind: 'quiet' }), v.name !== '/' && button('Delete', () => remove(v), { kind: 'quiet danger' })],
        },
      ],
    }),
  ];
}
