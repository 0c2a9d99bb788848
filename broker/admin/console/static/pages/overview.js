import { call, sentence, session } from '../lib/api.js';
import { depthChart, rateChart } from '../lib/chart.js';
import { exact, h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { table } from '../lib/list.js';
import { age, badge, card, empty, figure, gauge, heading, muted, named, notice, queueLink, tiles } from '../lib/parts.js';
import { stateBadge } from './queues.js';

const recently = 5 * 60_000;

export function overviewPage(view) {
  const load = () => Promise.all([call('overview'), call('history'), call('diagnose', { limit: 6 })]);
  return view.watch(load).show(([overview, { samples }, troubled]) => [
    heading('Overview', { about: `Warren ${overview.version} · feature level ${overview.level ?? 1} · leading for ${age(Date.parse(overview.since))}` }),
    h('div.stack.optional', { key: 'notices', role: 'status' }, notices(overview)),
    totals(overview),
    backlog(troubled),
    h('div.columns', depthChart(samples), rateChart(samples)),
    overview.group && cluster(overview),
  ]);
}

function notices({ alarms, blocked, counts, group, since }) {
  const drain = 'Consumers can still drain the queues.';
  const away = group?.members.filter((member) => !member.reachable) ?? [];
  return [
    blocked?.map(({ vhost, reasons }) => notice('bad', ['Publishers to the virtual host ', named(vhost), ` are blocked: ${reasons.join(' and ')}. ${drain}`])),
    !blocked && alarms?.map((alarm) => notice('bad', `Some publishers are blocked: the broker is ${alarm}. ${drain}`)),
    away.length > 0 && notice('warn', `The leader cannot reach ${away.map(memberName).join(' and ')}.`),
    group?.members.length > 1 && session.now() - Date.parse(since) < recently && notice(null, `This leader took over at ${format.clock(since)}.`),
    counts.waiting > 0 && notice('warn', `There is nowhere to go for ${format.plural(counts.waiting, 'message')}. The queues and exchanges that hold any are marked.`),
    counts.damaged > 0 && notice('bad', `${format.plural(counts.damaged, 'message')} cannot be read from the disk. The queues and exchanges that hold any are marked.`),
    !!group?.levelReason && notice('warn', `Newer features are not available yet, because ${group.levelReason}.`),
  ];
}

const totals = ({ counts, kept, rates, objects }) => tiles(
  ['Ready', format.count(counts.ready), [kept > 0 && h('span.line', `${format.count(kept)} of them kept in streams`), `${format.count(counts.unacked)} unacked · ${format.count(counts.delayed)} delayed`]],
  ['Published', format.rate(rates.published), `${format.rate(rates.unroutable)} unroutable`],
  ['Delivered', format.rate(rates.delivered), `${format.rate(rates.acked)} acked · ${format.plural(counts.consumers, 'consumer')}`],
  ['Queues', format.count(objects.queues), format.plural(objects.exchanges, 'exchange')],
  ['Connections', format.count(objects.connections), format.plural(objects.channels, 'channel')]);

const backlog = ({ queues, omitted }) => card('What is backing up',
  queues?.length > 0
    ? table([
      { title: 'Queue', cell: (q) => [queueLink(q.vhost, q.name), q.vhost !== '/' && muted(' in ', exact(q.vhost))] },
      { title: 'State', cell: (q) => stateBadge(q.diagnosis) },
      { title: 'Ready', number: true, cell: (q) => figure(q.ready) },
      { title: 'Unacked', number: true, cell: (q) => figure(q.unacked) },
      { title: 'Why', cell: (q) => h('p.prose', sentence(q.diagnosis.summary)) },
    ], queues, (q) => `${q.vhost}\n${q.name}`)
    : empty(null, 'Nothing is backing up', 'Every queue is empty, keeping up or draining.'),
  h('a', { href: '#/queues?sort=diagnosis.severity&reverse=true' }, omitted > 0 ? `${format.count(omitted)} more` : 'All queues'));

const memberName = ({ address }) => address.replace(/^([a-z][^.]*)\..*/i, '$1') || 'this node';

function cluster({ group, memory, disk }) {
  const state = (member) => {
    if (!member.reachable) return badge('unreachable', 'bad');
    if (member.damaged) return badge('data damaged', 'bad');
    return member.caughtUp ? badge('in sync', 'good') : badge('catching up', 'warn');
  };
  // A leader counts a member that it has never heard from as lacking the whole log.
  const behind = (member) => (member.lag > 0 && member.lag === group.commit ? muted('unknown') : figure(member.lag));
  const use = (label, { used, limit } = {}) => limit > 0 && gauge(label, used, limit, format.bytes);
  return card('Members', [
    table([
      { title: 'Address', cell: (m) => h('span', { title: m.address }, memberName(m)) },
      { title: 'Role', cell: (m) => (m.leader ? badge('leader', 'accent') : badge(m.voter ? 'follower' : 'learner')) },
      { title: 'State', cell: state },
      { title: 'Behind', number: true, cell: behind },
    ], group.members, (m) => m.id),
    h('div.gauges', use('Leader’s memory', memory), use('Leader’s disk', disk)),
  ], muted(`term ${group.term}`));
}
