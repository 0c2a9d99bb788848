// The small pieces that pages are made of.

import { path } from './api.js';
import { h } from './dom.js';
import * as format from './format.js';
import { icon } from './icons.js';

/** The API's name for an exchange: the default one has none of its own. */
export const exchangeID = (name) => name || 'amq.default';

export const href = {
  queue: (vhost, name) => path`#/queues/${vhost}/${name}`,
  exchange: (vhost, name) => path`#/exchanges/${vhost}/${exchangeID(name)}`,
  connection: (name) => path`#/connections/${name}`,
  user: (name) => path`#/users/${name}`,
  topology: (query) => `#/topology?${new URLSearchParams(query)}`,
};

export const link = (target, text) => h('a.name', { href: target }, h('bdi', text));
export const queueLink = (vhost, name) => link(href.queue(vhost, name), name);
export const exchangeLink = (vhost, name) => link(href.exchange(vhost, name), format.exchangeName(name));

export const button = (label, onclick, { icon: name, kind, ...attributes } = {}) =>
  h('button', { type: 'button', class: kind, onclick, ...attributes }, name && icon(name), label);

export const badge = (text, tone, title) => h('span.badge', { class: tone, title }, text);

export const managedBadge = (owner) => !!owner && badge([icon('lock'), 'managed'], 'accent', `Managed by ${owner}`);

export const managedNotice = (owner) => !!owner &&
  h('p.notice', icon('lock'), h('span', 'Managed by ', h('code', owner), '. Change or delete it through that resource.'));

export const muted = (text) => h('span.muted', text);

/** figure dims a zero, so that the eye finds the numbers that matter. */
export const figure = (n, show = format.count) => (n ? show(n) : muted(show(0)));

export const rateOf = (object, counter) => object.message_stats?.[`${counter}_details`]?.rate ?? 0;

export function heading(title, { parent, about, actions } = {}) {
  document.title = `${title} · Warren`;
  return h('header.heading',
    h('div',
      parent && h('a.parent', { href: parent.href }, parent.label),
      h('h1', h('bdi', title)),
      about && h('p.about', about)),
    h('div.actions', actions));
}

export const card = (title, content, ...aside) =>
  h('section.card', { 'aria-label': title }, h('header', h('h2', title), h('div.actions', aside)), content);

export const empty = (picture, title, advice) =>
  h('div.empty', picture && icon(picture), h('strong', title), h('p', advice));

export const tiles = (...items) => h('dl.tiles', items.filter(Boolean).map(([label, value, note]) =>
  h('div.card', h('dt', label), h('dd', { 'data-figure': label }, value), note && h('dd.note', note))));

export const facts = (items) =>
  h('dl.facts', items.filter(Boolean).map(([label, value]) => h('div', h('dt', label), h('dd', value))));

/** table takes columns of {title, cell, number, sort}. With an order of {key, reverse, choose}, headings sort. */
export function table(columns, rows, order) {
  const shown = columns.filter(Boolean);
  const head = ({ title, number, sort }) => h('th',
    { scope: 'col', class: number && 'number', 'aria-sort': !!sort && sort === order?.key && (order.reverse ? 'descending' : 'ascending') },
    order && sort ? h('button.sort', { type: 'button', onclick: () => order.choose(sort, number) }, title) : title || h('span.unseen', 'Actions'));
  return h('div.scroll', h('table',
    h('thead', h('tr', shown.map(head))),
    h('tbody', rows.map((row) => h('tr', shown.map(({ cell, number }) => h('td', { class: number && 'number' }, cell(row))))))));
}

const maxRows = 100;

/** firstRows is the query for as much of a list as a shortTable shows. */
export const firstRows = { page: 1, page_size: maxRows };

/** shortTable is a table of the first rows, for lists that are seldom long. */
export const shortTable = (columns, rows, whenEmpty, total = rows.length) => (rows.length === 0 ? whenEmpty : [
  table(columns, rows.slice(0, maxRows)),
  total > maxRows && h('footer', muted(`The first ${maxRows} of ${format.count(total)}`)),
]);

export function toast(text, tone) {
  const element = h('div.toast', { class: tone }, text);
  document.getElementById('toasts').append(element);
  setTimeout(() => element.remove(), 6000);
}
