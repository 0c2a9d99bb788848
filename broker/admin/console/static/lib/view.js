import { h, patch } from './dom.js';
import { empty } from './parts.js';

/** A View is one visit to a page. It keeps the page's live regions fresh until it is closed. */
export class View {
  #regions = [];
  #closed = false;

  constructor(query) {
    this.query = query;
  }

  /** remember puts a setting in the address, so that a reload or a shared link shows the same. */
  remember(settings) {
    for (const [name, value] of Object.entries(settings)) {
      if (value) this.query.set(name, value);
      else this.query.delete(name);
    }
    history.replaceState(null, '', location.hash.split('?')[0] + (this.query.size ? `?${this.query}` : ''));
  }

  /** live returns an element that shows render(await load()), again and again while the tab is visible. */
  live(load, render, interval = () => 2000) {
    const element = h('div.stack', h('div.loading', { role: 'progressbar', 'aria-label': 'Loading' }));
    let turn = 0;
    let timer;
    let shown = false;
    const refresh = async () => {
      const mine = ++turn;
      const current = () => mine === turn && !this.#closed;
      clearTimeout(timer);
      try {
        const data = await load();
        if (!current()) return;
        patch(element, render(data));
        shown = true;
        showOutage(null);
      } catch (error) {
        if (!current()) return;
        // The last figures stay up through a restart or a change of leader.
        if (shown && (error.status === 0 || error.status >= 500)) showOutage(error);
        else patch(element, failure(error));
      }
      timer = setTimeout(() => document.hidden || this.#closed || refresh(), interval());
    };
    this.#regions.push(refresh);
    refresh();
    return element;
  }

  refresh = () => this.#regions.forEach((refresh) => refresh());

  close() {
    this.#closed = true;
    this.#regions = [];
    showOutage(null);
  }
}

function showOutage(error) {
  const banner = document.getElementById('outage');
  if (!banner) return;
  banner.hidden = !error;
  patch(banner, error && `${error.message} These figures are old; trying again.`);
}

export function failure(error) {
  const titles = { 401: 'Not allowed', 403: 'Not allowed', 404: 'Not found' };
  return h('div.card', { role: 'alert' }, empty('warning', titles[error.status] ?? 'Something went wrong', error.message));
}
