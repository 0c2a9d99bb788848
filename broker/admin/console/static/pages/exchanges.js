import { call, get, path, send } from '../lib/api.js';
import { chart } from '../lib/chart.js';
import { exact, h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, checkbox, field, input, leaveFor, mustBeNew, row, select, vhostNames } from '../lib/forms.js';
import { icon } from '../lib/icons.js';
import { list } from '../lib/list.js';
import { badge, button, empty, exchangeLink, figure, heading, href, managedBadge, managedNotice, named, notice, rateOf, target } from '../lib/parts.js';
import { pagePlaceholder } from '../lib/view.js';
import { autoDeleted, autoDeletion, bindingsList } from './bindings.js';
import { publish } from './messages.js';
import { argumentsEditor, settingsCard, settingsOf } from './settings.js';
import { tapCard, unroutableList } from './tap.js';

const isBuiltIn = (exchange) => exchange.name === '' || exchange.name.startsWith('amq.');

const badges = (e) => h('span.badges',
  isBuiltIn(e) && badge('built in'), !e.durable && badge('transient', 'warn'), e.internal && badge('internal'),
  e.auto_delete && badge('auto-delete'), 'alternate-exchange' in settingsOf(e) && badge('alternate'),
  e.messages_dlx > 0 && badge('due messages wait', 'warn', e.messages_dlx_reason), e.messages_damaged > 0 && badge('damaged', 'bad'), managedBadge(e.managed_by));

export const exchangesPage = (view) => [
  heading('Exchanges', { actions: button('Add exchange', () => addExchange(view.setting('vhost')), { icon: 'add', kind: 'primary' }) }),
  list(view, {
    noun: 'exchanges',
    url: (vhost) => (vhost ? path`exchanges/${vhost}` : 'exchanges'),
    key: (e) => `${e.vhost}\n${e.name}`,
    sort: 'name',
    none: empty('exchange', 'No exchanges', 'Ask an administrator for access to a virtual host.'),
    columns: [
      { title: 'Name', sort: 'name', cell: (e) => [exchangeLink(e.vhost, e.name), ' ', badges(e)] },
      { title: 'Virtual host', sort: 'vhost', cell: (e) => exact(e.vhost) },
      { title: 'Type', sort: 'type', cell: (e) => e.type },
      { title: 'Published', sort: 'message_stats.publish_in_details.rate', number: true, cell: (e) => figure(rateOf(e, 'publish_in'), format.rate) },
      { title: 'Unroutable', sort: 'message_stats.unroutable', number: true, cell: (e) => figure(e.message_stats.unroutable) },
    ],
  }),
];

async function addExchange(chosen) {
  const [settings, vhosts, { exchange_types: types }] = await Promise.all([get('settings'), vhostNames(), get('overview')]);
  const editor = argumentsEditor(settings, 'direct', ['alternate-exchange', 'cache-size']);
  const routing = {
    'x-delayed-message': field('Then routes as', select('x-delayed-type', ['direct', 'topic', 'fanout', 'headers'])),
    'x-consistent-hash': row(
      field('Hashes', select('hash-property', [['', 'the routing key, or a header'], 'message_id', 'correlation_id', 'timestamp'])),
      field('Header to hash', input('hash-header'))),
  };
  const routingFields = h('div.stack.optional');
  function onchange({ target: { value: type } }) {
    routingFields.replaceChildren(...[routing[type]].filter(Boolean));
    editor.setType(type);
  }
  ask({
    title: 'Add an exchange',
    action: 'Add exchange',
    body: [
      field('Name', input('name', { required: true })),
      row(field('Virtual host', select('vhost', vhosts, chosen, { required: true })), field('Type', select('type', types.map(({ name }) => name), 'direct', { onchange }))),
      routingFields,
      editor.element,
      h('div.actions', checkbox('durable', 'Durable', true), checkbox('internal', 'Internal')),
    ],
    async submit({ vhost, name, type, durable, internal, others, ...ofType }, { closed }) {
      const url = path`exchanges/${vhost}/${name}`;
      await mustBeNew('an exchange', name, url);
      await send('PUT', url, { type, durable: !!durable, internal: !!internal, arguments: editor.read(Object.fromEntries(Object.entries(ofType).filter(([, value]) => value))) });
      leaveFor(href.exchange(vhost, name), closed);
    },
  });
}

