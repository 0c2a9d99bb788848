import { get, path, send } from '../lib/api.js';
import { exact, h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, field, input, leaveFor, mustBeNew, row, select } from '../lib/forms.js';
import { list } from '../lib/list.js';
import { badge, button, empty, heading, href, link, managedBadge, managedNotice, muted, named } from '../lib/parts.js';
import { pagePlaceholder } from '../lib/view.js';
import { access, permissionsList, topics } from './permissions.js';

const roles = [
  ['', 'Application: AMQP only'],
  ['management', 'Management: its own virtual hosts'],
  ['policymaker', 'Policymaker: their policies too'],
  ['monitoring', 'Monitoring: sees everything'],
  ['administrator', 'Administrator: manages accounts'],
];
const isRole = (tag) => roles.some(([role]) => role === tag);
const roleOf = (user) => roles.findLast(([role]) => user.tags.includes(role))?.[0] ?? '';

const badges = (user) => h('span.badges', user.tags.map((tag) => badge(tag)), user.tags.length === 0 && muted('AMQP only'), managedBadge(user.managed_by));
const password = (required) => input('password', { type: 'password', required, autocomplete: 'new-password' });

function vhostsOf({ vhosts, default: isDefault }) {
  if (isDefault) return 'every one';
  if (vhosts.length === 0) return badge('no access', 'warn');
  return [vhosts.slice(0, 5).map((name, i) => [i > 0 && ', ', exact(name)]), vhosts.length > 5 && muted(` and ${format.count(vhosts.length - 5)} more`)];
}

export const usersPage = (view) => [
  heading('Users', { actions: button('Add user', addUser, { icon: 'add', kind: 'primary' }) }),
  list(view, {
    noun: 'users',
    url: 'users',
    query: { 'with-default': true },
    key: (user) => user.name,
    sort: 'name',
    none: empty('user', 'No users yet', 'Add one here, or apply a User resource.'),
    columns: [
      {
        title: 'Name',
        sort: 'name',
        cell: (user) => (user.default ? [named(user.name), h('div.detail', 'The default user. Its Secret or file sets its password.')] : link(href.user(user.name), user.name)),
      },
      { title: 'Tags', cell: badges },
      { title: 'Virtual hosts', cell: vhostsOf },
    ],
  }),
];

const addUser = () => ask({
  title: 'Add a user',
  action: 'Add user',
  body: [row(field('Name', input('name', { required: true })), field('Password', password(true))), field('Role', select('role', roles))],
  async submit({ name, password: secret, role }, { closed }) {
    await mustBeNew('a user', name);
    await send('PUT', path`users/${name}`, { password: secret, tags: role }, { 'If-None-Match': '*' });
    leaveFor(href.user(name), closed);
  },
});

export function userPage(view, name) {
  const url = path`users/${name}`;
  const feed = view.watch(() => get(url));

  const edit = (user) => ask({
    title: 'Edit this user',
    action: 'Save',
    body: [h('p', named(name)), field('New password', password(false), 'Leave this empty to keep the password.'), field('Role', select('role', roles, roleOf(user)))],
    submit({ password: secret, role }) {
      // A user may have several roles, and keeps them all unless another is chosen.
      const tags = role === roleOf(user) ? user.tags : [role, ...user.tags.filter((tag) => !isRole(tag))].filter(Boolean);
      return send('PUT', url, { password: secret || undefined, tags }, { 'If-Match': `"${user.revision}"` });
    },
    done: view.refresh,
  });

  const remove = () => ask({
    title: 'Delete this user?',
    action: 'Delete',
    danger: true,
    about: {
      load: () => get(path`connections/username/${name}`, { page: 1, page_size: 1 }),
      render: ({ total_count: open }) => h('p', 'This deletes the user ', named(name), ` with its permissions, and closes its ${format.plural(open, 'connection')}.`),
    },
    async submit(_, { closed }) {
      await send('DELETE', url);
      leaveFor(href.list('users'), closed);
      return 'The user is deleted.';
    },
  });

  return [
    feed.show((user) => [
      heading(name, { parent: 'Users', about: badges(user), actions: !user.managed_by && [button('Edit', () => edit(user)), button('Delete', remove, { kind: 'danger' })] }),
      managedNotice(user.managed_by),
    ], pagePlaceholder(name, 'Users')),
    feed.when(Boolean, (user) => [permissionsList(view, user, access), permissionsList(view, user, topics)]),
  ];
}
