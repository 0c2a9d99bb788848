// Each scenario has a broker and a browser profile of its own, so several can wait at once.

import { after, describe } from 'node:test';
import { closeBrowser } from './scenario.js';

describe('the console', { concurrency: 4 }, async () => {
  after(closeBrowser);
  for (const topic of ['outages', 'backlogs', 'messages', 'kinds', 'topology', 'forms', 'lists', 'access', 'looks']) await import(`./scenarios/${topic}.js`);
});
