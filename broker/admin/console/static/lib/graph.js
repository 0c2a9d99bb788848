// Draws a virtual host's topology, with the path of a traced message lit.

import { svg } from './dom.js';
import * as format from './format.js';
import { icon } from './icons.js';
import { box, layOut } from './layout.js';
import { href } from './parts.js';

const margin = 24;

/** A picture with more objects than this cannot be seen at once, so a trace draws only its own path. */
export const isCrowded = ({ queues, exchanges }) => queues.length + exchanges.length > 30;

export function graph(topology, trace) {
  const all = connect(topology, trace);
  const [nodes, edges] = [all.nodes, all.edges].map((parts) => parts.filter((part) => part.lit || !trace || !isCrowded(topology)));
  if (nodes.length === 0) return null;
  const size = layOut(nodes, edges);
  const [width, height] = [size.width + 2 * margin, size.height + 2 * margin];
  edges.sort((a, b) => a.lit - b.lit);
  return svg('svg.graph',
    { class: `${trace ? 'tracing' : ''} ${width < 1500 ? 'fits' : ''}`, viewBox: `${-margin} ${-margin} ${width} ${height}`, width, height, role: 'group', 'aria-label': 'Topology' },
    svg('g', edges.map(drawEdge)), svg('g', edges.map(drawLabel)), svg('g', nodes.map((node) => drawNode(node, topology.vhost))));
}

function connect({ exchanges, queues, bindings }, trace) {
  const nodes = new Map();
  const edges = new Map();
  const node = (kind, name, object) => {
    const id = `${kind}:${name}`;
    if (!nodes.has(id)) nodes.set(id, { id, kind, name, object, lit: false });
    return nodes.get(id);
  };
  const edge = (from, to, kind) => {
    const id = JSON.stringify([from.id, to.id, kind]);
    if (!edges.has(id)) edges.set(id, { from, to, kind, labels: [], litLabels: [], lit: false });
    return edges.get(id);
  };
  const destination = (b) => node(b.toExchange ? 'exchange' : 'queue', b.destination);
  const label = (b) => b.routingKey || (b.argumentsLiteral ?? '').replace(/, x-match="[\w-]*"|^x-match="[\w-]*"(, )?/, '');

  for (const e of exchanges) node('exchange', e.name, e);
  for (const q of queues) node('queue', q.name, q);
  for (const b of bindings) edge(node('exchange', b.source), destination(b), 'binding').labels.push(label(b));
  for (const e of exchanges.filter((x) => x.alternate || x.arguments?.['alternate-exchange'] === '')) {
    edge(node('exchange', e.name), node('exchange', e.alternate ?? ''), 'alternate').labels.push('unrouted');
  }
  for (const { name, deadLetter } of queues.filter((q) => q.deadLetter)) {
    const target = deadLetter.exchange === '' && deadLetter.routingKey ? node('queue', deadLetter.routingKey) : node('exchange', deadLetter.exchange);
    edge(node('queue', name), target, 'dead').labels.push(deadLetter.exchange && deadLetter.routingKey);
  }

  if (trace) node('exchange', trace.exchange).lit = true;
  for (const step of trace?.steps.filter((s) => s.matched) ?? []) {
    const [from, to] = [`exchange:${step.source}`, `${step.toExchange ? 'exchange' : 'queue'}:${step.destination}`].map((id) => nodes.get(id));
    if (!from || !to) continue;
    const taken = edge(from, to, step.alternate ? 'alternate' : 'binding');
    taken.litLabels.push(step.alternate ? 'unrouted' : label(step));
    taken.lit = to.lit = true;
  }

  const drawn = [...edges.values()].filter((e) => e.from !== e.to);
  const used = new Set(drawn.flatMap((e) => [e.from, e.to]));
  const builtIn = (n) => n.kind === 'exchange' && (n.name === '' || n.name.startsWith('amq.'));
  return { nodes: [...nodes.values()].filter((n) => n.lit || used.has(n) || !builtIn(n)), edges: drawn };
}

