import { svg } from './dom.js';

const outlines = {
  overview: 'M3 12h4l3-8 4 16 3-8h4',
  topology: 'M3 9.5h5v5H3zM16 3.5h5v5h-5zM16 15.5h5v5h-5zM8 12c5 0 3-6 8-6M8 12c5 0 3 6 8 6',
  queue: 'M3 7h18v10H3zM9 7v10M13 7v10M17 7v10',
  exchange: 'M3 12h6c4 0 4-6 8-6h4M9 12c4 0 4 6 8 6h4M18 3l3 3-3 3M18 15l3 3-3 3',
  connection: 'M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3',
  channel: 'M4 8h16M16 4l4 4-4 4M20 16H4M8 12l-4 4 4 4',
  user: 'M8 8a4 4 0 1 0 8 0 4 4 0 0 0-8 0M4 21c0-4 3.5-6 8-6s8 2 8 6',
  vhost: 'M12 3l9 5-9 5-9-5zM3 12l9 5 9-5M3 16l9 5 9-5',
  definitions: 'M6 3h8l5 5v13H6zM14 3v5h5M9 13h7M9 17h7',
  policy: 'M4 7h9M17 7h3M4 17h3M11 17h9M13 7a2 2 0 1 0 4 0 2 2 0 0 0-4 0M7 17a2 2 0 1 0 4 0 2 2 0 0 0-4 0',
  limit: 'M4.2 18.5a9 9 0 1 1 15.6 0zM12 14l4-5',
  add: 'M12 5v14M5 12h14',
  publish: 'M21 3L10 14M21 3l-7 18-4-7-7-4z',
  refresh: 'M20 12a8 8 0 1 1-3-6.2L20 8M20 3v5h-5',
  move: 'M9 4L4 9l5 5M4 9h10a6 6 0 0 1 0 12h-3',
  search: 'M4 11a7 7 0 1 0 14 0 7 7 0 0 0-14 0M16 16l5 5',
  warning: 'M12 3l10 18H2zM12 10v5M12 18v.1',
  info: 'M3 12a9 9 0 1 0 18 0 9 9 0 0 0-18 0M12 11v6M12 7.5v.1',
  download: 'M12 4v11M7 11l5 5 5-5M5 20h14',
  lock: 'M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4',
  theme: 'M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5',
  leave: 'M10 4H5v16h5M10 12h11M17 8l4 4-4 4',
};

export const icon = (name, attributes) =>
  svg('svg.icon', { viewBox: '0 0 24 24', 'aria-hidden': 'true', ...attributes }, svg('path', { d: outlines[name] }));
