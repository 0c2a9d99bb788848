import { h, patch, svg } from './dom.js';
import * as format from './format.js';
import { card } from './parts.js';

const height = 140;
const shortestSpan = 60_000;

export const depthChart = (samples) => chart('Messages waiting', samples, format.count,
  [['ready', 'Ready'], ['unacked', 'Unacked'], ['delayed', 'Delayed']]);

export const rateChart = (samples) => chart('Messages a second', samples, format.rate,
  [['published', 'In'], ['delivered', 'Out'], ['acked', 'Acked']]);

// Where the pointer is in each chart, as a share of its width. It outlives a redraw.
const pointers = new Map();

/** chart draws series of [key, label] over samples, which have a time in milliseconds. */
export function chart(title, samples, show, series) {
  const end = samples.at(-1)?.time ?? Date.now();
  const span = Math.max(shortestSpan, end - (samples[0]?.time ?? end));
  const top = ceiling(Math.max(0, ...samples.flatMap((sample) => series.map(([key]) => sample[key]))));
  const x = (sample) => 100 * (1 - (end - sample.time) / span);
  const y = (n) => height * (1 - n / top);

  const pointer = pointers.get(title);
  const pointed = pointer === undefined ? null : samples.find((sample) => x(sample) >= 100 * pointer);
  const shown = pointed ?? samples.at(-1);
  const point = (event, share) => {
    pointers.set(title, share);
    patch(event.currentTarget.closest('.card'), [...chart(title, samples, show, series).childNodes]);
  };

  const line = ([key], i) => {
    if (i > 0 && !samples.some((sample) => sample[key])) return svg('g');
    const points = samples.map((sample) => `${x(sample).toFixed(2)},${y(sample[key]).toFixed(1)}`).join(' ');
    return svg(`g.series-${i}`,
      i === 0 && svg('polygon', { points: `${x(samples[0])},${height} ${points} 100,${height}` }),
      svg('polyline', { points }));
  };

  const plot = svg('svg', {
    role: 'img',
    'aria-label': `${title} over the last ${format.duration(span)}`,
    onpointermove(event) {
      const box = event.currentTarget.getBoundingClientRect();
      point(event, (event.clientX - box.left) / box.width);
    },
    onpointerleave: (event) => point(event, undefined),
  },
  [0, top / 2, top].map((n) => [
    svg('line.grid', { x2: '100%', y1: y(n), y2: y(n) }),
    svg('text', { x: -8, y: y(n) + 4, 'text-anchor': 'end' }, format.compact(n)),
  ]),
  ['start', 'middle', 'end'].map((anchor, i) =>
    svg('text', { x: `${50 * i}%`, y: height + 18, 'text-anchor': anchor }, format.clock(end - span * (1 - i / 2)))),
  svg('svg', { viewBox: `0 0 100 ${height}`, height, preserveAspectRatio: 'none' },
    samples.length > 0 && series.map(line).reverse(),
    pointed && svg('line.cursor', { x1: x(pointed), x2: x(pointed), y2: height })));

  return card(title, h('div.chart', plot),
    series.map(([key, label], i) => h(`span.legend.series-${i}`, label, h('b', show(shown?.[key])))));
}

/** ceiling is the next round number whose half is round too. */
function ceiling(n) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(n, 1)));
  return magnitude * [2, 4, 6, 8, 10, 12].find((step) => step * magnitude >= n * 1.05);
}
