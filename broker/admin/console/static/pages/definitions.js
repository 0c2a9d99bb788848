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
    try {
      patch(outcome, report(await send('POST', 'definitions', event.target.elements.file.files[0])));
    } catch (error) {
      patch(outcome, h('p.notice.bad', icon('warning'), error.status === 0 ? error.message : `Nothing was imported. ${error.message}`));
    }
  }

  return [
    heading('Definitions', { about: 'Topology and accounts, without messages, in RabbitMQ’s format.' }),
    h('div.columns',
      card('Import', h('form.padded', { onsubmit },
        h('p', 'Takes a file from Warren or RabbitMQ, all of it or nothing. Passwords keep working, and policies become settings of the queues that they match.'),
        field('Definitions file', h('input', { type: 'file', name: 'file', accept: '.json,application/json', required: true })),
        h('div.actions', h('button.primary', { type: 'submit' }, 'Import')))),
      card('Export', h('div.padded',
        h('p', 'Every virtual host, user, permission, exchange, queue and binding. The file holds password hashes, so keep it private.'),
        h('div.actions', button('Download', download, { icon: 'definitions' }))))),
    outcome,
  ];
}

function report({ imported, omitted }) {
  const counts = Object.entries(imported).filter(([, n]) => n > 0).map(([kind, n]) => format.plural(n, kind.slice(0, -1)));
  return [
    h('p.notice', icon('definitions'), `Imported ${counts.join(', ') || 'nothing'}.`),
    omitted.length > 0 && card('Not carried over', table([
      { title: 'Kind', cell: (o) => o.kind },
      { title: 'Name', cell: (o) => o.name },
      { title: 'Virtual host', cell: (o) => o.vhost },
      { title: 'What follows', cell: (o) => o.reason },
    ], omitted)),
  ];
}
