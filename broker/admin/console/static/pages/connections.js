import { get, path, send } from '../lib/api.js';
import { h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, field, input } from '../lib/forms.js';
import { list } from '../lib/list.js';
import { badge, button, card, empty, facts, figure, heading, href, link, muted, queueLink, shortTable } from '../lib/parts.js';

const peerOf = (name) => name.split(' -> ')[0];
const titleOf = (c) => c.user_provided_name || peerOf(c.name);
const age = (c) => format.duration(Math.max(1000, Date.now() - c.connected_at));
const state = (c) => h('span.badges', badge(c.state, c.state === 'running' ? 'good' : 'bad'), c.ssl && badge('TLS'));
const client = ({ client_properties: { product, version } }) => [product, version].filter(Boolean).map(format.value).join(' ');

/** consumerColumns shows each consumer's 'queue' or its 'connection'. */
export const consumerColumns = (other) => [
  other === 'queue'
    ? { title: 'Queue', cell: (c) => queueLink(c.queue.vhost, c.queue.name) }
    : { title: 'Connection', cell: ({ channel_details: { connection_name: name } }) => (name ? link(href.connection(name), peerOf(name)) : muted('another user’s')) },
  { title: 'Tag', cell: (c) => h('code', c.consumer_tag) },
  { title: 'Mode', cell: (c) => h('span.badges', badge(c.ack_required ? 'manual ack' : 'auto ack'), c.exclusive && badge('exclusive'), !c.active && badge('standby', 'warn')) },
  { title: 'Prefetch', number: true, cell: (c) => (c.prefetch_count ? format.count(c.prefetch_count) : muted('unlimited')) },
];

export const connectionsPage = (view) => [
  heading('Connections'),
  list(view, {
    noun: 'connections',
    picture: 'connection',
    url: 'connections',
    inVHost: (vhost) => path`vhosts/${vhost}/connections`,
    advice: 'Any AMQP 0-9-1 client can connect, by default on port 5672.',
    columns: [
      { title: 'Name', sort: 'name', cell: (c) => [link(href.connection(c.name), titleOf(c)), c.user_provided_name && muted(` ${peerOf(c.name)}`)] },
      { title: 'User', sort: 'user', cell: (c) => c.user },
      { title: 'Virtual host', sort: 'vhost', cell: (c) => c.vhost },
      { title: 'Client', cell: client },
      { title: 'State', sort: 'state', cell: state },
      { title: 'Channels', sort: 'channels', number: true, cell: (c) => figure(c.channels) },
      { title: 'Age', sort: 'connected_at', number: true, cell: age },
    ],
  }),
];

export function connectionPage(view, name) {
  const url = path`connections/${name}`;
  const load = () => Promise.all([get(url), get(`${url}/channels`), get(`${url}/consumers`)]);

  const close = () => ask({
    title: 'Close this connection?',
    action: 'Close connection',
    danger: true,
    body: [h('p', 'Its unacknowledged messages return to their queues. Most clients connect again.'), field('Reason to give the client', input('reason'))],
    async submit({ reason }) {
      await send('DELETE', `${url}?${new URLSearchParams({ reason })}`);
      location.hash = '#/connections';
      return 'The connection is closed.';
    },
  });

  return view.live(load, ([connection, channels, consumers]) => [
    heading(titleOf(connection), {
      parent: { href: '#/connections', label: 'Connections' },
      about: [connection.name, state(connection)],
      actions: button('Close', close, { kind: 'danger' }),
    }),
    h('div.columns',
      card('Connection', facts([
        ['User', connection.user],
        ['Virtual host', connection.vhost],
        ['Connected for', age(connection)],
        ['Heartbeat', connection.timeout ? `${connection.timeout}s` : 'off'],
        ['Largest frame', format.bytes(connection.frame_max)],
      ])),
      card('Client', facts(Object.entries(connection.client_properties)
        .filter(([key]) => key !== 'capabilities').map(([key, value]) => [key, format.value(value)])))),
    card('Channels', shortTable([
      { title: 'Number', cell: (c) => c.number },
      { title: 'Mode', cell: (c) => [c.confirm && badge('confirms'), c.transactional && badge('transactions'), !c.confirm && !c.transactional && muted('plain')] },
      { title: 'Consumers', number: true, cell: (c) => figure(c.consumer_count) },
      { title: 'Prefetch', number: true, cell: (c) => figure(c.prefetch_count) },
      { title: 'Unacked', number: true, cell: (c) => figure(c.messages_unacknowledged) },
    ], channels, empty(null, 'No channels', 'The client has not opened one.'))),
    card('Consumers', shortTable(consumerColumns('queue'), consumers, empty(null, 'No consumers', 'This connection consumes from no queue.'))),
  ]);
}
