import { request, send } from '../lib/api.js';
import { h, patch } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { field } from '../lib/forms.js';
import { icon } from '../lib/icons.js';
import { button, card, heading, table, toast } from '../lib/parts.js';

export function definitionsPage() {
  const outcome = h('div.stack', { role: 'status' });

  async function download() {
    try {
      const url = URL.createObjectURL(await (await request('GET', 'definitions')).blob());
      h('a', { href: url, download: 'definitions.json' }).click();
      URL.revokeObjectURL(url);
    } catch (error) {
      toast(error.message, 'bad');
    }
  }

  async function onsubmit(event) {
    event.preventDefault();
    patch(outcome);
    try {
      patch(outcome, report(await send('POST', event.submitter.value, event.target.elements.file.files[0])));
    } catch (error) {
      patch(outcome, h('p.notice.bad', icon('warning'), error.outcomeUnknown ? error.message : `Nothing was imported. ${error.message}`));
    }
  }

  return [
    heading('Definitions', { about: 'Topology and accounts, without messages, in RabbitMQ’s format.' }),
    h('div.columns',
      card('Import', h('form.padded', { onsubmit },
        h('p', 'Takes a file from Warren or RabbitMQ, all of it or nothing. It deletes nothing and discards no message. A preview says what it would replace.'),
        field('Definitions file', h('input', { type: 'file', name: 'file', accept: '.json,application/json', required: true })),
        h('div.actions',
          h('button', { type: 'submit', value: 'definitions-preview' }, 'Preview'),
          h('button.primary', { type: 'submit', value: 'definitions' }, 'Import')))),
      card('Export', h('div.padded',
        h('p', 'Every virtual host, user, permission, policy, limit, exchange, queue and binding. The file holds password hashes, so keep it private.'),
        h('div.actions', button('Download', download, { icon: 'definitions' }))))),
    outcome,
  ];
}

function report({ dry_run: preview, imported, replaced = [], omitted, new_users: newUsers = [] }) {
  const count = ([kind, n]) => `${format.count(n)} ${(n === 1 ? kind.replace(/ies$/, 'y').replace(/s$/, '') : kind).replace('_', ' ')}`;
  const counts = Object.entries(imported).filter(([, n]) => n > 0).map(count).join(', ') || 'nothing';
  const notes = (title, column, rows) => rows.length > 0 && card(title, table([
    { title: 'Kind', cell: (o) => o.kind },
    { title: 'Name', cell: (o) => o.name },
    { title: 'Virtual host', cell: (o) => o.vhost },
    { title: column, cell: (o) => o.reason },
  ], rows));
  return [
    h('p.notice', icon('definitions'), preview ? `Nothing has changed. The file would import ${counts}.` : `Imported ${counts}.`),
    newUsers.length > 0 && card(preview ? 'Users that would be added' : 'Users that were added', h('p.padded', newUsers.join(', '))),
    notes(preview ? 'Would be replaced' : 'Replaced', 'How', replaced),
    notes('Not carried over', 'What follows', omitted),
  ];
}
