// Showing and editing settings. What there is to set comes from the broker's own table.

import { toJSON } from '../lib/api.js';
import { exact, h, patch } from '../lib/dom.js';
import { quantities } from '../lib/format.js';
import { field, input, options, pairs, pairsHint, readNumber, select } from '../lib/forms.js';
import { badge, button, card, code, exchangeLink, facts, literal, muted } from '../lib/parts.js';

/** settingsOf gives the arguments in force, with those that came from a policy. */
export const settingsOf = (object) => ({ ...object.arguments, ...object.policy_arguments });

/** These choose how an exchange of a type routes. No policy can set them, so the table lacks them. */
const routingArguments = { 'x-delayed-message': ['x-delayed-type'], 'x-consistent-hash': ['hash-header', 'hash-property'] };

/** tableType is what the table calls a type of queue or exchange. */
const tableType = (table, type) => (table.some((setting) => setting.types?.includes(type)) ? type : 'exchange');

const namesExchange = (key) => key.endsWith('-exchange');

/** settingText gives a value exactly, in the form that it can be typed in. */
export function settingText({ key, kind }, value) {
  if (kind in quantities && (Number.isInteger(value) || typeof value === 'bigint')) return quantities[kind].show(value);
  return typeof value !== 'string' ? toJSON(value) : value || (namesExchange(key) ? 'amq.default' : '""');
}

/** settingsCard shows each setting in force, and where it comes from. */
export function settingsCard(object, table, ...aside) {
  const show = (setting) => (namesExchange(setting.key) ? exchangeLink(object.vhost, setting.value) : exact(settingText(setting, setting.value)));
  const source = (setting) => muted(` · ${setting.source.replace('-', ' ')} `, setting.policy && exact(setting.policy));
  const settings = (object.effective_settings ?? []).filter((setting) => setting.key !== 'queue-type');
  const shown = new Set(['x-queue-type', 'x-managed-by', ...settings.map((setting) => setting.argument)]);
  const works = (name) => routingArguments[object.type]?.includes(name) ||
    table.some((setting) => setting.argument === name && setting.types?.includes(tableType(table, object.type)));
  const policy = (label, name) => !!name && [label, h('a.name', { href: `#/policies?${new URLSearchParams({ search: name })}` }, exact(name))];
  return card('Settings', facts([
    ['Type', object.type],
    ['Durable', object.durable ? 'yes' : 'no'],
    ...settings.map((setting) => [setting.key, [show(setting), source(setting)]]),
    ...(object.argument_fields ?? []).filter(({ name }) => !shown.has(name))
      .map((argument) => [argument.name, [literal(argument), ' ', !works(argument.name) && badge('does nothing', 'warn')]]),
    policy('Policy', object.policy),
    policy('Operator policy', object.operator_policy),
  ]), aside);
}

/**
 * settingsEditor has a field for each setting that has a value or is common, and a menu of the others.
 * offer says which settings apply. read gives the values by key, and leaves out the empty fields.
 */
export function settingsEditor(table, values, common = []) {
  const rows = new Map();
  const fields = h('div.settings');
  const chooser = h('select', { onchange: () => chooser.value && add(chooser.value).focus() });
  let applies = () => true;
  const isOffered = (key) => table.some((setting) => setting.key === key && applies(setting));

  function add(key, value) {
    const setting = table.find((s) => s.key === key);
    const [control, read] = setting ? controlFor(setting, value) : [input(null, { value: toJSON(value), readonly: true }), () => value];
    const remove = () => {
      rows.delete(key);
      element.remove();
      draw();
    };
    const element = h('div.setting', field(key, control, setting?.help ?? 'This changes nothing here.'),
      button('Remove', remove, { kind: 'quiet', 'aria-label': `Remove ${key}` }));
    rows.set(key, { element, read });
    fields.append(element);
    draw();
    return control;
  }

  function draw() {
    for (const [key, { element }] of rows) element.hidden = !isOffered(key) && !(key in values);
    patch(chooser, options([['', 'Choose…'], ...table.map(({ key }) => key).filter((key) => isOffered(key) && !rows.has(key))]));
    chooser.value = '';
  }

  for (const key of common.filter(isOffered)) add(key);
  for (const [key, value] of Object.entries(values)) add(key, value);
  return {
    element: [fields, field('Add a setting', chooser)],
    offer(test) {
      applies = test;
      draw();
    },
    read: () => Object.fromEntries([...rows].filter(([, row]) => !row.element.hidden).map(([key, row]) => [key, row.read()]).filter(([, value]) => value !== undefined)),
  };
}

