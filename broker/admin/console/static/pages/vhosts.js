import { path, send } from '../lib/api.js';
import { h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, field, input, named } from '../lib/forms.js';
import { list } from '../lib/list.js';
import { button, figure, heading, href, link, managedBadge } from '../lib/parts.js';

export function vhostsPage(view) {
  const add = () => ask({
    title: 'Add a virtual host',
    action: 'Add virtual host',
    body: field('Name', input('name', { required: true }), 'It has its own queues, exchanges and permissions. You get full access to it.'),
    submit: ({ name }) => send('PUT', path`vhosts/${name}`),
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
        { title: 'Queues', number: true, cell: (v) => h('a', { href: `#/queues?${new URLSearchParams({ vhost: v.name })}` }, format.count(v.queues)) },
        { title: 'Ready', number: true, cell: (v) => figure(v.messages_ready) },
        { title: 'Unacked', number: true, cell: (v) => figure(v.messages_unacknowledged) },
        { number: true, cell: (v) => managedBadge(v.managed_by) || v.name !== '/' && button('Delete', () => remove(v), { kind: 'quiet danger' }) },
      ],
    }),
  ];
}
