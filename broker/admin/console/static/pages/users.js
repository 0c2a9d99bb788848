import { get, path, send } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { ask, askToDelete, field, input, named, row, select, vhostNames } from '../lib/forms.js';
import { list } from '../lib/list.js';
import { badge, button, card, empty, heading, href, link, managedBadge, managedNotice, muted, shortTable } from '../lib/parts.js';
import { topicsCard } from './topics.js';

const roles = [
  ['', 'Application: AMQP only'],
  ['management', 'Management: its own virtual hosts'],
  ['policymaker', 'Policymaker: their policies too'],
  ['monitoring', 'Monitoring: sees everything'],
  ['administrator', 'Administrator: manages accounts'],
];
const isRole = (tag) => roles.some(([role]) => role === tag);
const roleOf = (user) => roles.findLast(([role]) => user.tags.includes(role))?.[0];

const badges = (user) => h('span.badges', user.tags.map((tag) => badge(tag)), user.tags.length === 0 && muted('AMQP only'), managedBadge(user.managed_by));
const password = (required) => input('password', { type: 'password', required, autocomplete: 'new-password' });

export const usersPage = (view) => [
  heading('Users', { actions: button('Add user', addUser, { icon: 'add', kind: 'primary' }) }),
  list(view, {
    noun: 'users',
    picture: 'user',
    url: 'users',
    advice: 'Add one here, or apply a User resource.',
    columns: [
      { title: 'Name', sort: 'name', cell: (user) => link(href.user(user.name), user.name) },
      { title: 'Tags', cell: badges },
      { title: 'Virtual hosts', cell: (user) => user.vhosts.join(', ') || badge('no access', 'warn') },
    ],
  }),
];

function addUser() {
  ask({
    title: 'Add a user',
    action: 'Add user',
    body: [row(field('Name', input('name', { required: true })), field('Password', password(true))), field('Role', select('role', roles))],
    async submit({ name, password: secret, role }) {
      // A PUT would replace the password of a user who has that name.
      const taken = await get(path`users/${name}`).then(() => true, (error) => (error.status === 404 ? false : Promise.reject(error)));
      if (taken) throw new Error('There is a user of that name already.');
      await send('PUT', path`users/${name}`, { password: secret, tags: role });
      location.hash = href.user(name);
    },
  });
}

export function userPage(view, name) {
  const url = path`users/${name}`;

  const edit = (user) => ask({
    title: 'Edit this user',
    action: 'Save',
    body: [field('New password', password(false), 'Leave this empty to keep the password.'), field('Role', select('role', roles, roleOf(user)))],
    submit({ password: secret, role }) {
      // A user may have several roles, and keeps them all unless another is chosen.
      const tags = role === (roleOf(user) ?? '') ? user.tags : [role, ...user.tags.filter((tag) => !isRole(tag))].filter(Boolean);
      return send('PUT', url, { password: secret || undefined, tags });
    },
    done: view.refresh,
  });

  const remove = () => askToDelete({ noun: 'user', name, consequences: 'and closes its connections.', url, list: '#/users' });

  const grant = async (current) => ask({
    title: current ? 'Edit access' : 'Grant access',
    action: current ? 'Save' : 'Grant',
    body: [
      field('Virtual host', select('vhost', current ? [current.vhost] : await vhostNames())),
      row(Object.entries({ configure: 'Configure', write: 'Write', read: 'Read' })
        .map(([right, label]) => field(label, input(right, { value: current?.[right] ?? '.*', class: 'mono' })))),
      h('small', 'Each is a regular expression over the names of queues and exchanges. An empty one allows nothing.'),
    ],
    submit: ({ vhost, ...patterns }) => send('PUT', path`permissions/${vhost}/${name}`, patterns),
    done: view.refresh,
  });

  const revoke = ({ vhost }) => ask({
    title: 'Revoke access?',
    action: 'Revoke',
    danger: true,
    body: h('p', named(name), ' loses its access to ', named(vhost), ', on open connections too.'),
    submit: () => send('DELETE', path`permissions/${vhost}/${name}`),
    done: view.refresh,
  });

  const pattern = (right) => (permission) => (permission[right] ? h('code', permission[right]) : muted('nothing'));

  return view.live(() => Promise.all([get(url), get(`${url}/permissions`), get(`${url}/topic-permissions`)]), ([user, permissions, topics]) => {
    const editable = !user.managed_by;
    return [
      heading(name, {
        parent: { href: '#/users', label: 'Users' },
        about: badges(user),
        actions: editable && [button('Edit', () => edit(user)), button('Delete', remove, { kind: 'danger' })],
      }),
      managedNotice(user.managed_by),
      card('Access', shortTable([
        { title: 'Virtual host', cell: (p) => p.vhost },
        { title: 'Configure', cell: pattern('configure') },
        { title: 'Write', cell: pattern('write') },
        { title: 'Read', cell: pattern('read') },
        editable && { number: true, cell: (p) => [button('Change', () => grant(p), { kind: 'quiet' }), button('Revoke', () => revoke(p), { kind: 'quiet danger' })] },
      ], permissions, empty('lock', 'No access yet', 'This user cannot connect until it has access to a virtual host.')),
      editable && button('Grant access', () => grant(), { icon: 'add' })),
      topicsCard(user, topics, view.refresh),
    ];
  });
}
