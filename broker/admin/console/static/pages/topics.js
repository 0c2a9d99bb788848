// A user's topic permissions.

import { path, send } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { ask, field, input, named, row, select, vhostNames } from '../lib/forms.js';
import { button, card, empty, muted, shortTable } from '../lib/parts.js';

export function topicsCard(user, permissions, done) {
  const editable = !user.managed_by;

  const restrict = async (current) => ask({
    title: 'Restrict routing keys',
    action: 'Save',
    body: [
      row(field('Virtual host', select('vhost', current ? [current.vhost] : await vhostNames())),
        field('Topic exchange', input('exchange', { required: true, value: current?.exchange ?? 'amq.topic', readonly: !!current }))),
      row(field('Publish', input('write', { value: current?.write ?? '.*', class: 'mono' })), field('Bind', input('read', { value: current?.read ?? '.*', class: 'mono' }))),
      h('small', 'Each is a regular expression over routing keys, and may hold {username} and {vhost}.'),
    ],
    submit: ({ vhost, ...permission }) => send('PUT', path`topic-permissions/${vhost}/${user.name}`, permission),
    done,
  });

  const lift = ({ vhost, exchange }) => ask({
    title: 'Lift this restriction?',
    action: 'Lift',
    danger: true,
    body: h('p', named(user.name), ' may then use any routing key on ', named(exchange), ', as far as its access allows.'),
    submit: () => send('DELETE', path`topic-permissions/${vhost}/${user.name}/${exchange}`),
    done,
  });

  const pattern = (right) => (permission) => (permission[right] ? h('code', permission[right]) : muted('only the empty key'));

  return card('Topic permissions', shortTable([
    { title: 'Virtual host', cell: (p) => p.vhost },
    { title: 'Exchange', cell: (p) => p.exchange },
    { title: 'Publish', cell: pattern('write') },
    { title: 'Bind', cell: pattern('read') },
    editable && { number: true, cell: (p) => [button('Edit keys', () => restrict(p), { kind: 'quiet' }), button('Lift', () => lift(p), { kind: 'quiet danger' })] },
  ], permissions, empty(null, 'Any routing key', 'No topic exchange restricts the keys that this user publishes or binds with.')),
  editable && button('Restrict keys', () => restrict(), { icon: 'add' }));
}
