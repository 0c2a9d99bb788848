// The small pieces that pages are made of.

import { path, session } from './api.js';
import { exact, h } from './dom.js';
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
  /** list is the way back to a list, with the search, order and page that it was left with. */
  list: (section) => lastAddresses.get(section) ?? `#/${section}`,
};

export const lastAddresses = new Map();

export const link = (target, text) => h('a.name', { href: target }, exact(text));
export const queueLink = (vhost, name) => link(href.queue(vhost, name), name);
export const exchangeLink = (vhost, name) => link(href.exchange(vhost, name), format.exchangeName(name));
export const named = (name) => h('strong', exact(name));
export const code = (text) => h('code', exact(text));
export const muted = (...text) => h('span.muted', text);

/** target names exactly what an action is about. */
export const target = (noun, name, vhost) => [`the ${noun} `, named(name), ' in the virtual host ', named(vhost)];

/** whileBusy marks a control as busy while an action runs, and does nothing if it is so already. */
export async function whileBusy(control, action) {
  if (control.hasAttribute('aria-busy')) return;
  const result = action();
  if (!(result instanceof Promise)) return;
  control.setAttribute('aria-busy', 'true');
  await result.finally(() => control.removeAttribute('aria-busy'));
}

/** A button whose action fails says so in a toast. */
export const button = (label, action, { icon: name, kind, ...attributes } = {}) =>
  h('button', { type: 'button', key: label, class: kind, onclick: ({ currentTarget }) => whileBusy(currentTarget, () => action(currentTarget)), ...attributes }, name && icon(name), label);

export const badge = (text, tone, title) => h('span.badge', { class: tone, title }, text);

export const managedBadge = (owner) => !!owner && badge([icon('lock'), 'managed'], 'accent', `Managed by ${owner}`);

/** A notice is a sentence that stands out, perhaps with buttons. The tone is good, warn, bad or null. */
export const notice = (tone, text, ...actions) =>
  h('div.notice', { class: tone }, icon(tone === 'warn' || tone === 'bad' ? 'warning' : 'info'), h('p', text), actions);

export const managedNotice = (owner) => !!owner &&
  h('div.notice', icon('lock'), h('p', 'Managed by ', code(owner), '. Change or delete it through that resource.'));

/** figure dims a zero, so that the eye finds the numbers that matter. */
export const figure = (n, show = format.count) => (n ? show(n) : muted(show(0)));

export const rateOf = (object, counter) => object.message_stats?.[`${counter}_details`]?.rate ?? 0;

export const age = (time) => format.duration(session.now() - time);

/** parent is the label of the list that a page belongs to. */
export function heading(title, { parent, about, actions } = {}) {
  document.title = `${title} · Warren`;
  return h('header.heading',
    h('div',
      parent && h('a.parent', { href: href.list(parent.toLowerCase()) }, parent),
      h('h1', exact(title)),
      about && h('p.about', about)),
    h('div.actions', actions));
}

export const card = (title, content, ...aside) =>
  h('section.card', { key: title, 'aria-label': title }, h('header', h('h2', title), h('div.actions', aside)), content);

export const empty = (picture, title, advice) =>
  h('div.empty', picture && icon(picture), h('strong', title), h('p', advice));

export const tiles = (...items) => h('dl.tiles', items.filter(Boolean).map(([label, value, note]) =>
  h('div.card', h('dt', label), h('dd', { 'data-figure': label }, value), note && h('dd.note', note))));

export const facts = (items) =>
  h('dl.facts', items.filter(Boolean).map(([label, value]) => h('div', h('dt', label), h('dd', value))));

/** literal shows one of the broker's typed fields. */
export const literal = (field) => h('code', { title: field.type }, exact(field.literal));

export const gauge = (label, used, limit, show) => {
  const share = limit > 0 ? Number(used) / Number(limit) : 1;
  return h('label.gauge', { class: share >= 1 ? 'bad' : share >= 0.8 && 'warn' }, label && h('span', label), muted(`${show(used)} of ${show(limit)}`), h('progress', { value: share, max: 1 }));
};

/** toast announces an outcome. Bad news stays until it is dismissed. */
export function toast(text, tone) {
  const toasts = document.getElementById('toasts');
  const element = h('div.toast', { class: tone }, h('p', text), tone && button('Dismiss', () => element.remove()));
  [...toasts.children].find((other) => other.textContent === element.textContent)?.remove();
  toasts.append(element);
  if (!tone) setTimeout(() => element.remove(), 6000);
}

export function saveFile(name, blob) {
  const url = URL.createObjectURL(blob);
  h('a', { href: url, download: name }).click();
  URL.revokeObjectURL(url);
}
