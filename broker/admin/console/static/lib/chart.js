import { h, patch, svg } from './dom.js';
import * as format from './format.js';
import { card } from './parts.js';

const height = 140;
const shortestSpan = 60_000;

export const depthChart = (samples) => chart('Messages waiting', samples, format.count,
  [['ready', 'Ready'], ['unacked', 'Unacked'], ['delayed', 'Delayed']]);

export const keptChart = (samples) => chart('Messages kept', samples, format.count, [['ready', 'Kept']]);

export const rateChart = (samples) => chart('Messages a second', samples, format.rate,
  [['published', 'In'], ['delivered', 'Out'], ['acked', 'Acked']]);

// The time that is pointed at in each chart. It outlives a redraw.
const pointers = new Map();
addEventListener('hashchange', () => pointers.clear());

/** chart draws series of [key, label] over samples, which have a time in milliseconds. */
export function chart(title, samples, show, series) {
  const end = samples.at(-1)?.time ?? Date.now();
  const span = Math.max(shortestSpan, end - (samples[0]?.time ?? end));
  const top = ceiling(Math.max(0, ...samples.flatMap((sample) => series.map(([key]) => sample[key]))));
  const x = (sample) => 100 * (1 - (end - sample.time) / span);
  const y = (n) => height * (1 - n / top);

  const pointed = samples.find((sample) => sample.time >= pointers.get(title));
  const shown = pointed ?? samples.at(-1);
  const point = (event, time) => {
    pointers.set(title, time);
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
    key: title,
    role: 'img',
    tabindex: 0,
    'aria-label': `${title} over the last ${format.duration(span)}. The arrow keys go through its values.`,
    onkeydown(event) {
      const at = samples.indexOf(shown);
      const to = samples[{ ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: samples.length - 1 }[event.key]];
      if (!to) return;
      event.preventDefault();
      point(event, to.time);
    },
    onblur: (event) => point(event, undefined),
    onpointermove(event) {
      const box = event.currentTarget.getBoundingClientRect();
      point(event, end - span * (box.right - event.clientX) / box.width);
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
    h('div.legends', { 'aria-live': pointed ? 'polite' : 'off' },
      pointed && h('time', `At ${format.clock(pointed.time)}`),
      series.map(([key, label], i) => h(`span.legend.series-${i}`, label, h('b', show(shown?.[key]))))));
}

/** ceiling is the next round number whose half is round too. */
function ceiling(n) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(n, 1)));
  return magnitude * [2, 4, 6, 8, 10, 12].find((step) => step * magnitude >= n * 1.05);
}
