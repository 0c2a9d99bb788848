import { get } from './api.js';
import { h, patch } from './dom.js';
import { count } from './format.js';
import { input, options, vhostNames } from './forms.js';
import { icon } from './icons.js';
import { button, empty, muted, table } from './parts.js';

const pageSize = 50;

export function searchBox(label, value, onchange) {
  let timer;
  const oninput = ({ target }) => {
    clearTimeout(timer);
    timer = setTimeout(() => target.isConnected && onchange(target.value), 150);
  };
  return h('div.search', icon('search'), input('search', { type: 'search', value, placeholder: label, 'aria-label': label, oninput }), h('kbd', '/'));
}

/** list is a table that the broker searches, sorts and pages. inVHost gives its path within one virtual host. */
export function list(view, { noun, picture, url, inVHost, columns, advice }) {
  const setting = (name) => view.query.get(name) ?? '';
  const change = (settings) => {
    view.remember({ page: '', ...settings });
    view.refresh();
  };
  const order = {
    get key() { return setting('sort') || 'name'; },
    get reverse() { return setting('reverse') !== ''; },
    choose: (key, largestFirst) => change({ sort: key, reverse: (key === order.key ? !order.reverse : largestFirst) ? 'true' : '' }),
  };

  async function load() {
    const page = Number(setting('page')) || 1;
    const source = inVHost && setting('vhost') ? inVHost(setting('vhost')) : url;
    try {
      return await get(source, { page, page_size: pageSize, name: setting('search'), sort: order.key, sort_reverse: order.reverse });
    } catch (error) {
      // The list has shrunk, and this page is past its end.
      if (error.status !== 400 || page === 1) throw error;
      view.remember({ page: '' });
      return load();
    }
  }

  function render(page) {
    if (page.total_count === 0) return empty(picture, `No ${noun} yet`, advice);
    if (page.filtered_count === 0) return empty('search', 'Nothing matches', `No name contains “${setting('search')}”.`);
    const first = (page.page - 1) * pageSize;
    const turn = (label, to) => button(label, () => change({ page: to }), { disabled: to < 1 || to > page.page_count });
    return h('div', table(columns, page.items, order), h('footer',
      muted(`${count(first + 1)}–${count(first + page.item_count)} of ${count(page.filtered_count)}`),
      page.page_count > 1 && h('div.actions', turn('Previous', page.page - 1), turn('Next', page.page + 1))));
  }

  return h('section.card',
    h('div.toolbar',
      searchBox(`Search ${noun}`, setting('search'), (search) => change({ search })),
      inVHost && vhostFilter(setting('vhost'), (vhost) => change({ vhost }))),
    view.live(load, render));
}

function vhostFilter(chosen, onchange) {
  const all = ['', 'All virtual hosts'];
  const element = h('select', { 'aria-label': 'Virtual host', onchange: () => onchange(element.value) }, options([all]));
  // If this fails, so does the list beside it, which says why.
  vhostNames().then((names) => patch(element, options([all, ...names], chosen)), () => {});
  return element;
}
