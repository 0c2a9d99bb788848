import { call, get, session } from '../lib/api.js';
import { exact, h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, checkbox, field, input, mustBeNew, mustBeUnchanged, readNumber, row, select, vhostNames } from '../lib/forms.js';
import { list } from '../lib/list.js';
import { badge, button, code, empty, heading, managedBadge, muted, named } from '../lib/parts.js';
import { settingsEditor, settingText } from './settings.js';

const targets = {
  queues: 'Queues', exchanges: 'Exchanges', all: 'Queues and exchanges', classic_queues: 'Classic queues', quorum_queues: 'Quorum queues', streams: 'Streams',
};

const mayChange = (policy) => !policy.managed_by && (session.isAdministrator || session.isPolicymaker && !policy.operator && !!policy.vhost);
const keyOf = ({ vhost = '', name, operator }) => [vhost, name, !!operator].join('\n');
const saved = ['pattern', 'apply-to', 'priority', 'definition'];

async function loadPolicies() {
  const [ordinary, operator, everywhere] = await Promise.all([get('policies'), get('operator-policies'), get('all-vhost-policies')]);
  return [...everywhere, ...ordinary, ...operator.map((policy) => ({ ...policy, operator: true }))]
    .sort((a, b) => (a.vhost ?? '').localeCompare(b.vhost ?? '') || b.priority - a.priority);
}

const findPolicy = async (wanted) => (await loadPolicies()).find((policy) => keyOf(policy) === keyOf(wanted));

const governed = ({ governs: { queues, exchanges } }) =>
  [queues > 0 && format.plural(queues, 'queue'), exchanges > 0 && format.plural(exchanges, 'exchange')].filter(Boolean).join(' and ');

export function policiesPage(view) {
  let table;
  const feed = view.watch(async () => {
    table ??= await get('settings');
    return loadPolicies();
  });
  const setting = ([key, value]) => h('div.line', muted(`${key} `), exact(settingText(table.find((s) => s.key === key) ?? { key }, value)));
  return [
    heading('Policies', {
      about: 'Settings for the queues and exchanges whose names match. Only the match of highest priority counts, and an operator policy caps it.',
      actions: session.isPolicymaker && button('Add policy', () => edit(null, view.refresh), { icon: 'add', kind: 'primary' }),
    }),
    list(view, {
      noun: 'policies',
      from: feed,
      rows: (all) => all,
      key: keyOf,
      text: (p) => `${p.name} ${p.vhost} ${p.pattern} ${Object.keys(p.definition)}`,
      none: empty('policy', 'No policies yet', 'Add one here, or apply a Policy resource.'),
      columns: [
        { title: 'Name', sort: (p) => p.name, cell: (p) => [named(p.name), ' ', p.operator && badge('operator policy')] },
        { title: 'Virtual host', sort: (p) => p.vhost ?? '', cell: (p) => (p.vhost ? exact(p.vhost) : muted('every one')) },
        { title: 'Pattern', cell: (p) => [code(p.pattern || '.*'), h('div.detail', p['apply-to'].replace('_', ' '))] },
        { title: 'Priority', sort: (p) => p.priority, number: true, cell: (p) => format.count(p.priority) },
        { title: 'Settings', cell: (p) => Object.entries(p.definition).map(setting) },
        { title: 'Governs', cell: (p) => governed(p) || muted('nothing') },
        {
          number: true,
          cell: (p) => managedBadge(p.managed_by) || mayChange(p) &&
            [button('Change', () => edit(p, view.refresh), { kind: 'quiet' }), button('Delete', () => remove(p, view.refresh), { kind: 'quiet danger' })],
        },
      ],
    }),
  ];
}

const discardBox = () => checkbox('discard', 'Go ahead even if this discards messages that wait now');

async function edit(current, done) {
  const [settings, vhosts] = await Promise.all([get('settings'), current ? [[current.vhost ?? '', current.vhost ?? 'Every one']] : vhostNames()]);
  const editor = settingsEditor(settings, current?.definition ?? {});
  const applyTo = select('applyTo', Object.entries(targets), current?.['apply-to'], { onchange: offer });
  const operatorBox = checkbox('operator', 'Operator policy');
  const isOperator = () => !!current?.operator || operatorBox.control.checked;
  function offer() {
    const fits = (setting) => applyTo.value === 'all' || (applyTo.value === 'exchanges' ? setting.exchanges
      : applyTo.value === 'queues' ? setting.queues || setting.types.includes('stream') : setting.types.includes(applyTo.value.replace(/(_queue)?s$/, '')));
    editor.offer((setting) => fits(setting) && (isOperator() ? setting.operator_policy : setting.policy));
  }
  operatorBox.onchange = offer;
  offer();

  ask({
    title: current ? 'Change this policy' : 'Add a policy',
    action: current ? 'Save' : 'Add policy',
    body: [
      row(field('Name', input('name', { required: true, value: current?.name, readonly: !!current })), field('Virtual host', select('vhost', vhosts))),
      field('Pattern', input('pattern', { value: current?.pattern, class: 'mono', placeholder: '^celery' }), 'A regular expression. An empty one matches every name.'),
      row(field('Applies to', applyTo), field('Priority', input('priority', { inputmode: 'numeric', value: current?.priority ?? 0, required: true }))),
      !current && session.isAdministrator && operatorBox,
      editor.element,
      discardBox(),
    ],
    async submit({ name, vhost, pattern, priority, discard }) {
      const policy = {
        vhost, name, pattern, 'apply-to': applyTo.value, operator: isOperator(), definition: editor.read(),
        priority: readNumber('The priority', priority, { kind: 'count', min: -(2 ** 31), max: 2 ** 31 - 1 }),
      };
      const now = await findPolicy(policy);
      if (current) mustBeUnchanged('policy', current, now, saved);
      else if (now) throw new Error('There is already a policy of that name.');
      else await mustBeNew('a policy', name);
      await call('policy.put', { ...policy, 'any-queue-type': current?.['any-queue-type'], keepMessages: !discard });
      return 'The policy is in force.';
    },
    done,
  });
}

const remove = (policy, done) => ask({
  title: 'Delete this policy?',
  action: 'Delete',
  danger: true,
  about: {
    load: async () => await findPolicy(policy) ?? null,
    render: (now) => h('p', `The ${policy.operator ? 'operator ' : ''}policy `, named(policy.name), policy.vhost ? [' in the virtual host ', named(policy.vhost)] : ' of every virtual host',
      !now ? ' has been deleted already.' : governed(now) ? ` governs ${governed(now)}. They lose its settings, and get those of the next policy that matches.` : ' governs nothing.'),
  },
  body: discardBox(),
  async submit({ discard }) {
    mustBeUnchanged('policy', policy, await findPolicy(policy), saved);
    await call('policy.delete', { vhost: policy.vhost ?? '', name: policy.name, operator: policy.operator, keepMessages: !discard });
    return 'The policy is deleted.';
  },
  done,
});
