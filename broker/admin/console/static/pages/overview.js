import { call, get } from '../lib/api.js';
import { depthChart, rateChart } from '../lib/chart.js';
import { h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { icon } from '../lib/icons.js';
import { badge, card, empty, figure, heading, muted, queueLink, rateOf, shortTable, table, tiles } from '../lib/parts.js';

export function overviewPage(view) {
  const load = () => Promise.all([
    call('overview'),
    call('history'),
    get('queues', { page: 1, page_size: 6, sort: 'messages', sort_reverse: true }),
  ]);
  return view.live(load, ([overview, { samples }, deepest]) => [
    heading('Overview', { about: `Warren ${overview.version} · feature level ${overview.level ?? 1} · leading for ${format.duration(Math.max(1000, Date.now() - Date.parse(overview.since)))}` }),
    h('div.stack.optional', notices(overview)),
    totals(overview),
    h('div.columns', depthChart(samples), rateChart(samples)),
    h('div.columns', backlog(deepest.items), overview.group && cluster(overview)),
  ]);
}

function notices({ alarms, blocked, counts, group }) {
  const notice = (tone, text) => h('p.notice', { class: tone, role: 'alert' }, icon('warning'), text);
  const drain = 'Consumers can still drain the queues.';
  return [
    blocked?.map(({ vhost, reasons }) => notice('bad', `Publishers to the virtual host ${vhost} are blocked: ${reasons.join(' and ')}. ${drain}`)),
    !blocked && alarms?.map((alarm) => notice('bad', `Some publishers are blocked: the broker is ${alarm}. ${drain}`)),
    counts.waiting > 0 && notice('warn', `There is nowhere to go for ${format.plural(counts.waiting, 'message')}. The queues and exchanges that hold any are marked.`),
    counts.damaged > 0 && notice('bad', `${format.plural(counts.damaged, 'message')} cannot be read from the disk. The queues and exchanges that hold any are marked.`),
    !!group?.levelReason && notice('warn', `Newer features are not available yet, because ${group.levelReason}.`),
  ];
}

const totals = ({ counts, rates, objects }) => tiles(
  ['Ready', format.count(counts.ready), `${format.count(counts.unacked)} unacked · ${format.count(counts.delayed)} delayed`],
  ['Published', format.rate(rates.published), `${format.rate(rates.unroutable)} unroutable`],
  ['Delivered', format.rate(rates.delivered), `to ${format.plural(counts.consumers, 'consumer')}`],
  ['Queues', format.count(objects.queues), format.plural(objects.exchanges, 'exchange')],
  ['Connections', format.count(objects.connections), format.plural(objects.channels, 'channel')]);

const backlog = (queues) => card('What is backing up',
  shortTable([
    { title: 'Queue', cell: (q) => [queueLink(q.vhost, q.name), q.vhost !== '/' && muted(` in ${q.vhost}`)] },
    { title: 'Messages', number: true, cell: (q) => format.count(q.messages) },
    { title: 'Outlook', cell: outlook },
  ], queues.filter((q) => q.messages > 0), empty('queue', 'Nothing is waiting', 'Every queue is empty.')),
  h('a', { href: '#/queues?sort=messages&reverse=true' }, 'All queues'));

function outlook(queue) {
  const growth = rateOf(queue, 'publish') - rateOf(queue, 'deliver_get');
  if (queue.consumers === 0) return badge('no consumers', 'warn');
  if (queue.messages_ready === 0) return badge('keeping up', 'good');
  if (growth >= 1) return badge(`growing ${format.rate(growth)}`, 'bad');
  if (growth <= -1) return badge(`empty in ${format.duration(1000 * Math.ceil(queue.messages_ready / -growth))}`, 'good');
  return badge('steady');
}

function cluster({ group, memory, disk }) {
  const state = (member) => {
    if (!member.reachable) return badge('unreachable', 'bad');
    if (member.damaged) return badge('data damaged', 'bad');
    return member.caughtUp ? badge('in sync', 'good') : badge('catching up', 'warn');
  };
  const gauge = (label, { used, limit }) => limit > 0 && h('label.gauge',
    h('span', label), muted(`${format.bytes(used)} of ${format.bytes(limit)}`), h('progress', { value: used, max: limit }));
  return card('Members', [
    table([
      { title: 'Address', cell: (m) => h('span', { title: m.address }, m.address.replace(/^([a-z][^.]*)\..*/i, '$1') || 'this node') },
      { title: 'Role', cell: (m) => (m.leader ? badge('leader', 'accent') : badge(m.voter ? 'follower' : 'learner')) },
      { title: 'State', cell: state },
      { title: 'Behind', number: true, cell: (m) => figure(m.lag) },
    ], group.members),
    h('div.gauges', gauge('Leader’s memory', memory), gauge('Leader’s disk', disk)),
  ], muted(`term ${group.term}`));
}
