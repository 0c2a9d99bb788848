// The message groups of a queue.

import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { list } from '../lib/list.js';
import { badge, code, empty, figure, muted } from '../lib/parts.js';

const tones = { retrying: 'warn', 'dead-lettering': 'warn', delivered: 'accent' };
const limit = 200;

const columns = [
  { title: 'Key', sort: (group) => group.key, cell: (group) => code(group.key) },
  { title: 'First message', cell: (group) => badge(group.state, tones[group.state]) },
  { title: 'Messages', number: true, sort: (group) => group.messages, cell: (group) => figure(group.messages) },
  { title: 'Attempts', number: true, sort: (group) => group.attempts, cell: (group) => figure(group.attempts) },
  { title: 'Held for', number: true, sort: (group) => group.held_ms, cell: (group) => figure(group.held_ms, format.duration) },
];

const summary = (found) => h('p.muted', format.plural(found.groups, 'group'), ' by ', code(found.group_by), [
  found.ungrouped > 0 && `${format.plural(found.ungrouped, 'message')} with no key`,
  found.unsorted > 0 && `${format.count(found.unsorted)} not sorted into groups yet`,
  found.paused && 'paused until the keys of earlier deliveries are known',
  found.groups > limit && `the ${limit} deepest are listed, and Find reaches the messages of any other`,
].filter(Boolean).map((text) => ` · ${text}`));

export function groupLists(view, url) {
  const feed = view.watch(() => get(`${url}/groups`, { limit }));
  const groups = { noun: 'groups', from: feed, columns, key: (group) => group.key, text: (group) => group.key };
  return [
    feed.also(summary),
    h('div.columns',
      list(view, { ...groups, title: 'Deepest groups', rows: ({ deepest }) => deepest ?? [], none: empty(null, 'No groups', 'No message with a key is waiting.') }),
      list(view, {
        ...groups,
        title: 'Stuck groups',
        rows: ({ stuck }) => stuck ?? [],
        none: empty(null, 'None is stuck', 'A group is stuck while its first message keeps failing, or is held for long.'),
        actions: feed.also((found) => found.stuck_groups > limit && muted(`the worst ${limit} of ${format.count(found.stuck_groups)}`)),
      })),
  ];
}
