// What a stream has in place of a queue's counts: offsets, and the positions of its named readers.

import { path, send } from '../lib/api.js';
import { h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { ask, field, input } from '../lib/forms.js';
import { list } from '../lib/list.js';
import { button, empty, figure, named, target, tiles } from '../lib/parts.js';
import { loadQueue } from './queue.js';

export const streamTiles = ({ stream, message_bytes: size, consumers }) => tiles(
  ['Kept', format.count(stream.next_offset - stream.first_offset), format.bytes(size)],
  ['First offset', format.count(stream.first_offset)],
  ['Next offset', format.count(stream.next_offset)],
  ['Consumers', format.count(consumers)]);

export function readersList(view, feed, vhost, name) {
  const urlOf = (reader) => path`queues/${vhost}/${name}/positions/${reader}`;
  const about = (reader, consequence) => ({
    load: async () => ({ position: (await loadQueue(vhost, name)).stream.positions?.find((position) => position.name === reader) }),
    render: ({ position }) => h('p', named(reader), ' reads ', target('stream', name, vhost), '. ', position
      ? `It is at offset ${format.count(position.offset)}, ${format.plural(position.lag, 'message')} behind, with ${format.plural(position.consumers, 'consumer')}. ${consequence}`
      : 'It has no position now.'),
  });

  const set = (reader) => ask({
    title: 'Set this reader’s position',
    action: 'Set position',
    about: about(reader, ''),
    body: field('Read on from', input('offset', { required: true }), 'An offset, first, last or next, a time ago such as 2h, or a time such as 2030-01-02T03:04:05Z.'),
    async submit({ offset }) {
      await send('PUT', urlOf(reader), { offset: format.quantities.count.read(offset) ?? offset.trim() });
      return 'The position is set.';
    },
    done: view.refresh,
  });

  const forget = (reader) => ask({
    title: 'Forget this reader?',
    action: 'Forget',
    danger: true,
    about: about(reader, 'A consumer of that name will start wherever it asks to, as a new one does.'),
    submit: () => send('DELETE', urlOf(reader)),
    done: view.refresh,
  });

  return list(view, {
    title: 'Named readers',
    noun: 'readers',
    from: feed,
    rows: (queue) => queue.stream?.positions ?? [],
    key: (reader) => reader.name,
    text: (reader) => reader.name,
    sort: 'behind',
    reverse: true,
    none: empty(null, 'No named readers', 'A consumer that gives x-stream-consumer-name has its position kept here, and resumes from it.'),
    columns: [
      { title: 'Name', sort: (reader) => reader.name, cell: (reader) => named(reader.name) },
      { title: 'Offset', number: true, cell: (reader) => format.count(reader.offset) },
      { title: 'Behind', number: true, sort: (reader) => reader.lag, cell: (reader) => figure(reader.lag) },
      { title: 'Consumers', number: true, cell: (reader) => figure(reader.consumers) },
      { number: true, cell: (reader) => [button('Set', () => set(reader.name), { kind: 'quiet' }), button('Forget', () => forget(reader.name), { kind: 'quiet danger' })] },
    ],
  });
}
