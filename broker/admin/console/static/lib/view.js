// The one way to load. A feed holds data and draws it; a live feed also keeps it fresh, and says when it cannot.

import { APIError, session } from './api.js';
import { h, patch } from './dom.js';
import * as format from './format.js';
import { empty, heading } from './parts.js';

export class Feed {
  #regions = [];
  error = null;

  constructor(data) {
    this.data = data;
  }

  /** show returns an element that has render(data), or else says why it has not. */
  show(render, otherwise = placeholder) {
    const element = h('div.stack.optional');
    this.subscribe(() => patch(element, this.isReady ? render(this.data) : otherwise(this.error)));
    return element;
  }

  /** also is show for a further part of a page, which leaves the explaining to the first. */
  also = (render) => this.show(render, () => null);

  /** when returns an element that is in sight while the data passes a test. Its content is built once, so it may have feeds and fields of its own. */
  when(test, build) {
    const element = h('div.stack');
    this.subscribe(() => {
      element.hidden = !this.isReady || !test(this.data);
      if (!element.hidden && !element.hasChildNodes()) element.append(...[build(this.data)].flat(Infinity));
    });
    return element;
  }

  get isReady() {
    return this.data !== undefined && !this.error;
  }

  subscribe(draw) {
    this.#regions.push(draw);
    draw();
  }

  draw = () => this.#regions.forEach((draw) => draw());
}

const liveFeeds = new Set();

/** A load that takes longer than this counts as an outage. */
const patience = 3000;

// A page asks less often of a broker that is slow to answer.
const usualInterval = (elapsed) => Math.min(Math.max(10 * elapsed, 2000), 6000);

/**
 * A LiveFeed loads again and again while the tab is visible, until it is closed. load gets a signal that it is no longer wanted.
 * interval may return null to load only on refresh. A slow feed is one that shows its own progress.
 */
export class LiveFeed extends Feed {
  #load;
  #options;
  #turn = new AbortController();
  #timer;
  outage = null;
  loadedAt = null;
  waitingSince = null;

  constructor(load, { interval = usualInterval, slow = false } = {}) {
    super();
    this.#load = load;
    this.#options = { interval, slow };
    liveFeeds.add(this);
    this.refresh();
  }

  refresh = async () => {
    if (!liveFeeds.has(this)) return;
    this.#stop();
    this.#turn = new AbortController();
    const { signal } = this.#turn;
    const began = Date.now();
    if (!this.#options.slow) this.waitingSince ??= began;
    const [data, error] = await this.#load(signal).then((loaded) => [loaded], (failed) => [undefined, failed]);
    if (signal.aborted) return;
    if (error && !(error instanceof APIError)) reportError(error);

    this.waitingSince = null;
    this.outage = error?.isOutage ? error : null;
    // The last figures stay up through a restart or a change of leader.
    if (!this.outage) Object.assign(this, { data, error, loadedAt: Date.now() });
    const wait = this.outage ? 1000 : this.#options.interval(Date.now() - began);
    if (wait !== null) this.#timer = setTimeout(() => document.hidden || this.refresh(), wait);
    showOutage();
    this.draw();
  };

  /** resume catches up after the tab was hidden. */
  resume() {
    if (this.outage || this.#options.interval(0) !== null) this.refresh();
  }

  #stop() {
    this.#turn.abort();
    clearTimeout(this.#timer);
  }

  close() {
    this.#stop();
    liveFeeds.delete(this);
    showOutage();
  }
}

function showOutage() {
  const failing = [...liveFeeds].filter((feed) => feed.outage || feed.waitingSince && Date.now() - feed.waitingSince > patience);
  const oldest = Math.min(...failing.map((feed) => feed.loadedAt ?? Infinity));
  const why = failing.find((feed) => feed.outage)?.outage.message ?? 'The broker is not answering.';
  const age = oldest < Infinity ? ` These figures are old, from ${format.clock(oldest + session.clockOffset)}.` : '';
  document.body.classList.toggle('stale', failing.length > 0);
  patch(document.getElementById('outage'), failing.length > 0 && `${why}${age} Trying again…`);
}

setInterval(showOutage, 500);
addEventListener('visibilitychange', () => document.hidden || liveFeeds.forEach((feed) => feed.resume()));

export function placeholder(error) {
  if (!error) return h('div.loading', { role: 'progressbar', 'aria-label': 'Loading' });
  const titles = { 401: 'Not allowed', 403: 'Not allowed', 404: 'Not found' };
  return h('div.card', { role: 'alert' }, empty('warning', titles[error.status] ?? 'This cannot be shown', error.message));
}

/** pagePlaceholder keeps a title and the way back on the page of an object that cannot be shown. */
export const pagePlaceholder = (title, parent) => (error) => [error && heading(title, { parent }), placeholder(error)];

/** A View is one visit to a page. It owns the page's live feeds, and its settings in the address. */
export class View {
  #feeds = [];
  #closed = new AbortController();
  closed = this.#closed.signal;

  constructor(query) {
    this.query = query;
  }

  setting = (name) => this.query.get(name) ?? '';

  /** remember puts settings in the address, so that a reload or a shared link shows the same. */
  remember(settings) {
    for (const [name, value] of Object.entries(settings)) {
      if (value) this.query.set(name, value);
      else this.query.delete(name);
    }
    history.replaceState(null, '', location.hash.split('?')[0] + (this.query.size ? `?${this.query}` : ''));
  }

  watch(load, options) {
    const feed = new LiveFeed(load, options);
    this.#feeds.push(feed);
    if (this.closed.aborted) feed.close();
    return feed;
  }

  refresh = () => this.#feeds.forEach((feed) => feed.refresh());

  close() {
    this.#closed.abort();
    this.#feeds.forEach((feed) => feed.close());
  }
}
