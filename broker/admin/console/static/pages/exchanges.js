import { call, get, path, send } from '../lib/api.js';
import { chart } from '../lib/chart.js';
import { h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, askToDelete, checkbox, field, input, pairsField, row, select, vhostNames } from '../lib/forms.js';
import { icon } from '../lib/icons.js';
import { list } from '../lib/list.js';
import { badge, button, exchangeID, exchangeLink, figure, firstRows, heading, href, managedBadge, managedNotice, rateOf } from '../lib/parts.js';
import { bindingsCard } from './bindings.js';
import { publish } from './messages.js';
import { settingsCard, settingsOf } from './settings.js';

const isBuiltIn = (exchange) => exchange.name === '' || exchange.name.startsWith('amq.');

const badges = (e) => h('span.badges',
  isBuiltIn(e) && badge('built in'), !e.durable && badge('transient', 'warn'), e.internal && badge('internal'),
  e.auto_delete && badge('auto-delete'), 'alternate-exchange' in settingsOf(e) && badge('alternate'),
  e.messages_dlx > 0 && badge('due messages wait', 'warn', e.messages_dlx_reason), e.messages_damaged > 0 && badge('damaged', 'bad'), managedBadge(e.managed_by));

export const exchangesPage = (view) => [
  heading('Exchanges', { actions: button('Add exchange', () => addExchange(view.query.get('vhost')), { icon: 'add', kind: 'primary' }) }),
  list(view, {
    noun: 'exchanges',
    picture: 'exchange',
    url: 'exchanges',
    inVHost: (vhost) => path`exchanges/${vhost}`,
    advice: 'Ask an administrator for access to a virtual host.',
    columns: [
      { title: 'Name', sort: 'name', cell: (e) => exchangeLink(e.vhost, e.name) },
      { title: 'Virtual host', sort: 'vhost', cell: (e) => e.vhost },
      { title: 'Type', sort: 'type', cell: (e) => e.type },
      { title: 'Features', cell: badges },
      { title: 'Published', sort: 'message_stats.publish_in_details.rate', number: true, cell: (e) => figure(rateOf(e, 'publish_in'), format.rate) },
    ],
  }),
];

async function addExchange(chosen) {
  const types = (await get('overview')).exchange_types.map((type) => type.name);
  ask({
    title: 'Add an exchange',
    action: 'Add exchange',
    body: [
      field('Name', input('name', { required: true })),
      row(field('Virtual host', select('vhost', await vhostNames(), chosen, { required: true })), field('Type', select('type', types))),
      pairsField('Arguments', 'arguments', 'alternate-exchange=unrouted'),
      h('div.actions', checkbox('durable', 'Durable', true), checkbox('internal', 'Internal')),
    ],
    async submit({ vhost, name, type, durable, internal, arguments: text }) {
      await send('PUT', path`exchanges/${vhost}/${name}`, { type, durable: !!durable, internal: !!internal, arguments: format.parsePairs(text) });
      location.hash = href.exchange(vhost, name);
    },
  });
}

export function exchangePage(view, vhost, id) {
  const url = path`exchanges/${vhost}/${id}`;
  const load = () => Promise.all([
    get(url),
    ...[['source', 'destination'], ['destination', 'source']]
      .map(([end, other]) => id !== exchangeID('') && get(`${url}/bindings/${end}`, { ...firstRows, sort: other })),
    call('history', { vhost, exchange: id }),
  ]);

  const remove = () => askToDelete({
    noun: 'exchange',
    name: id,
    consequences: 'with its bindings and any messages that it is delaying. Publishing to it will fail.',
    url,
    list: '#/exchanges',
  });

  return view.live(load, ([exchange, outgoing, incoming, { samples }]) => [
    heading(format.exchangeName(exchange.name), {
      parent: { href: '#/exchanges', label: 'Exchanges' },
      about: [`Virtual host ${vhost}`, badge(exchange.type), badges(exchange)],
      actions: [
        h('a.button', { href: href.topology({ vhost, exchange: id }) }, icon('topology'), 'Trace a route'),
        !exchange.internal && button('Publish', () => publish(vhost, exchange.name, '', view.refresh), { icon: 'publish' }),
        !isBuiltIn(exchange) && !exchange.managed_by && button('Delete', remove, { kind: 'danger' }),
      ],
    }),
    managedNotice(exchange.managed_by),
    exchange.messages_dlx > 0 && h('p.notice.warn', icon('warning'),
      `${format.plural(exchange.messages_dlx, 'due message')} cannot leave: ${exchange.messages_dlx_reason ?? 'there is nowhere to go'}.`),
    h('div.columns', chart('Messages a second', samples, format.rate, [['published', 'Published here']]), settingsCard(exchange)),
    exchange.name === ''
      ? h('p.notice', icon('exchange'), 'The default exchange sends each message to the queue that its routing key names. It takes no bindings.')
      : h('div.columns',
        bindingsCard(view, 'Routes to', outgoing, { vhost, source: id }),
        bindingsCard(view, 'Fed by', incoming, { vhost, destination: id, destination_type: 'exchange' })),
  ]);
}
