import { get, send } from './api.js';
import { h, patch } from './dom.js';
import { button, toast } from './parts.js';

export const field = (label, control, hint) => h('label.field', h('span', label), control, hint && h('small', hint));

export const input = (name, attributes) =>
  h('input', { name, type: 'text', autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...attributes });

/** Each option is a value, or [value, label]. */
export const options = (choices, chosen) => choices.map((choice) => {
  const [value, label = value] = [choice].flat();
  return h('option', { value, selected: value === chosen }, label);
});

export const select = (name, choices, chosen, attributes) => h('select', { name, ...attributes }, options(choices, chosen));

export const checkbox = (name, label, checked) => h('label.check', h('input', { type: 'checkbox', name, checked }), label);

export const row = (...fields) => h('div.row', fields);

export const pairsField = (label, name, placeholder) =>
  field(label, input(name, { placeholder, class: 'mono' }), 'name=value, separated by commas. Quote a number to keep it text.');

export const vhostNames = async () => (await get('vhosts')).map((vhost) => vhost.name);

/**
 * ask opens a dialog. submit gets the fields' values and returns what to announce;
 * if it throws, the dialog stays open with the reason.
 */
export function ask({ title, body, action, danger, submit, done }) {
  const problem = h('p.problem', { role: 'alert' });
  const confirm = h('button', { type: 'submit', class: danger ? 'danger solid' : 'primary' }, action);
  const closed = new AbortController();
  const dialog = h('dialog', { 'aria-labelledby': 'dialog-title' }, h('form', { onsubmit },
    h('h2', { id: 'dialog-title' }, title), body, problem,
    h('div.actions', button('Cancel', () => dialog.close(), { autofocus: danger }), confirm)));

  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    patch(problem);
    try {
      const outcome = await submit(Object.fromEntries(new FormData(event.target)), closed.signal);
      dialog.close();
      if (outcome) toast(outcome);
      done?.();
    } catch (error) {
      patch(problem, error.message);
      confirm.disabled = false;
    }
  }

  dialog.addEventListener('close', () => {
    closed.abort();
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.showModal();
}

/** askToDelete deletes what is at url once the user agrees, and then leaves its page for the list. */
export const askToDelete = ({ noun, name, consequences, url, list }) => ask({
  title: `Delete this ${noun}?`,
  action: 'Delete',
  danger: true,
  body: h('p', 'This deletes ', named(name), ` ${consequences}`),
  async submit() {
    await send('DELETE', url);
    location.hash = list;
    return `The ${noun} is deleted.`;
  },
});

export const named = (name) => h('strong', h('bdi', name));
