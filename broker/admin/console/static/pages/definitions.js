import { path, request, send } from '../lib/api.js';
import { exact, h, patch } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { field } from '../lib/forms.js';
import { list, vhostChooser } from '../lib/list.js';
import { button, card, heading, notice, saveFile, whileBusy } from '../lib/parts.js';
import { Feed } from '../lib/view.js';

const inVHost = (url, vhost) => (vhost ? url + path`/${vhost}` : url);

export function definitionsPage(view) {
  const outcome = h('div.stack', { role: 'status' });
  const clear = () => patch(outcome);
  const into = vhostChooser(view, '', clear, 'Those that the file names', 'Into the virtual host');
  const from = vhostChooser(view, '', () => {}, 'The whole broker', 'What to export');
  const file = h('input', { type: 'file', accept: '.json,application/json', required: true, onchange: clear });

  const download = async () => saveFile('definitions.json', await (await request('GET', inVHost('definitions', from.value))).blob());

  async function upload(url) {
    clear();
    try {
      outcome.replaceChildren(...report(view, await send('POST', inVHost(url, into.value), file.files[0])).filter(Boolean));
      // Another press would import it again.
      if (url === 'definitions') file.value = '';
    } catch (error) {
      patch(outcome, notice('bad', error.outcomeUnknown ? error.message : `Nothing was imported. ${error.message}`));
    }
  }

  function onsubmit(event) {
    event.preventDefault();
    if (!event.target.querySelector('[aria-busy]')) whileBusy(event.submitter, () => upload(event.submitter.value));
  }

  return [
    heading('Definitions', { about: 'Topology and accounts, without messages, in RabbitMQ’s format.' }),
    h('div.columns',
      card('Import', h('form.padded', { onsubmit },
        h('p', 'Takes a file from Warren or RabbitMQ, all of it or nothing. It deletes nothing and discards no message. A preview says what it would replace.'),
        field('Definitions file', file),
        field('Into the virtual host', into),
        h('div.actions',
          h('button', { type: 'submit', value: 'definitions-preview' }, 'Preview'),
          h('button.primary', { type: 'submit', value: 'definitions' }, 'Import')))),
      card('Export', h('div.padded',
        h('p', 'Every virtual host, user, permission, policy, limit, exchange, queue and binding. The file holds password hashes, so keep it private.'),
        field('What to export', from),
        h('div.actions', button('Download', download, { icon: 'download' }))))),
    outcome,
  ];
}

function report(view, { dry_run: preview, imported, replaced, omitted, new_users: newUsers = [] }) {
  const count = ([kind, n]) => `${format.count(n)} ${(n === 1 ? kind.replace(/ies$/, 'y').replace(/s$/, '') : kind).replace('_', ' ').replace('vhost', 'virtual host')}`;
  const counts = Object.entries(imported).filter(([, n]) => n > 0).map(count).join(', ') || 'nothing';
  const text = (o) => `${o.kind} ${o.vhost} ${o.name} ${o.reason}`;
  const notes = (title, column, rows) => rows?.length > 0 && list(view, {
    title,
    noun: 'these',
    from: new Feed(rows),
    rows: (all) => all,
    key: text,
    text,
    columns: [
      { title: 'Name', sort: (o) => o.name, cell: (o) => exact(o.name ?? '') },
      { title: 'Kind', sort: (o) => o.kind, cell: (o) => o.kind },
      { title: 'Virtual host', cell: (o) => exact(o.vhost ?? '') },
      { title: column, cell: (o) => h('p.prose', o.reason) },
    ],
  });
  return [
    notice(preview ? null : 'good', preview ? `Nothing has changed. The file would import ${counts}.` : `Imported ${counts}.`),
    newUsers.length > 0 && card(preview ? 'Users that would be added' : 'Users that were added', h('p.padded', newUsers.join(', '))),
    notes(preview ? 'Would be replaced' : 'Replaced', 'How', replaced),
    notes('Not carried over', 'What follows', omitted),
  ];
}
