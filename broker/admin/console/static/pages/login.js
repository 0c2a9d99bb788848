import { session } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import { field, input } from '../lib/forms.js';
import { whileBusy } from '../lib/parts.js';

export function loginPage(reason) {
  document.title = 'Log in · Warren';
  const problem = h('p.problem', { role: 'alert' }, reason);
  const confirm = h('button.primary', { type: 'submit' }, 'Log in');
  function onsubmit(event) {
    event.preventDefault();
    whileBusy(confirm, () => logIn(event.target.elements));
  }
  async function logIn({ username, password }) {
    try {
      await session.start(username.value, password.value);
    } catch (error) {
      patch(problem, error.message);
      password.select();
    }
  }
  return h('main.login', h('form.card', { onsubmit },
    h('h1.brand', h('img', { src: 'logo.svg', alt: '' }), 'Warren'),
    field('Username', input('username', { required: true, autocomplete: 'username' })),
    field('Password', input('password', { type: 'password', required: true, autocomplete: 'current-password' })),
    problem,
    confirm,
    h('small', 'Under Kubernetes, the first login is in the Secret ', h('code', '<broker>-default-user'), '.')));
}
