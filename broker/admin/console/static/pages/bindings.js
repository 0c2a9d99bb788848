import { path, send } from '../lib/api.js';
import { h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, field, input, named, pairsField, row, select } from '../lib/forms.js';
import { button, card, empty, exchangeLink, managedBadge, muted, queueLink, shortTable } from '../lib/parts.js';

const urlOf = (b) => path`bindings/${b.vhost}/e/${b.source}/${b.destination_type[0]}/${b.destination}`;

/** bindingsCard shows a page of the bindings that share one end: {vhost, source} or {vhost, destination, destination_type}. */
export function bindingsCard(view, title, page, end) {
  const outgoing = 'source' in end;

  const unbind = (binding) => ask({
    title: 'Remove this binding?',
    action: 'Unbind',
    danger: true,
    body: h('p', 'Messages that only this binding matches will no longer go from ', named(binding.source), ' to ', named(binding.destination), '.'),
    submit: () => send('DELETE', urlOf(binding) + path`/${binding.properties_key}`),
    done: view.refresh,
  });

  const bind = () => ask({
    title: 'Add a binding',
    action: 'Bind',
    body: [
      outgoing
        ? row(field('To', input('destination', { required: true })), field('Which is', select('destination_type', [['queue', 'a queue'], ['exchange', 'an exchange']])))
        : field('From the exchange', input('source', { required: true, placeholder: 'amq.topic' })),
      field('Routing key', input('key', { class: 'mono', placeholder: 'order.*.created' })),
      pairsField('Arguments', 'arguments', 'x-match=any, region=eu'),
    ],
    submit: (values) => send('POST', urlOf({ ...values, ...end }), { routing_key: values.key, arguments: format.parsePairs(values.arguments) }),
    done: view.refresh,
  });

  const columns = [
    outgoing
      ? { title: 'To', cell: (b) => (b.destination_type === 'queue' ? queueLink(b.vhost, b.destination) : [exchangeLink(b.vhost, b.destination), muted(' exchange')]) }
      : { title: 'From', cell: (b) => exchangeLink(b.vhost, b.source) },
    { title: 'Matches', cell: (b) => h('code', [b.routing_key, format.pairs(b.arguments)].filter(Boolean).join(' ') || muted('no key')) },
    { number: true, cell: (b) => managedBadge(b.managed_by) || button('Unbind', () => unbind(b), { kind: 'quiet danger' }) },
  ];
  const advice = outgoing ? 'Messages published here reach no queue.' : 'No exchange is bound to this.';
  const declared = page.items.filter((b) => b.source !== '');
  return card(title, shortTable(columns, declared, empty(null, 'No bindings', advice), page.total_count),
    button('Add binding', bind, { icon: 'add' }));
}