export function exchangePage(view, vhost, id) {
  const url = path`exchanges/${vhost}/${id}`;
  let table;
  const feed = view.watch(async () => {
    const [exchange, { samples }, settings] = await Promise.all([get(url), call('history', { vhost, exchange: id }), table ?? get('settings')]);
    table = settings;
    return { ...exchange, samples };
  });

  const summary = ({ rights: { configure = true, write = true } = {}, ...exchange }) => [
    heading(format.exchangeName(exchange.name), {
      parent: 'Exchanges',
      about: [h('span', 'Virtual host ', named(vhost)), badge(exchange.type), badges(exchange)],
      actions: [
        !exchange.internal && h('a.button', { href: href.topology({ vhost, exchange: id }) }, icon('topology'), 'Trace a route'),
        write && !exchange.internal && button('Publish', () => publish(vhost, exchange.name, '', view.refresh), { icon: 'publish' }),
        configure && !isBuiltIn(exchange) && !exchange.managed_by && button('Delete', () => remove(vhost, id), { kind: 'danger' }),
      ],
    }),
    h('div.stack.optional', { key: 'notices' },
      managedNotice(exchange.managed_by),
      exchange.messages_dlx > 0 && notice('warn', `${format.plural(exchange.messages_dlx, 'due message')} cannot leave: ${exchange.messages_dlx_reason ?? 'there is nowhere to go'}.`),
      exchange.name === '' && notice(null, 'The default exchange sends each message to the queue that its routing key names. It takes no bindings.')),
    h('div.columns', chart('Messages a second', exchange.samples, format.rate, [['published', 'Published here']]), settingsCard(exchange, table)),
  ];

  return [
    feed.show(summary, pagePlaceholder(id, 'Exchanges')),
    feed.when((exchange) => exchange.name !== '', () => h('div.columns',
      bindingsList(view, 'Routes to', `${url}/bindings/source`, { vhost, source: id }),
      bindingsList(view, 'Fed by', `${url}/bindings/destination`, { vhost, destination: id, destination_type: 'exchange' }))),
    feed.when((exchange) => exchange.rights?.read, () => [unroutableList(view, vhost, id), tapCard(view, vhost, id)]),
  ];
}

function remove(vhost, name) {
  const url = path`exchanges/${vhost}/${name}`;
  async function load() {
    const [exchange, from, to] = await Promise.all([get(url), get(`${url}/bindings/source`, { page: 1, page_size: 1 }), get(`${url}/bindings/destination`, { page: 1, page_size: 500 })]);
    return { ...exchange, bindings: from.total_count + to.total_count, followers: await autoDeleted(vhost, to.items) };
  }
  ask({
    title: 'Delete this exchange?',
    action: 'Delete',
    danger: true,
    about: {
      load,
      render: (e) => [
        h('p', 'This deletes ', target('exchange', name, vhost), `, with ${format.plural(e.bindings, 'binding')}`,
          e.messages_delayed > 0 && [' and ', named(format.plural(e.messages_delayed, 'delayed message'))], '. Publishing to it will fail.'),
        rateOf(e, 'publish_in') > 0 && notice('warn', `Clients are publishing to it now, ${format.rate(rateOf(e, 'publish_in'))}.`),
        autoDeletion('exchange', e.followers),
      ],
    },
    async submit(_, { closed }) {
      await send('DELETE', url);
      leaveFor(href.list('exchanges'), closed);
      return 'The exchange is deleted.';
    },
  });
}
