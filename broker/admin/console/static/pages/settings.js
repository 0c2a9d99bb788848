import * as format from '../lib/format.js';
import { card, exchangeLink, facts } from '../lib/parts.js';

/** settingsOf gives the arguments in force, with those that came from an imported policy. */
export const settingsOf = (object) => ({ ...object.arguments, ...object.policy_arguments });

export function settingsCard(object, ...aside) {
  const show = (name, value) => {
    if (name.endsWith('-exchange') && typeof value === 'string') return exchangeLink(object.vhost, value);
    if (/-(ttl|expires|timeout|window|retry-min|retry-max)$/.test(name) && typeof value === 'number') return format.duration(value);
    return format.value(value);
  };
  return card('Settings', facts([
    ['Type', object.type],
    ['Durable', object.durable ? 'yes' : 'no'],
    ...Object.entries(settingsOf(object)).filter(([name]) => name !== 'x-queue-type').map(([name, value]) => [name, show(name, value)]),
    object.policy && ['Imported policy', object.policy],
  ]), aside);
}
