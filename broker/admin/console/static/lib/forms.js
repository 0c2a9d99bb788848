// The one way to act, and the fields that it asks with.

import { find, get, toJSON } from './api.js';
import { h, patch } from './dom.js';
import { quantities } from './format.js';
import { button, toast, whileBusy } from './parts.js';
import { LiveFeed } from './view.js';

export const field = (label, control, hint) => h('label.field', h('span', label), control, hint && h('small', hint));

export const input = (name, attributes) =>
  h('input', { name, type: 'text', autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...attributes });

/** Each option is a value, or [value, label]. */
export const options = (choices, chosen) => choices.map((choice) => {
  const [value, label = value] = [choice].flat();
  return h('option', { key: value, value, selected: value === chosen }, label);
});

export const select = (name, choices, chosen, attributes) => h('select', { name, ...attributes }, options(choices, chosen));

export const checkbox = (name, label, checked) => h('label.check', h('input', { type: 'checkbox', name, checked }), label);

export const row = (...fields) => h('div.row', fields);

export const pairsHint = 'name=value, with commas between. 7, 7.0, "7", true, [a, b] and 0x00ff are different types.';

/** pairs is what to send for typed name=value text. The broker reads it, since JSON would lose types. */
export function pairs(text) {
  if (text.trim() && !text.includes('=')) throw new Error(`Write “${text.trim()}” as name=value.`);
  return text.trim() || undefined;
}

/** readNumber reads a kind of quantity, or says in plain words what is wrong with it. */
export function readNumber(label, text, { kind, min = 0, max = Infinity }) {
  const { read, show, like } = quantities[kind];
  const value = read(text);
  if (value === null) throw new Error(`${label} must be ${like}.`);
  if (value < min) throw new Error(min === 0 ? `${label} cannot be negative.` : `${label} must be at least ${show(min)}.`);
  if (value > max) throw new Error(`${label} must be at most ${show(max)}.`);
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

let suggestionLists = 0;

/** suggesting is an input that offers the names in one of the broker's lists as they are typed. url returns that list's path. */
export function suggesting(name, url, attributes) {
  const choices = h('datalist', { id: `suggestions-${++suggestionLists}` });
  const control = input(name, { list: choices.id, ...attributes });
  let timer;
  const suggest = () => {
    clearTimeout(timer);
    // The field works without them, so a failure needs no word.
    timer = setTimeout(() => get(url(), { page: 1, page_size: 30, search: control.value, columns: 'name' })
      .then(({ items }) => patch(choices, items.map((item) => h('option', { value: item.name || 'amq.default' }))), () => {}), 200);
  };
  control.addEventListener('focus', suggest);
  control.addEventListener('input', suggest);
  return [control, choices];
}

export const vhostNames = async () => (await get('vhosts', { columns: 'name' })).map((vhost) => vhost.name);

/** mustBeNew refuses a name that is taken, which a PUT would accept or overwrite, and one that would pass for another. */
export async function mustBeNew(noun, name, url) {
  if (name !== name.trim()) throw new Error('The name has a space at its start or end.');
  if (url && await find(url)) throw new Error(`There is already ${noun} of that name.`);
}

/** mustBeUnchanged refuses to save a form over what somebody else has done since it was opened. */
export function mustBeUnchanged(noun, before, now, fields) {
  if (!now) throw new Error(`This ${noun} has been deleted meanwhile.`);
  if (fields.some((name) => toJSON(before[name]) !== toJSON(now[name]))) throw new Error(`This ${noun} has been changed meanwhile. Cancel, and look at it again.`);
}

/**
 * ask opens a dialog.
 *
 *   about    {load, render} describes the target, and is kept fresh; nothing can be submitted until it is shown
 *   submit   gets the fields' values and {shown, closed}, the data last described and a signal. It returns what to announce.
 *            If it throws, the dialog stays open with the reason, which is announced if the dialog has been closed.
 *   done     is called after it either way, since a failure too may have changed something
 */
export function ask({ title, about, body, action, danger, submit, done }) {
  const problem = h('p.problem', { role: 'alert' });
  const confirm = h('button', { type: 'submit', class: danger ? 'danger solid' : 'primary' }, action);
  const closing = new AbortController();
  const feed = about && new LiveFeed(about.load, { interval: () => 1000 });
  feed?.subscribe(() => { confirm.disabled = !feed.isReady; });
  const unavailable = (error) => h('p', { class: error ? 'problem' : 'muted' }, error?.message ?? 'Looking…');

  async function run(form) {
    patch(problem);
    try {
      const outcome = await submit(Object.fromEntries(new FormData(form)), { shown: feed?.data, closed: closing.signal });
      dialog.close();
      if (outcome) toast(outcome);
    } catch (error) {
      if (!dialog.open) toast(`${action}: ${error.message}`, 'bad');
      patch(problem, error.message);
      if (error.outcomeUnknown) patch(confirm, `${action} again`);
      feed?.refresh();
    }
    done?.();
  }

  function onsubmit(event) {
    event.preventDefault();
    whileBusy(confirm, () => run(event.target));
  }

  const dialog = h('dialog', { 'aria-labelledby': 'dialog-title' }, h('form', { onsubmit },
    h('h2', { id: 'dialog-title' }, title), feed?.show(about.render, unavailable), body, problem,
    h('div.actions', button('Cancel', () => dialog.close(), { autofocus: danger }), confirm)));
  dialog.addEventListener('close', () => {
    closing.abort();
    feed?.close();
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.showModal();
}

/** leaveFor goes to another page after an action, unless the user has closed its dialog and gone on. */
export function leaveFor(address, closed) {
  if (!closed.aborted) location.hash = address;
}
