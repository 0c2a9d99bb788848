// The one way to list.

import { get } from './api.js';
import { h, patch } from './dom.js';
import { count } from './format.js';
import { input, options, vhostNames } from './forms.js';
import { icon } from './icons.js';
import { button, empty, muted } from './parts.js';

/**
 * list is a table with a search, an order and pages, all of which are kept in the address.
 *
 *   url       where the broker searches, sorts and pages it; it may be a function of the chosen virtual host
 *   from      or else a feed, with rows(data) and the text(row) to search
 *   columns   {title, cell(row), number, sort, largestFirst}; sort is the broker's name of a field, or with from a function of the row
 *   key(row)  tells the rows apart, so that the focus stays with its row
 *   sort      with reverse, the first order
 *   title     makes it one card of several on a page, which has a search box only when it is long
 *   none      is shown if it has no rows
 */
export function list(view, spec) {
  const { title, noun, columns, key, none, actions } = spec;
  const size = title ? 10 : 50;
  const inAddress = (name) => (title ? `${title.toLowerCase().replaceAll(' ', '-')}.${name}` : name);
  const setting = (name) => view.setting(inAddress(name));
  const remember = (settings) => view.remember(Object.fromEntries(Object.entries(settings).map(([name, value]) => [inAddress(name), value])));
  const asked = () => ({
    page: Math.max(1, Number.parseInt(setting('page')) || 1),
    search: setting('search').trim(),
    sort: setting('sort') || (spec.sort ?? ''),
    reverse: setting('sort') ? setting('reverse') !== '' : !!spec.reverse,
  });

  async function load() {
    const { page, search, sort, reverse } = asked();
    const url = spec.url instanceof Function ? spec.url(setting('vhost')) : spec.url;
    const fetchPage = (number) => get(url, { ...spec.query, page: number, page_size: size, search, sort, sort_reverse: reverse });
    return fetchPage(page).catch(async (error) => {
      if (error.status !== 400 || page === 1) throw error;
      // The list has shrunk, and this page is past its end.
      return fetchPage(Math.max(1, (await fetchPage(1)).page_count));
    });
  }

  const feed = spec.from ?? view.watch(load);
  const pageOf = (data) => (spec.from ? localPage(spec, spec.rows(data), asked(), size) : data);

  async function change(settings) {
    remember({ page: '', ...settings });
    await (spec.from ? feed.draw() : feed.refresh());
  }

  async function turn(page) {
    await change({ page: page > 1 && page });
    if (element.getBoundingClientRect().top < 0) element.scrollIntoView();
  }

  function render(data) {
    const page = pageOf(data);
    const { search, sort, reverse } = asked();
    if (title) searchField.hidden = page.total_count <= size && !search;
    if (page.total_count === 0) return none?.cloneNode(true);
    if (page.filtered_count === 0) return empty(!title && 'search', 'Nothing matches', `None of the ${count(page.total_count)} has “${search}”.`);
    const choose = (field, largestFirst) => change({ sort: field, reverse: (field === sort ? !reverse : largestFirst) && 'true' });
    return h('div', table(columns, page.items, key, { sort, reverse, choose }),
      (!title || page.page_count > 1) && pager({ page: page.page, size, shown: page.items.length, total: page.filtered_count }, turn));
  }

  const searchField = searchBox(`Search ${noun}`, setting('search'), (search) => change({ search }));
  searchField.hidden = !!title;
  const element = h('section.card', { 'aria-label': title ?? noun, tabindex: -1 },
    title
      ? h('header', h('h2', title), h('div.actions', searchField, actions))
      : h('div.toolbar', searchField, h('div.actions', actions, spec.url instanceof Function && vhostChooser(view, setting('vhost'), (vhost) => change({ vhost }), 'All virtual hosts'))),
    feed.show(render));
  return element;
}

const sortName = ({ title, sort }) => (sort instanceof Function ? title.toLowerCase() : sort);

/** localPage does for rows that are here what the broker does for those that it has. */
function localPage({ columns, text }, rows, { page, search, sort, reverse }, size) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const found = rows.filter((row) => words.every((word) => text(row).toLowerCase().includes(word)));
  const by = columns.find((column) => column && sortName(column) === sort)?.sort;
  if (by) found.sort((a, b) => (reverse ? -1 : 1) * ((by(a) > by(b)) - (by(a) < by(b))));
  const pages = Math.ceil(found.length / size);
  const number = Math.min(page, pages);
  return { items: found.slice((number - 1) * size, number * size), page: number, page_count: pages, filtered_count: found.length, total_count: rows.length };
}

/** table alone is for a few rows that can never be many. On a narrow screen each row folds, with the titles as labels. */
export function table(columns, rows, key, order) {
  const shown = columns.filter(Boolean);
  function head(column) {
    const name = order && sortName(column);
    return h('th', { scope: 'col', class: column.number && 'number', 'aria-sort': !!name && name === order.sort && (order.reverse ? 'descending' : 'ascending') },
      name ? button(column.title, () => order.choose(name, column.largestFirst ?? column.number), { kind: 'sort' }) : column.title ?? h('span.unseen', 'Actions'));
  }
  return h('div.scroll', h('table',
    h('thead', h('tr', shown.map(head))),
    h('tbody', rows.map((row) => h('tr', { key: key(row) },
      shown.map(({ title, cell, number }) => h('td', { class: number && 'number', 'data-label': title }, cell(row))))))));
}

/** pager says which rows are shown, and leads to any other page. */
export function pager({ page, size, shown, total }, turn, note) {
  const pages = Math.ceil(total / size);
  const first = (page - 1) * size;
  const step = (label, to) => button(label, () => turn(to), { disabled: to < 1 || to > pages });
  const onchange = ({ target }) => turn(Math.min(Math.max(1, Math.trunc(target.value) || 1), pages));
  return h('footer', muted(`${count(first + 1)}–${count(first + shown)} of ${count(total)}`, note),
    pages > 1 && h('div.actions', step('Previous', page - 1),
      h('label.page', 'Page', input(null, { inputmode: 'numeric', value: page, onchange }), `of ${count(pages)}`),
      step('Next', page + 1)));
}

/** debounced waits for a pause in the typing. */
export function debounced(act) {
  let timer;
  return ({ target }) => {
    clearTimeout(timer);
    timer = setTimeout(() => target.isConnected && act(target), 150);
  };
}

export const searchBox = (label, value, onchange) => h('div.search', icon('search'),
  input('search', { type: 'search', value, placeholder: label, 'aria-label': label, oninput: debounced((target) => onchange(target.value)) }), h('kbd', '/'));

/** vhostChooser has a first choice for no virtual host if that is given a label. */
export function vhostChooser(view, chosen, onchange, all, label = 'Virtual host') {
  const element = h('select', { 'aria-label': label, onchange: () => onchange(element.value) });
  const names = view.watch(vhostNames, { interval: () => 30_000 });
  names.subscribe(() => {
    const current = element.options.length > 0 ? element.value : chosen;
    patch(element, options([...all ? [['', all]] : [], ...new Set([...names.data ?? [], current].filter(Boolean))]));
    element.value = current;
  });
  return element;
}
