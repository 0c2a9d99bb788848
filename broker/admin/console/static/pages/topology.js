import { APIError, call, path } from '../lib/api.js';
import { h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { field, input, pairs, readNumber, suggesting, vhostNames } from '../lib/forms.js';
import { graph, isCrowded } from '../lib/graph.js';
import { debounced, list, searchBox, vhostChooser } from '../lib/list.js';
import { badge, button, empty, exchangeID, exchangeLink, heading, href, muted, queueLink } from '../lib/parts.js';

const maxDrawn = 120;
const maxNamed = 12;
const maxTraced = 1000;

/** A consistent-hash exchange may route by one of these, so a trace through it needs the value. */
const hashable = { message_id: 'message id', correlation_id: 'correlation id', timestamp: 'timestamp' };

export function topologyPage(view) {
  const vhosts = view.watch(vhostNames, { interval: () => 30_000 });
  return [
    vhosts.show((names) => names.length === 0 && [heading('Topology'), h('div.card', empty('vhost', 'No virtual host to show', 'Ask an administrator for access to one.'))]),
    vhosts.when((names) => names.length > 0, (names) => topologyOf(view, view.setting('vhost') || names[0])),
  ];
}

function topologyOf(view, vhost) {
  const { setting } = view;

  async function trace() {
    if (!setting('exchange')) return {};
    const exchange = setting('exchange').replace(/^amq\.default$/, '');
    try {
      const route = await call('route', {
        vhost, exchange, routingKey: setting('key'), headers: pairs(setting('headers')), limit: maxTraced,
        message_id: setting('message_id'), correlation_id: setting('correlation_id'), timestamp: readNumber('The timestamp', setting('timestamp') || '0', { kind: 'count' }),
      });
      const { hashed = [] } = route;
      const unknown = hashed.filter((name) => !setting(name));
      return unknown.length > 0 ? { hashed, unknown } : { hashed, route: { exchange, ...route } };
    } catch (problem) {
      if (problem instanceof APIError && problem.isOutage) throw problem;
      return { problem };
    }
  }

  const feed = view.watch(async () => {
    const traced = await trace();
    const { route } = traced;
    const onRoute = route && [route.exchange, ...route.steps.filter((step) => step.matched && step.toExchange).map((step) => step.destination)];
    const topology = await call('topology', { vhost, search: setting('search').trim(), limit: maxDrawn, include: route?.queues.slice(0, maxDrawn), includeExchanges: onRoute });
    return { ...traced, topology };
  });

  async function change(settings) {
    view.remember({ vhost, ...settings });
    await feed.refresh();
    showRoute();
  }

  const text = (name, placeholder) => input(name, { value: setting(name), class: 'mono', placeholder });
  const hashedFields = Object.entries(hashable).map(([name, label]) => [name, field(`and the ${label}`, text(name))]);
  feed.subscribe(() => hashedFields.forEach(([name, element]) => { element.hidden = !feed.data?.hashed?.includes(name) && !setting(name); }));
  const retrace = () => change(Object.fromEntries(new FormData(tracer)));
  const tracer = h('form.tracer', { 'aria-label': 'Trace a message', onsubmit: (event) => event.preventDefault(), oninput: debounced(typed) },
    field('Where would it go from', suggesting('exchange', () => path`exchanges/${vhost}`, { value: setting('exchange'), placeholder: 'an exchange' })),
    field('with the routing key', text('key', 'order.eu.created')),
    field('and the headers', text('headers', 'region=eu, tier=2')),
    hashedFields.map(([, element]) => element),
    button('Clear', () => {
      for (const control of tracer.querySelectorAll('input')) control.value = '';
      return retrace();
    }));

  function typed(control) {
    const { exchange } = tracer.elements;
    if (control !== exchange && feed.isReady) exchange.value ||= exchangeID(mostBound(feed.data.topology.bindings));
    retrace();
  }

  function render({ topology, ...traced }) {
    const nothing = setting('search')
      ? empty('search', 'Nothing matches', `No name contains “${setting('search').trim()}”.`)
      : empty('topology', 'Nothing to draw yet', 'Declare a queue and bind it to an exchange, and they appear here.');
    return h('section.card',
      h('p.verdict', { role: 'status' }, verdict(vhost, traced)),
      h('div.canvas', { tabindex: 0, role: 'group', 'aria-label': 'Picture' }, graph(topology, traced.route) ?? nothing),
      h('footer',
        h('div.actions', h('span.key.binding', 'binding'), h('span.key.dead', 'dead letters'), h('span.key.alternate', 'alternate exchange')),
        traced.route && isCrowded(topology) ? muted('Only the route is drawn.') : topology.omitted > 0 && muted(`${format.count(topology.omitted)} more not drawn. Focus on a name to find them.`)));
  }

  const picture = feed.show(render);
  function showRoute() {
    const [canvas, start] = [picture.querySelector('.canvas'), picture.querySelector('.node.lit')];
    if (!start) return;
    const [frame, node] = [canvas, start].map((element) => element.getBoundingClientRect());
    canvas.scrollBy(node.left - frame.left - 24, node.top - frame.top - (frame.height - node.height) / 2);
  }

  return [
    heading('Topology', {
      actions: [
        searchBox('Focus on a name', setting('search'), (search) => change({ search })),
        h('label.page', 'Virtual host', vhostChooser(view, vhost, (chosen) => { location.hash = href.topology({ vhost: chosen }); })),
      ],
    }),
    h('div.card', tracer),
    picture,
    feed.when(({ route }) => route?.steps.length > 0, () => {
      queueMicrotask(showRoute);
      return reasons(view, vhost, feed);
    }),
  ];
}

function mostBound(bindings) {
  const bySource = Map.groupBy(bindings, (binding) => binding.source);
  return [...bySource].sort(([, a], [, b]) => b.length - a.length)[0]?.[0] ?? '';
}

function verdict(vhost, { route, problem, unknown }) {
  if (problem) return [badge('Cannot trace', 'bad'), problem.message];
  if (unknown) return [badge('Cannot tell', 'warn'), `An exchange on the way hashes the ${unknown.map((name) => hashable[name]).join(' and the ')}. Give that above.`];
  if (!route) return muted('Type a routing key above and its path lights up. Nothing is published.');
  if (route.queues.length === 0) return [badge('Reaches no queue', 'warn'), 'It would be dropped, or returned if it is mandatory.'];
  const reached = route.queues.length + (route.omittedQueues ?? 0);
  return [
    badge(`Reaches ${format.plural(reached, 'queue')}`, 'accent'),
    route.queues.slice(0, maxNamed).map((name) => queueLink(vhost, name)),
    reached > maxNamed && muted(`and ${format.count(reached - maxNamed)} more`),
  ];
}

const reasons = (view, vhost, feed) => list(view, {
  title: 'Why',
  noun: 'bindings',
  from: feed,
  rows: ({ route }) => route?.steps ?? [],
  key: (step) => [step.source, step.destination, step.routingKey, step.argumentsLiteral].join('\n'),
  text: (step) => `${step.source} ${step.destination} ${step.reason}`,
  sort: 'taken',
  columns: [
    { title: 'From', cell: (step) => exchangeLink(vhost, step.source) },
    { title: 'To', sort: (step) => step.destination, cell: (step) => (step.toExchange ? exchangeLink : queueLink)(vhost, step.destination) },
    { title: 'Taken', sort: (step) => !step.matched, cell: (step) => (step.matched ? badge('yes', 'good') : badge('no')) },
    { title: 'Reason', cell: (step) => h('p.prose', step.reason) },
  ],
});
