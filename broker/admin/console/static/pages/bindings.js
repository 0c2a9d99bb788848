import { find, get, path, send } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { ask, field, input, pairs, pairsHint, row, select, suggesting } from '../lib/forms.js';
import { list } from '../lib/list.js';
import { button, code, empty, exchangeLink, managedBadge, muted, named, notice, queueLink, target } from '../lib/parts.js';

const urlOf = (b) => path`bindings/${b.vhost}/e/${b.source}/${b.destination_type[0]}/${b.destination}`;

/** A dialog looks up no more objects than this to say which of them an action would take with it. */
const maxLookups = 20;

/** followers tests each [name, what it would lose], and says how many it had no time for. */
export async function followers(losses, wouldGo) {
  const tested = await Promise.all([...losses].slice(0, maxLookups).map(async ([name, going]) => await wouldGo(name, going) && name));
  return { names: tested.filter(Boolean), untested: losses.size - tested.length };
}

/** autoDeleted names the exchanges that have no bindings but these, and so go when they do. */
export const autoDeleted = (vhost, bindings) => followers(Map.groupBy(bindings.filter((b) => b.source !== ''), (b) => b.source), async (source, going) => {
  const url = path`exchanges/${vhost}/${source}`;
  return (await find(url))?.auto_delete && (await get(`${url}/bindings/source`, { page: 1, page_size: 1 })).total_count === going.length;
});

export const autoDeletion = (noun, { names, untested }) => [
  names.map((name) => notice('warn', [`The auto-delete ${noun} `, named(name), ' will be deleted too.'])),
  untested > 0 && notice('warn', `More than ${maxLookups} ${noun}s are affected. Any of the others that is auto-delete may be deleted too.`),
];

const condition = (b) => [b.routing_key !== '' && code(b.routing_key), ' ', b.arguments_literal && code(b.arguments_literal), !b.routing_key && !b.arguments_literal && muted('no key')];

/** bindingsList shows the bindings that share one end: {vhost, source} or {vhost, destination, destination_type}. */
export function bindingsList(view, title, url, end) {
  const { vhost } = end;
  const outgoing = 'source' in end;

  const unbind = (b) => ask({
    title: 'Remove this binding?',
    action: 'Unbind',
    danger: true,
    about: {
      load: async () => autoDeleted(vhost, [await get(urlOf(b) + path`/${b.properties_key}`)]),
      render: (following) => [
        h('p', 'This removes the binding with ', condition(b), ' from the exchange ', named(b.source), ' to ', target(b.destination_type, b.destination, vhost),
          '. Messages that only it matches will no longer go there.'),
        autoDeletion('exchange', following),
      ],
    },
    submit: () => send('DELETE', urlOf(b) + path`/${b.properties_key}`),
    done: view.refresh,
  });

  function bind() {
    const kind = select('destination_type', [['queue', 'a queue'], ['exchange', 'an exchange']]);
    ask({
      title: 'Add a binding',
      action: 'Bind',
      body: [
        h('p', outgoing ? ['From ', target('exchange', end.source, vhost)] : ['To ', target(end.destination_type, end.destination, vhost)]),
        outgoing
          ? row(field('To', suggesting('destination', () => `${kind.value}s/${path`${vhost}`}`, { required: true })), field('Which is', kind))
          : field('From the exchange', suggesting('source', () => path`exchanges/${vhost}`, { required: true })),
        field('Routing key', input('key', { class: 'mono', placeholder: 'order.*.created' })),
        field('Arguments', input('arguments', { class: 'mono', placeholder: 'x-match=any, region=eu' }), pairsHint),
      ],
      submit: (values) => send('POST', urlOf({ ...values, ...end }), { routing_key: values.key, arguments: pairs(values.arguments) }),
      done: view.refresh,
    });
  }

  return list(view, {
    title,
    noun: 'bindings',
    url,
    key: (b) => [b.source, b.destination_type, b.destination, b.properties_key].join('\n'),
    none: empty(null, 'No bindings', outgoing ? 'Nothing is bound to this exchange.' : 'No exchange routes to it.'),
    actions: button('Add binding', bind, { icon: 'add' }),
    columns: [
      outgoing
        ? { title: 'To', sort: 'destination', cell: (b) => (b.destination_type === 'queue' ? queueLink(vhost, b.destination) : [exchangeLink(vhost, b.destination), muted(' exchange')]) }
        : { title: 'From', sort: 'source', cell: (b) => exchangeLink(vhost, b.source) },
      { title: 'Matches', sort: 'routing_key', cell: condition },
      { number: true, cell: (b) => b.source !== '' && (managedBadge(b.managed_by) || button('Unbind', () => unbind(b), { kind: 'quiet danger' })) },
    ],
  });
}
