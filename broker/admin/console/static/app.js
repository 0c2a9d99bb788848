import { APIError, get, session, tokenKey } from './lib/api.js';
import { exact, h } from './lib/dom.js';
import * as format from './lib/format.js';
import { icon } from './lib/icons.js';
import { button, empty, heading, lastAddresses, toast } from './lib/parts.js';
import { LiveFeed, placeholder, View } from './lib/view.js';
import { channelsPage, connectionPage, connectionsPage } from './pages/connections.js';
import { definitionsPage } from './pages/definitions.js';
import { exchangePage, exchangesPage } from './pages/exchanges.js';
import { limitsPage } from './pages/limits.js';
import { loginPage } from './pages/login.js';
import { overviewPage } from './pages/overview.js';
import { policiesPage } from './pages/policies.js';
import { queuePage } from './pages/queue.js';
import { queuesPage } from './pages/queues.js';
import { topologyPage } from './pages/topology.js';
import { userPage, usersPage } from './pages/users.js';
import { vhostsPage } from './pages/vhosts.js';

const sections = [
  { path: '', label: 'Overview', icon: 'overview', page: overviewPage },
  { path: 'topology', label: 'Topology', icon: 'topology', page: topologyPage },
  { path: 'queues', label: 'Queues', icon: 'queue', page: queuesPage, detail: queuePage },
  { path: 'exchanges', label: 'Exchanges', icon: 'exchange', page: exchangesPage, detail: exchangePage },
  { path: 'connections', label: 'Connections', icon: 'connection', page: connectionsPage, detail: connectionPage },
  { path: 'channels', label: 'Channels', icon: 'channel', page: channelsPage },
  { path: 'policies', label: 'Policies', icon: 'policy', page: policiesPage },
  { path: 'limits', label: 'Limits', icon: 'limit', page: limitsPage },
  { path: 'vhosts', label: 'Virtual hosts', icon: 'vhost', page: vhostsPage },
  { path: 'users', label: 'Users', icon: 'user', page: usersPage, detail: userPage, admin: true },
  { path: 'definitions', label: 'Definitions', icon: 'definitions', page: definitionsPage, admin: true },
];

const app = document.getElementById('app');
const root = document.documentElement;
let view;
let identity;

function toggleTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  root.dataset.theme = dark ? 'light' : 'dark';
  localStorage.setItem('warren.theme', root.dataset.theme);
}

const logOut = () => session.end().catch((error) => {
  if (error.isOutage) toast('You are logged out here, but the broker could not be told. It ends the session within 12 hours.', 'warn');
});

function showShell() {
  const links = (admin) => sections.filter((section) => !!section.admin === admin)
    .map((section) => h('a', { href: `#/${section.path}` }, icon(section.icon), section.label));
  const iconButton = (label, name, action) => button('', action, { icon: name, kind: 'quiet', title: label, 'aria-label': label });
  app.replaceChildren(h('div.shell',
    button('Skip to content', () => document.querySelector('main').focus(), { kind: 'skip' }),
    h('aside',
      h('a.brand', { href: '#/' }, h('img', { src: 'logo.svg', alt: '' }), 'Warren'),
      h('nav', { 'aria-label': 'Main' }, links(false), session.isAdministrator && [h('h2', 'Administration'), links(true)]),
      h('div.account', exact(session.user.name),
        iconButton('Switch between light and dark', 'theme', toggleTheme),
        iconButton('Log out', 'leave', logOut))),
    h('div.content', h('main.stack', { tabindex: -1 }))));
  showPage();
}

function leavePage() {
  if (view?.list) lastAddresses.set(view.list, `#/${view.list}${view.query.size ? `?${view.query}` : ''}`);
  view?.close();
  view = null;
  document.querySelector('dialog')?.close();
}

/** nameIn undoes the escaping of path. An address that was typed may have a stray %. */
function nameIn(segment) {
  try {
    return decodeURIComponent(segment.replace(/;$/, ''));
  } catch {
    return segment;
  }
}

function showPage() {
  const main = document.querySelector('main.stack');
  if (!main) return;
  leavePage();
  const [address, query] = location.hash.replace(/^#\/?/, '').split('?');
  const [first, ...names] = address.split('/').map(nameIn);
  const section = sections.find((s) => s.path === first);
  const page = names.length > 0 ? section?.detail : section?.page;
  for (const link of document.querySelectorAll('nav a')) link.ariaCurrent = link.hash === `#/${first}` ? 'page' : null;

  view = new View(new URLSearchParams(query));
  view.list = names.length === 0 && first;
  const content = page && names.length >= page.length - 1
    ? page(view, ...names)
    : [heading('Not found'), h('div.card', empty('search', 'There is no such page', 'Choose one from the menu.'))];
  main.replaceChildren(...[content].flat().filter(Boolean));
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** follow keeps the menu true to who is logged in, and tells of a new leader. */
function follow() {
  const [before, user] = [session.user, identity.data];
  if (!identity.isReady) {
    if (!before) app.replaceChildren(h('main.login', placeholder(identity.error)));
    return;
  }
  session.user = user;
  if (user.leader && !identity.outage) session.clockOffset = user.leader.now - identity.loadedAt;
  if (before?.leader && user.leader && before.leader.since !== user.leader.since) {
    toast(`The leader changed at ${format.clock(user.leader.since)}. It is now ${user.leader.node}.`, 'warn');
  }
  if (before?.name === user.name && String(before.tags) === String(user.tags)) return;
  if (before) toast(`Your role has changed to ${user.tags.join(', ')}.`);
  showShell();
}

/** begin shows what the token calls for: the login form, or the console of its user. */
function begin(reason) {
  leavePage();
  identity?.close();
  lastAddresses.clear();
  session.user = null;
  if (session.token) {
    identity = new LiveFeed(() => get('whoami', { 'with-leader': true }));
    identity.subscribe(follow);
  } else {
    app.replaceChildren(loginPage(reason));
    app.querySelector('input').focus();
  }
}

addEventListener('hashchange', showPage);
addEventListener('storage', ({ key }) => (key === tokenKey || key === null) && begin());
addEventListener('unhandledrejection', (event) => {
  if (!(event.reason instanceof APIError)) return;
  event.preventDefault();
  toast(event.reason.message, 'bad');
});
addEventListener('keydown', (event) => {
  const search = [...document.querySelectorAll('input[type=search]')].find((box) => box.checkVisibility());
  if (event.key !== '/' || !search || event.target.closest('input, textarea, select, dialog')) return;
  event.preventDefault();
  search.focus();
});

root.dataset.theme = localStorage.getItem('warren.theme') ?? '';
session.onchange = begin;
begin();
