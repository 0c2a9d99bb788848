import { call, get, session } from '../lib/api.js';
import { h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, checkbox, field, input, named, options, row, select, vhostNames } from '../lib/forms.js';
import { badge, button, card, empty, heading, managedBadge, muted, shortTable } from '../lib/parts.js';

const targets = [['queues', 'Queues'], ['exchanges', 'Exchanges'], ['all', 'Queues and exchanges'], ['classic_queues', 'Classic queues'], ['quorum_queues', 'Quorum queues']];

const mayChange = (policy) => !policy.managed_by && (session.isAdministrator || session.isPolicymaker && !policy.operator && !!policy.vhost);

async function loadPolicies() {
  const [ordinary, operator, everywhere] = await Promise.all([get('policies'), get('operator-policies'), get('all-vhost-policies')]);
  return [...everywhere, ...ordinary, ...operator.map((policy) => ({ ...policy, operator: true }))]
    .sort((a, b) => (a.vhost ?? '').localeCompare(b.vhost ?? '') || b.priority - a.priority);
}

export function policiesPage(view) {
  const governs = ({ governs: { queues, exchanges } }) =>
    [queues > 0 && format.plural(queues, 'queue'), exchanges > 0 && format.plural(exchanges, 'exchange')].filter(Boolean).join(', ') || muted('nothing');
  const columns = [
    { title: 'Name', cell: (p) => named(p.name) },
    { title: 'Virtual host', cell: (p) => p.vhost ?? muted('every one') },
    { title: 'Pattern', cell: (p) => [h('code', p.pattern || '.*'), muted(` ${p['apply-to'].replace('_', ' ')}`)] },
    { title: 'Priority', number: true, cell: (p) => format.count(p.priority) },
    { title: 'Settings', cell: (p) => h('span.badges', Object.entries(p.definition).map(([key, value]) => badge(`${key}=${format.value(value)}`))) },
    { title: 'Governs', cell: governs },
    {
      number: true,
      cell: (p) => managedBadge(p.managed_by) || mayChange(p) &&
        [button('Change', () => edit(p, view.refresh), { kind: 'quiet' }), button('Delete', () => remove(p, view.refresh), { kind: 'quiet danger' })],
    },
  ];
  return [
    heading('Policies', {
      about: 'Settings for the queues and exchanges whose names match, whoever declares them. Of each kind, only the match of highest priority counts.',
      actions: session.isPolicymaker && button('Add policy', () => edit(null, view.refresh), { icon: 'add', kind: 'primary' }),
    }),
    view.live(loadPolicies, (all) => [
      card('Ordinary policies', shortTable(columns, all.filter((p) => !p.operator), empty('policy', 'No policies yet', 'Add one here, or apply a Policy resource.'))),
      card('Operator policies', shortTable(columns, all.filter((p) => p.operator),
        empty(null, 'No operator policies', 'These cap what arguments and ordinary policies ask for.'))),
    ]),
  ];
}

const discardBox = () => checkbox('discard', 'Go ahead even if this discards messages that wait now');

async function edit(current, done) {
  const [settings, vhosts] = await Promise.all([get('settings'), current ? [[current.vhost ?? '', current.vhost ?? 'Every one']] : vhostNames()]);
  const definition = definitionEditor(settings.filter((setting) => setting.policy), current?.definition ?? {});
  ask({
    title: current ? 'Change this policy' : 'Add a policy',
    action: current ? 'Save' : 'Add policy',
    body: [
      row(field('Name', input('name', { required: true, value: current?.name, readonly: !!current })), field('Virtual host', select('vhost', vhosts))),
      field('Pattern', input('pattern', { value: current?.pattern, class: 'mono', placeholder: '^celery' }), 'A regular expression. An empty one matches every name.'),
      row(field('Applies to', select('applyTo', current?.['apply-to'] === 'streams' ? ['streams'] : targets, current?.['apply-to'])),
        field('Priority', input('priority', { type: 'number', value: current?.priority ?? 0, required: true }))),
      definition.element,
      !current && session.isAdministrator && checkbox('operator', 'Operator policy'),
      discardBox(),
    ],
    async submit({ name, vhost, pattern, applyTo, priority, operator, discard }) {
      const policy = { vhost, name, pattern, 'apply-to': applyTo, priority: Number(priority), operator: !!(operator || current?.operator) };
      // The call would replace a policy that has that name.
      if (!current && (await loadPolicies()).some((p) => p.vhost === vhost && p.name === name && !!p.operator === policy.operator)) {
        throw new Error('There is a policy of that name already.');
      }
      await call('policy.put', { ...policy, 'any-queue-type': current?.['any-queue-type'], definition: definition.read(), keepMessages: !discard });
      return 'The policy is in force.';
    },
    done,
  });
}

/** definitionEditor has a field for each setting that is chosen. They come from the broker's table of settings. */
function definitionEditor(settings, definition) {
  const readers = new Map();
  const fields = h('div.settings');

  function add(key, value) {
    const setting = settings.find((s) => s.key === key);
    const [control, read] = setting ? controlFor(setting, value) : [input(null, { value: format.value(value), readonly: true }), () => value];
    const element = h('div.setting', field(key, control, setting?.help ?? 'This changes nothing here.'), button('Remove', () => {
      readers.delete(key);
      element.remove();
    }, { kind: 'quiet', 'aria-label': `Remove ${key}` }));
    readers.set(key, read);
    fields.append(element);
    return control;
  }

  const chooser = h('select', {
    onchange() {
      if (chooser.value && !readers.has(chooser.value)) add(chooser.value).focus();
      chooser.value = '';
    },
  }, options([['', 'Choose…'], ...settings.map((setting) => setting.key)]));
  Object.entries(definition).forEach(([key, value]) => add(key, value));
  return {
    element: [fields, field('Add a setting', chooser)],
    read: () => Object.fromEntries([...readers].map(([key, read]) => [key, read()])),
  };
}

/** controlFor returns the control for a setting, and the function that reads its value. */
function controlFor({ kind, choices }, value) {
  if (kind === 'choice' || kind === 'boolean') {
    const control = select(null, choices ?? ['true', 'false'], String(value));
    return [control, () => (choices ? control.value : control.value === 'true')];
  }
  const isText = kind === 'text';
  const control = input(null, isText ? { value } : { value, type: 'number', step: kind === 'number' ? 'any' : 1, required: true, placeholder: kind });
  return [control, () => (isText ? control.value : Number(control.value))];
}

const remove = ({ vhost = '', name, operator }, done) => ask({
  title: 'Delete this policy?',
  action: 'Delete',
  danger: true,
  body: [h('p', 'The objects that ', named(name), ' governs lose its settings, and get those of the next policy that matches them.'), discardBox()],
  async submit({ discard }) {
    await call('policy.delete', { vhost, name, operator, keepMessages: !discard });
    return 'The policy is deleted.';
  },
  done,
});
