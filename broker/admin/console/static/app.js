import { APIError, session } from './lib/api.js';
import { h } from './lib/dom.js';
import { icon } from './lib/icons.js';
import { button, empty, heading, toast } from './lib/parts.js';
import { failure, View } from './lib/view.js';
import { connectionPage, connectionsPage } from './pages/connections.js';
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
  { path: 'policies', label: 'Policies', icon: 'policy', page: policiesPage },
  { path: 'limits', label: 'Limits', icon: 'limit', page: limitsPage },
  { path: 'users', label: 'Users', icon: 'user', page: usersPage, detail: userPage, admin: true },
  { path: 'vhosts', label: 'Virtual hosts', icon: 'vhost', page: vhostsPage, admin: true },
  { path: 'definitions', label: 'Definitions', icon: 'definitions', page: definitionsPage, admin: true },
];

const app = document.getElementById('app');
const root = document.documentElement;
let view;

function toggleTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  root.dataset.theme = dark ? 'light' : 'dark';
  localStorage.setItem('warren.theme', root.dataset.theme);
}

function showShell() {
  const links = (admin) => sections.filter((section) => !!section.admin === admin)
    .map((section) => h('a', { href: `#/${section.path}` }, icon(section.icon), section.label));
  const iconButton = (label, name, onclick) => button('', onclick, { icon: name, kind: 'quiet', title: label, 'aria-label': label });
  app.replaceChildren(h('div.shell',
    button('Skip to content', () => document.querySelector('main').focus(), { kind: 'skip' }),
    h('aside',
      h('a.brand', { href: '#/' }, h('img', { src: 'logo.svg', alt: '' }), 'Warren'),
      h('nav', { 'aria-label': 'Main' }, links(false), session.isAdministrator && [h('h2', 'Administration'), links(true)]),
      h('div.account', h('bdi', session.user.name),
        iconButton('Switch between light and dark', 'theme', toggleTheme),
        iconButton('Log out', 'leave', () => session.end()))),
    h('div.content', h('p', { id: 'outage', role: 'alert', hidden: true }), h('main.stack', { tabindex: -1 }))));
  showPage();
}

function leavePage() {
  view?.close();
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

async function showPage() {
  const main = document.querySelector('main.stack');
  if (!main) return;
  leavePage();
  const [address, query] = location.hash.replace(/^#\/?/, '').split('?');
  const [first, ...names] = address.split('/').map(nameIn);
  const section = sections.find((s) => s.path === first);
  const page = names.length > 0 ? section?.detail : section?.page;
  for (const link of document.querySelectorAll('nav a')) link.ariaCurrent = link.hash === `#/${first}` ? 'page' : null;

  const mine = view = new View(new URLSearchParams(query));
  let content;
  try {
    content = page
      ? await page(mine, ...names)
      : [heading('Not found'), h('div.card', empty('search', 'There is no such page', 'Choose one from the menu.'))];
  } catch (error) {
    content = [heading(names.length > 0 ? names.at(-1) : section.label, { parent: names.length > 0 && { href: `#/${first}`, label: section.label } }), failure(error)];
  }
  if (view !== mine) return;
  main.replaceChildren(...[content].flat().filter(Boolean));
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function showLogin(reason) {
  leavePage();
  app.replaceChildren(loginPage(reason, showShell));
  app.querySelector('input').focus();
}

addEventListener('hashchange', showPage);
addEventListener('visibilitychange', () => document.hidden || view?.refresh());
// A dialog that needs the broker in order to open has nowhere else to say why it cannot.
addEventListener('unhandledrejection', (event) => {
  if (!(event.reason instanceof APIError)) return;
  event.preventDefault();
  toast(event.reason.message, 'bad');
});
addEventListener('keydown', (event) => {
  const search = document.querySelector('input[type=search]');
  if (event.key !== '/' || !search || event.target.closest('input, textarea, select, dialog')) return;
  event.preventDefault();
  search.focus();
});

root.dataset.theme = localStorage.getItem('warren.theme') ?? '';
session.onend = showLogin;
await session.resume().catch(() => {});
if (session.user) showShell();
else showLogin();