/** controlFor returns the control for a setting, and the function that reads its value. */
function controlFor(setting, value) {
  const { key, kind, choices } = setting;
  if (kind === 'choice' || kind === 'boolean') {
    const control = select(null, choices ?? ['true', 'false'], String(value));
    return [control, () => (choices ? control.value : control.value === 'true')];
  }
  const control = input(null, { value: value !== undefined && settingText(setting, value), placeholder: quantities[kind]?.like });
  const readText = (text) => (text === '""' || namesExchange(key) && text === 'amq.default' ? '' : text);
  return [control, () => {
    if (control.value === control.defaultValue) return value;
    if (control.value === '') return undefined;
    return kind in quantities ? readNumber(key, control.value, setting) : readText(control.value);
  }];
}

/** argumentsEditor is a settingsEditor for a new queue or exchange of a type, with a field for any other arguments. */
export function argumentsEditor(all, firstType, common) {
  const table = all.filter((setting) => setting.argument && setting.key !== 'queue-type');
  const editor = settingsEditor(table, {}, common);
  const warnings = h('div.stack.optional', { role: 'status' });
  const others = input('others', { class: 'mono', oninput: () => patch(warnings, typedNames().map(warning)) });
  const typedNames = () => [...others.value.replace(/=\s*"(?:[^"\\]|\\.)*"/g, '=').matchAll(/(?:^|,)\s*"?([^=,"]+?)"?\s*=/g)].map(([, name]) => name);
  let offered;

  function warning(name) {
    if (offered.some((setting) => setting.argument === name)) return null;
    const [nearest] = offered.filter(({ key }) => resembles(name.replace(/^x[-_]/, ''), key));
    return h('p.warning', code(name), ' is no setting of this type, so it will do nothing.', nearest && [' Did you mean the setting ', code(nearest.key), '?']);
  }

  function setType(type) {
    offered = table.filter((setting) => setting.types.includes(tableType(all, type)));
    editor.offer((setting) => offered.includes(setting));
    others.oninput();
  }

  function read(fixed) {
    const misplaced = offered.find((setting) => typedNames().includes(setting.argument));
    if (misplaced) throw new Error(`${misplaced.argument} is the setting ${misplaced.key}. Give it above, where its value is checked.`);
    const values = editor.read();
    if ('dead-letter-routing-key' in values && !('dead-letter-exchange' in values)) throw new Error('dead-letter-routing-key needs a dead-letter-exchange.');
    const chosen = Object.entries(values).map(([key, value]) => [table.find((setting) => setting.key === key).argument, value]);
    return [...[...Object.entries(fixed), ...chosen].map(([name, value]) => `${name}=${toJSON(value)}`), pairs(others.value)].filter(Boolean).join(', ') || undefined;
  }

  setType(firstType);
  return { element: [editor.element, field('Other arguments', others, pairsHint), warnings], setType, read };
}

/** resembles forgives case, punctuation, swapped letters, and one letter too many or too few. */
function resembles(typed, key) {
  const letters = (text) => [...text.toLowerCase().replace(/[^a-z]/g, '')];
  const [shorter, longer] = [letters(typed), letters(key)].sort((a, b) => a.length - b.length);
  for (const letter of shorter) {
    if (longer.includes(letter)) longer.splice(longer.indexOf(letter), 1);
  }
  return longer.length <= 1;
}
