// A user's permissions and topic permissions, which are shown and edited alike.

import { get, path, send } from '../lib/api.js';
import { exact, h } from '../lib/dom.js';
import { ask, field, input, mustBeUnchanged, row, select, suggesting, vhostNames } from '../lib/forms.js';
import { list } from '../lib/list.js';
import { button, code, empty, muted, named } from '../lib/parts.js';

export const access = {
  title: 'Access',
  path: 'permissions',
  rights: { configure: 'Configure', write: 'Write', read: 'Read' },
  hint: 'Each is a regular expression over the names of queues and exchanges. An empty one allows nothing.',
  whenEmpty: 'nothing',
  add: 'Grant access',
  remove: 'Revoke',
  none: ['lock', 'No access yet', 'This user cannot connect until it has access to a virtual host.'],
  consequence: (p) => [' loses its access to the virtual host ', named(p.vhost), ', on open connections too.'],
};

export const topics = {
  title: 'Topic permissions',
  path: 'topic-permissions',
  byExchange: true,
  rights: { write: 'Publish', read: 'Bind' },
  hint: 'Each is a regular expression over routing keys, and may hold {username} and {vhost}.',
  whenEmpty: 'only the empty key',
  add: 'Restrict keys',
  remove: 'Lift',
  none: [null, 'Any routing key', 'No topic exchange restricts the keys that this user publishes or binds with.'],
  consequence: (p) => [' may then use any routing key on ', named(p.exchange), ' in the virtual host ', named(p.vhost), ', as far as its access allows.'],
};

const keyOf = ({ vhost, exchange = '' }) => `${vhost}\n${exchange}`;

export function permissionsList(view, user, kind) {
  const load = () => get(`${path`users/${user.name}`}/${kind.path}`);
  const current = async (permission) => (await load()).find((p) => keyOf(p) === keyOf(permission));
  const urlOf = (vhost) => `${kind.path}/${path`${vhost}/${user.name}`}`;
  const rights = Object.keys(kind.rights);
  const editable = !user.managed_by;

  async function edit(chosen) {
    const [held, vhosts] = await Promise.all([load(), chosen ? [chosen.vhost] : vhostNames()]);
    const patterns = Object.fromEntries(rights.map((right) => [right, input(right, { class: 'mono' })]));
    const vhost = select('vhost', vhosts, null, { onchange: fill });
    const [exchange, suggestions] = suggesting('exchange', () => path`exchanges/${vhost.value}`, { required: true, value: chosen?.exchange ?? 'amq.topic', readonly: !!chosen, oninput: fill });
    const note = h('p.warning', 'These are its present patterns there. Saving replaces them.');
    let before;

    // What the user has already is shown, so that nobody widens it unawares.
    function fill() {
      const was = before;
      before = held.find((p) => keyOf(p) === keyOf({ vhost: vhost.value, exchange: kind.byExchange ? exchange.value : '' }));
      note.hidden = !before || !!chosen;
      if (before || was) rights.forEach((right) => { patterns[right].value = before?.[right] ?? '.*'; });
    }
    rights.forEach((right) => { patterns[right].value = '.*'; });
    fill();

    ask({
      title: chosen ? 'Change this permission' : kind.add,
      action: 'Save',
      body: [
        h('p', 'For the user ', named(user.name)),
        row(field('Virtual host', vhost), kind.byExchange && field('Topic exchange', [exchange, suggestions])),
        note,
        row(rights.map((right) => field(kind.rights[right], patterns[right]))),
        h('small', kind.hint),
      ],
      async submit(permission) {
        const now = await current(permission);
        if (before || now) mustBeUnchanged('permission', before ?? {}, now, rights);
        await send('PUT', urlOf(permission.vhost), permission);
      },
      done: view.refresh,
    });
  }

  const remove = (p) => ask({
    title: `${kind.remove} this permission?`,
    action: kind.remove,
    danger: true,
    body: h('p', named(user.name), kind.consequence(p)),
    submit: () => send('DELETE', urlOf(p.vhost) + (kind.byExchange ? path`/${p.exchange}` : '')),
    done: view.refresh,
  });

  return list(view, {
    title: kind.title,
    noun: 'permissions',
    from: view.watch(load),
    rows: (all) => all,
    key: keyOf,
    text: keyOf,
    none: empty(...kind.none),
    actions: editable && button(kind.add, () => edit(), { icon: 'add' }),
    columns: [
      { title: 'Virtual host', sort: (p) => p.vhost, cell: (p) => exact(p.vhost) },
      kind.byExchange && { title: 'Exchange', cell: (p) => exact(p.exchange) },
      ...rights.map((right) => ({ title: kind.rights[right], cell: (p) => (p[right] ? code(p[right]) : muted(kind.whenEmpty)) })),
      editable && { number: true, cell: (p) => [button('Change', () => edit(p), { kind: 'quiet' }), button(kind.remove, () => remove(p), { kind: 'quiet danger' })] },
    ],
  });
}