function drawEdge({ points, kind, lit, labels, backward }) {
  const hasLabel = labels.some(Boolean);
  const curve = points.slice(1).map(([x, y], i) => {
    const [fromX, fromY] = points[i];
    // The last stretch runs level, to carry the label.
    const level = i === points.length - 2 && hasLabel ? 0.4 * (x - fromX) : 0;
    const middle = (fromX + x - level) / 2;
    return `C${middle},${fromY} ${middle},${y} ${x - level},${y} H${x}`;
  });
  const tail = backward ? 7 : -7;
  return svg(`g.edge.${kind}`, { class: lit && 'lit' },
    svg('path', { d: `M${points[0]} ${curve.join(' ')}` }),
    svg('path.tip', { d: `M${backward ? points[0] : points.at(-1)} l${tail},-3.5 v7z` }));
}

function drawLabel({ points, kind, lit, labels, litLabels, from, to, backward }) {
  const texts = (lit ? litLabels : labels).filter(Boolean);
  if (texts.length === 0) return svg('g');
  const text = texts.length > 1 ? `${clip(texts[0], fonts.label, 66)} +${texts.length - 1}` : clip(texts[0], fonts.label, 90);
  // Where edges fan out, a label sits at the end that it has to itself.
  const [left, right] = backward ? [to, from] : [from, to];
  const atEnd = left.after.length >= right.before.length;
  const [portX, y] = points.at(atEnd ? -1 : 0);
  const half = 6 + widthOf(text, fonts.label) / 2;
  const x = portX + (atEnd ? -1 : 1) * (half + 10);
  return svg(`g.label.${kind}`, { class: lit && 'lit', transform: `translate(${x},${y})` },
    svg('title', texts.slice(0, 50).join('\n')),
    svg('rect', { x: -half, y: -9, width: 2 * half, height: 18, rx: 9 }),
    svg('text', { y: 3.5 }, text));
}

function drawNode({ kind, name, object, lit, x, y }, vhost) {
  const title = format.exchangeName(name);
  const [left, right] = object ? describe[kind](object) : ['does not exist'];
  const trouble = object?.verdict?.severity > 0 && object.verdict;
  return svg(`a.node.${kind}`, {
    class: [lit && 'lit', trouble && format.toneOf(trouble), !object && 'missing'].filter(Boolean).join(' '),
    href: object && href[kind](vhost, name),
    transform: `translate(${x},${y - box.height / 2})`,
    key: `${kind}:${name}`,
    'data-name': name,
    'aria-label': `${kind} ${title}, ${left}${trouble ? `, ${format.state(trouble)}` : ''}${lit ? ', on the route' : ''}`,
  },
  svg('title', title, kind === 'queue' && object && `\n${format.plural(object.consumers, 'consumer')}`),
  svg('rect', { ...box, rx: kind === 'exchange' ? 18 : 8 }),
  icon(kind, { x: 12, y: 11, width: 16, height: 16 }),
  svg('text.title', { x: 34, y: 24 }, clip(title, fonts.title, box.width - 44)),
  svg('text.depth', { x: 13, y: 43 }, left),
  svg('text.state', { x: box.width - 13, y: 43, 'text-anchor': 'end' }, trouble ? format.state(trouble) : right));
}

const perSecond = (n) => (n > 0 ? `${format.compact(Math.ceil(n))}/s` : 'idle');

const describe = {
  exchange: (e) => [e.type.replace(/^x-/, ''), e.rate > 0 && perSecond(e.rate)],
  queue: (q) => [`${format.compact(q.ready)} ${q.type === 'stream' ? 'kept' : 'ready'}`, perSecond(q.rates.published)],
};

const ruler = new OffscreenCanvas(1, 1).getContext('2d');

// These follow pictures.css.
const style = getComputedStyle(document.documentElement);
const fonts = { title: `600 13px ${style.fontFamily}`, label: `10.5px ${style.getPropertyValue('--mono')}` };

function widthOf(text, font) {
  ruler.font = font;
  return ruler.measureText(text).width;
}

/** clip takes from the middle, since related names tend to differ at their ends. */
function clip(text, font, width) {
  const characters = [...text];
  let clipped = text;
  for (let keep = Math.min(characters.length - 1, 30); keep > 1 && widthOf(clipped, font) > width; keep--) {
    clipped = `${characters.slice(0, Math.ceil(keep / 2)).join('')}…${characters.slice(-Math.floor(keep / 2)).join('')}`;
  }
  return clipped;
}
