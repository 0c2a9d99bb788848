import { session } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import { field, input } from '../lib/forms.js';

export function loginPage(reason, done) {
  document.title = 'Log in · Warren';
  const problem = h('p.problem', { role: 'alert' }, reason);
  async function onsubmit(event) {
    event.preventDefault();
    const { username, password } = event.target.elements;
    try {
      await session.start(username.value, password.value);
      done();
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
    h('button.primary', { type: 'submit' }, 'Log in'),
    h('small', 'Under Kubernetes, the first login is in the Secret ', h('code', '<broker>-default-user'), '.')));
}
