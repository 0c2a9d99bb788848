import { call } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { field, input, options, select, vhostNames } from '../lib/forms.js';
import { graph } from '../lib/graph.js';
import { searchBox } from '../lib/list.js';
import { badge, button, card, empty, exchangeID, exchangeLink, heading, muted, queueLink, shortTable } from '../lib/parts.js';

const maxQueues = 120;
const retraceAfter = 10_000;

export async function topologyPage(view) {
  const vhosts = await vhostNames();
  if (vhosts.length === 0) {
    return [heading('Topology'), h('div.card', empty('vhost', 'No virtual host to show', 'Ask an administrator for access to one.'))];
  }
  const setting = (name) => view.query.get(name) ?? '';
  const vhost = setting('vhost') || vhosts[0];
  const change = (settings) => {
    view.remember({ vhost, ...settings });
    view.refresh();
  };

  const exchanges = select('exchange', []);
  const tracer = h('form.tracer', { 'aria-label': 'Trace a message', onsubmit: (event) => event.preventDefault(), oninput },
    field('Where would it go from', exchanges),
    field('with the routing key', input('key', { value: setting('key'), class: 'mono', placeholder: 'order.eu.created' })),
    field('and the headers', input('headers', { value: setting('headers'), class: 'mono', placeholder: 'region=eu, tier=2' })),
    button('Clear', () => {
      for (const name of ['exchange', 'key', 'headers']) tracer.elements[name].value = '';
      change({ exchange: '', key: '', headers: '' });
    }));

  let busiest = '';
  function oninput({ target }) {
    if (target !== exchanges && !exchanges.value) exchanges.value = busiest;
    change(Object.fromEntries(new FormData(tracer)));
  }

  async function trace() {
    if (!setting('exchange')) return {};
    const exchange = setting('exchange').replace(/^amq\.default$/, '');
    try {
      return { route: { exchange, ...await call('route', { vhost, exchange, routingKey: setting('key'), headers: format.parsePairs(setting('headers')) }) } };
    } catch (problem) {
      return { problem };
    }
  }

  // Tracing costs the broker more than counting, and bindings change less often than counts.
  let last = {};
  async function load() {
    const asked = String(view.query);
    if (last.asked !== asked || Date.now() - last.time > retraceAfter) last = { asked, time: Date.now(), outcome: trace() };
    const traced = await last.outcome;
    const include = traced.route?.queues.slice(0, maxQueues);
    return { ...traced, topology: await call('topology', { vhost, search: setting('search'), limit: maxQueues, include }) };
  }

  function render({ topology, route, problem }) {
    const names = new Set([...topology.exchanges.map((e) => exchangeID(e.name)), setting('exchange')].filter(Boolean));
    patch(exchanges, options([['', 'Choose an exchange'], ...names]));
    exchanges.value = setting('exchange');
    busiest = exchangeID(mostBound(topology.bindings));
    const nothing = setting('search')
      ? empty('search', 'Nothing matches', `No name contains “${setting('search')}”.`)
      : empty('topology', 'Nothing to draw yet', 'Declare a queue and bind it to an exchange, and they appear here.');
    return [
      h('section.card',
        h('p.verdict', { role: 'status' }, verdict(vhost, route, problem)),
        h('div.canvas', graph(topology, route) ?? nothing),
        h('footer',
          h('div.actions', h('span.key.binding', 'binding'), h('span.key.dead', 'dead letters'), h('span.key.alternate', 'alternate exchange')),
          topology.omitted > 0 && muted(`${format.count(topology.omitted)} more not drawn. Search to find them.`))),
      route?.steps.length > 0 && reasons(vhost, route),
    ];
  }

  return [
    heading('Topology', {
      actions: [
        searchBox('Focus on a name', setting('search'), (search) => change({ search })),
        select('vhost', vhosts.map((name) => [name, `Virtual host ${name}`]), vhost, { 'aria-label': 'Virtual host', onchange: ({ target }) => { location.hash = `#/topology?${new URLSearchParams({ vhost: target.value })}`; } }),
      ],
    }),
    h('div.card', tracer),
    // A search walks every binding.
    view.live(load, render, () => (setting('search') ? 6000 : 2000)),
  ];
}

function mostBound(bindings) {
  const bySource = Map.groupBy(bindings, (binding) => binding.source);
  return [...bySource].sort(([, a], [, b]) => b.length - a.length)[0]?.[0] ?? '';
}

function verdict(vhost, route, problem) {
  if (problem) return [badge('Cannot trace', 'bad'), problem.message];
  if (!route) return muted('Type a routing key above and its path lights up. Nothing is published.');
  if (route.queues.length === 0) return [badge('Reaches no queue', 'warn'), 'It would be dropped, or returned if it is mandatory.'];
  return [badge(`Reaches ${format.plural(route.queues.length, 'queue')}`, 'accent'), route.queues.slice(0, 8).map((name) => queueLink(vhost, name))];
}

const reasons = (vhost, route) => card('Why', shortTable([
  { title: 'From', cell: (step) => exchangeLink(vhost, step.source) },
  { title: 'To', cell: (step) => (step.toExchange ? exchangeLink : queueLink)(vhost, step.destination) },
  { title: 'Taken', cell: (step) => (step.matched ? badge('yes', 'good') : badge('no')) },
  { title: 'Reason', cell: (step) => step.reason },
], route.steps.toSorted((a, b) => b.matched - a.matched)));
