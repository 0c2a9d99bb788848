import { find, get, path, send, session, toJSON } from '../lib/api.js';
import { exact, h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, field, input, leaveFor } from '../lib/forms.js';
import { list } from '../lib/list.js';
import { age, badge, button, card, code, empty, facts, figure, heading, href, link, muted, named, queueLink } from '../lib/parts.js';
import { pagePlaceholder } from '../lib/view.js';
import { autoDeletion, followers } from './bindings.js';

export const peerOf = (name) => name.split(' -> ')[0];
const text = (value) => (typeof value === 'string' ? value : toJSON(value));
const state = (c) => h('span.badges', badge(c.state, c.state === 'running' ? 'good' : 'bad'), c.ssl && badge('TLS'));
const client = ({ client_properties: { product, version } }) => [product, version].filter(Boolean).map(text).join(' ');

const connectionLink = (name, given) => [link(href.connection(name), given || peerOf(name)), !!given && h('div.detail', peerOf(name))];

const unacked = { title: 'Unacked', sort: 'messages_unacknowledged', number: true, cell: (c) => figure(c.messages_unacknowledged) };

const prefetch = {
  title: 'Prefetch',
  number: true,
  cell: ({ prefetch_count: own, global_prefetch_count: shared, ack_required: acks = true }) =>
    acks && [own > 0 && format.count(own), shared > 0 && `${format.count(shared)} for the channel`].filter(Boolean).join(', ') || muted('unlimited'),
};

/** consumersList shows each consumer's 'queue' or its 'connection'. */
export const consumersList = (view, url, other) => list(view, {
  title: 'Consumers',
  noun: 'consumers',
  url,
  key: (c) => `${c.channel_details.name}\n${c.consumer_tag}`,
  sort: unacked.sort,
  reverse: true,
  none: empty(null, 'No consumers', other === 'queue' ? 'This connection consumes from no queue.' : 'Messages wait here until a client consumes them.'),
  columns: [
    other === 'queue'
      ? { title: 'Queue', sort: 'name', cell: (c) => queueLink(c.queue.vhost, c.queue.name) }
      : { title: 'Connection', cell: ({ channel_details: c }) => (c.connection_name ? connectionLink(c.connection_name, c.user_provided_name) : muted('another user’s')) },
    { title: 'Tag', sort: 'consumer_tag', cell: (c) => code(c.consumer_tag) },
    { title: 'Mode', cell: (c) => h('span.badges', badge(c.ack_required ? 'manual ack' : 'auto ack'), c.exclusive && badge('exclusive'), !c.active && badge('standby', 'warn')) },
    prefetch,
    unacked,
  ],
});

const channels = {
  noun: 'channels',
  key: (c) => c.name,
  columns: [
    { title: 'Channel', cell: (c) => h('span', `${c.number} `, h('span.badges', c.confirm && badge('confirms'), c.transactional && badge('transactions'))) },
    { title: 'Consumers', sort: 'consumer_count', number: true, cell: (c) => figure(c.consumer_count) },
    prefetch,
    unacked,
    { title: 'Published', number: true, cell: (c) => figure(c.message_stats.publish) },
    { title: 'Acked', number: true, cell: (c) => figure(c.message_stats.ack) },
  ],
};

export const channelsPage = (view) => [
  heading('Channels'),
  list(view, {
    ...channels,
    url: (vhost) => (vhost ? path`vhosts/${vhost}/channels` : 'channels'),
    sort: unacked.sort,
    reverse: true,
    none: empty('channel', 'No channels', 'They appear here as clients open them.'),
    columns: [
      { title: 'Connection', sort: 'name', cell: ({ connection_details: c }) => connectionLink(c.name, c.user_provided_name) },
      { title: 'User', cell: (c) => exact(c.user) },
      ...channels.columns,
    ],
  }),
];

export const connectionsPage = (view) => [
  heading('Connections'),
  list(view, {
    noun: 'connections',
    url: (vhost) => (vhost ? path`vhosts/${vhost}/connections` : 'connections'),
    key: (c) => c.name,
    sort: 'name',
    none: empty('connection', 'No connections', 'Any AMQP 0-9-1 client can connect, by default on port 5672.'),
    columns: [
      { title: 'Name', sort: 'name', cell: (c) => connectionLink(c.name, c.user_provided_name) },
      { title: 'User', sort: 'user', cell: (c) => exact(c.user) },
      { title: 'Virtual host', sort: 'vhost', cell: (c) => exact(c.vhost) },
      { title: 'Client', cell: client },
      { title: 'State', sort: 'state', cell: state },
      { title: 'Channels', sort: 'channels', number: true, cell: (c) => figure(c.channels) },
      unacked,
      { title: 'Age', sort: 'connected_at', number: true, largestFirst: false, cell: (c) => age(c.connected_at) },
    ],
  }),
];

export function connectionPage(view, name) {
  const url = path`connections/${name}`;
  const feed = view.watch(() => get(url));
  return [
    feed.show((c) => [
      heading(c.user_provided_name || peerOf(name), {
        parent: 'Connections',
        about: [name, state(c)],
        actions: (session.isAdministrator || c.user === session.user.name) && button('Close', () => close(url), { kind: 'danger' }),
      }),
      h('div.columns',
        card('Connection', facts([
          ['User', exact(c.user)],
          ['Virtual host', exact(c.vhost)],
          ['Connected for', age(c.connected_at)],
          ['Unacked', format.count(c.messages_unacknowledged)],
          ['Heartbeat', c.timeout ? `${c.timeout}s` : 'off'],
          ['Largest frame', format.bytes(c.frame_max)],
        ])),
        card('Client', facts(Object.entries(c.client_properties).filter(([key]) => key !== 'capabilities').map(([key, value]) => [key, exact(text(value))])))),
    ], pagePlaceholder(peerOf(name), 'Connections')),
    feed.when(Boolean, () => [
      list(view, { ...channels, title: 'Channels', url: `${url}/channels`, none: empty(null, 'No channels', 'The client has not opened one.') }),
      consumersList(view, `${url}/consumers`, 'queue'),
    ]),
  ];
}

function close(url) {
  async function load() {
    const [connection, consumers] = await Promise.all([get(url), get(`${url}/consumers`, { page: 1, page_size: 500 })]);
    const following = await followers(Map.groupBy(consumers.items, (c) => c.queue.name), async (name, going) => {
      const queue = await find(path`queues/${connection.vhost}/${name}`, { 'without-consumers': true });
      return queue?.auto_delete && queue.consumers === going.length;
    });
    return { ...connection, consumers: consumers.total_count, followers: following };
  }
  ask({
    title: 'Close this connection?',
    action: 'Close connection',
    danger: true,
    about: {
      load,
      render: (c) => [
        h('p', 'This closes ', !!c.user_provided_name && [named(c.user_provided_name), ' at '], named(peerOf(c.name)), ', of the user ', named(c.user), ' in the virtual host ', named(c.vhost), '.'),
        h('p', `It has ${format.plural(c.consumers, 'consumer')} and ${format.plural(c.messages_unacknowledged, 'unacknowledged message')}. `,
          'Messages return to their queues, but any exclusive queues that it has are deleted. Most clients connect again.'),
        autoDeletion('queue', c.followers),
      ],
    },
    body: field('Reason to give the client', input('reason')),
    async submit({ reason }, { closed }) {
      await send('DELETE', `${url}?${new URLSearchParams({ reason })}`);
      leaveFor(href.list('connections'), closed);
      return 'The connection is closed.';
    },
  });
}
