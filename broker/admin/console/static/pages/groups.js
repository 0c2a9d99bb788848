// The message groups of a queue.

import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import * as format from '../lib/format.js';
import { table } from '../lib/list.js';
import { badge, card, code, empty, figure, muted } from '../lib/parts.js';

const tones = { retrying: 'warn', 'dead-lettering': 'warn', delivered: 'accent' };

const groupsTable = (groups) => table([
  { title: 'Key', cell: (group) => code(group.key) },
  { title: 'First message', cell: (group) => badge(group.state, tones[group.state]) },
  { title: 'Messages', number: true, cell: (group) => figure(group.messages) },
  { title: 'Attempts', number: true, cell: (group) => figure(group.attempts) },
  { title: 'Held for', number: true, cell: (group) => figure(group.held_ms, format.duration) },
], groups, (group) => group.key);

export const groupsCard = (view, url) => view.watch(() => get(`${url}/groups`, { limit: 10 })).show((found) => h('div.columns',
  card('Deepest groups', [
    found.deepest?.length > 0 ? groupsTable(found.deepest) : empty(null, 'No groups', 'No message with a key is waiting.'),
    h('footer', muted([
      format.plural(found.groups, 'group'),
      found.ungrouped > 0 && `${format.plural(found.ungrouped, 'message')} with no key`,
      found.unsorted > 0 && `${format.count(found.unsorted)} not sorted into groups yet`,
      found.paused && 'paused until the keys of earlier deliveries are known',
    ].filter(Boolean).join(' · '))),
  ], muted('by ', code(found.group_by))),
  card('Stuck groups',
    found.stuck?.length > 0 ? groupsTable(found.stuck) : empty(null, 'None is stuck', 'A group is stuck while its first message keeps failing, or is held for long.'),
    found.stuck_groups > found.stuck?.length && muted(`the worst ${found.stuck.length} of ${format.count(found.stuck_groups)}`))));
