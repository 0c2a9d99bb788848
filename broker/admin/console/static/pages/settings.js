import { h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { card, exchangeLink, facts, muted } from '../lib/parts.js';

/** settingsOf gives the arguments in force, with those that came from a policy. */
export const settingsOf = (object) => ({ ...object.arguments, ...object.policy_arguments });

/** settingsCard shows each setting in force, and where it comes from. */
export function settingsCard(object, ...aside) {
  const show = ({ key, kind, value }) => {
    if (key.endsWith('-exchange')) return exchangeLink(object.vhost, value);
    if (kind === 'milliseconds') return format.duration(value);
    if (kind === 'bytes') return h('span', { title: `${format.count(value)} bytes` }, format.bytes(value));
    return format.value(value);
  };
  const source = (setting) => muted(` · ${setting.source.replace('-', ' ')}${setting.policy ? ` ${setting.policy}` : ''}`);
  const settings = (object.effective_settings ?? []).filter((setting) => setting.key !== 'queue-type');
  const shown = new Set(['x-queue-type', ...settings.map((setting) => setting.argument)]);
  const policy = (label, name) => !!name && [label, h('a.name', { href: '#/policies' }, h('bdi', name))];
  return card('Settings', facts([
    ['Type', object.type],
    ['Durable', object.durable ? 'yes' : 'no'],
    ...settings.map((setting) => [setting.key, [show(setting), source(setting)]]),
    ...Object.entries(object.arguments).filter(([name]) => !shown.has(name)).map(([name, value]) => [name, format.value(value)]),
    policy('Policy', object.policy),
    policy('Operator policy', object.operator_policy),
  ]), aside);
}
