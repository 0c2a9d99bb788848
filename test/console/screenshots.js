// node screenshots.js DIR [SECONDS [NAMES]]: photographs every page, light and dark and at phone width, on a broker with some traffic.

import { setTimeout } from 'node:timers/promises';
import { logIn, patience, startBroker, startBrowser } from './harness.js';
import { declareShop } from './shop.js';

const [dir, seconds = 60, only] = process.argv.slice(2);
const [broker, browser] = await Promise.all([startBroker(), startBrowser()]);

const shop = await broker.channel({ name: 'storefront' });
await declareShop(shop);
await broker.api('PUT', 'users/billing', { password: crypto.randomUUID(), tags: 'management' });
await broker.api('PUT', 'permissions/%2F/billing', { configure: '', write: '^shop$', read: '^invoices$' });
for (const [queue, prefetch, milliseconds] of [['orders', 50, 20], ['invoices', 2, 90], ['emails', 20, 30], ['shipping.express', 10, 10]]) {
  const worker = await broker.channel({ name: `${queue}-worker` });
  await worker.prefetch(prefetch);
  await worker.consume(queue, async (message) => {
    await setTimeout(milliseconds);
    if (message.fields.deliveryTag % 100 === 0) worker.reject(message, false);
    else worker.ack(message);
  });
}
await shop.assertQueue('events', { arguments: { 'x-queue-type': 'stream', 'x-max-age': '7D' } });
await shop.bindQueue('events', 'shop', 'user.*');
const auditor = await broker.channel({ name: 'auditor' });
await auditor.prefetch(5);
await auditor.consume('events', (message) => setTimeout(100).then(() => auditor.ack(message)), { arguments: { 'x-stream-consumer-name': 'audit', 'x-stream-offset': 'first' } });
await shop.assertQueue('payouts', { arguments: { 'x-queue-type': 'quorum', 'x-group-by': 'header:customer', 'x-delayed-retry-min': 2000 } });
const cashier = await broker.channel({ name: 'cashier' });
await cashier.prefetch(4);
await cashier.consume('payouts', (message) => setTimeout(300).then(() => (message.properties.headers.customer === 'c-3' ? cashier.reject(message) : cashier.ack(message))));
for (let n = 0; n < 2000; n++) shop.sendToQueue('payouts', Buffer.from(`payout ${n}`), { headers: { customer: `c-${n * n % 23}` } });
shop.publish('amq.topic', 'order.eu.lost', Buffer.from('{}'));
let id = 48_000;
setInterval(() => {
  const keys = ['order.eu.created', 'order.eu.paid', 'order.us.created', 'user.joined'];
  for (let n = 8 + 3 * Math.sin(Date.now() / 6000); n > 0; n--) {
    const body = JSON.stringify({ id: ++id, total: 5 + id * 37 % 240, currency: 'EUR' });
    shop.publish('shop', keys[id % 4], Buffer.from(body), { contentType: 'application/json', persistent: true, headers: { speed: id % 7 ? 'fast' : 'slow' } });
  }
}, 50);

await broker.api('PUT', 'policies/%2F/bounded', { pattern: '^invoices', 'apply-to': 'queues', definition: { 'max-length': 100_000, overflow: 'reject-publish' } });
await broker.api('PUT', 'vhost-limits/%2F/max-queues', { value: 20 });

// The charts need some history.
await setTimeout(seconds * 1000);

const page = await browser.newPage({ reducedMotion: 'reduce', viewport: { width: 1440, height: 860 }, deviceScaleFactor: Number(process.env.SCALE ?? 1) });
page.on('pageerror', console.error);
page.setDefaultTimeout(patience);
async function shoot(name, fullPage = false) {
  if (only && !only.split(',').includes(name)) return;
  await page.waitForFunction(() => document.querySelector('h1') && ![...document.querySelectorAll('.loading')].some((spinner) => spinner.checkVisibility()));
  for (const [look, colorScheme, width] of [['phone', 'light', 390], ['dark', 'dark', 1440], ['light', 'light', 1440]]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 860 });
    await page.screenshot({ path: `${dir}/${name}-${look}.png`, fullPage });
  }
}

await page.goto(broker.url);
await shoot('login');
await logIn(page, 'guest', 'guest');
await page.getByRole('navigation').waitFor();
const [connection] = await broker.api('GET', 'connections?name=orders-worker');
for (const [name, address] of Object.entries({
  overview: '',
  topology: 'topology',
  route: 'topology?exchange=shop&key=order.eu.paid&headers=speed%3Dfast',
  queues: 'queues',
  queue: 'queues/%2F/invoices',
  exchanges: 'exchanges',
  exchange: 'exchanges/%2F/shop',
  connections: 'connections',
  connection: `connections/${encodeURIComponent(connection.name)}`,
  channels: 'channels',
  stream: 'queues/%2F/events',
  groups: 'queues/%2F/payouts',
  unroutable: 'exchanges/%2F/amq.topic',
  policies: 'policies',
  limits: 'limits',
  users: 'users',
  user: 'users/billing',
  vhosts: 'vhosts',
  definitions: 'definitions',
  missing: 'queues/%2F/missing',
})) {
  if (only && !only.split(',').includes(name)) continue;
  await page.goto(`${broker.url}#/${address}`);
  await shoot(name, ['overview', 'queue', 'exchange', 'unroutable', 'stream', 'groups'].includes(name));
}
await page.goto(`${broker.url}#/exchanges/%2F/shop`);
await page.getByRole('button', { name: 'Start tap' }).click();
await page.locator('.opener').first().waitFor();
await shoot('tap', true);
await page.goto(`${broker.url}#/queues/%2F/failed`);
await page.locator('.opener').first().click();
await page.getByLabel('Choose message 1', { exact: true }).check();
await shoot('message', true);
for (const [name, address, opener] of [['move', 'queues/%2F/failed', 'Move'], ['delete', 'queues/%2F/invoices', 'Delete'], ['add', 'queues', 'Add queue'],
  ['publish', 'exchanges/%2F/shop', 'Publish'], ['policy', 'policies', 'Add policy']]) {
  await page.goto(`${broker.url}#/${address}`);
  await page.getByRole('button', { name: opener, exact: true }).click();
  await page.locator('dialog [type=submit]:enabled').waitFor();
  await shoot(name);
  await page.keyboard.press('Escape');
}
broker.signal('SIGSTOP');
await page.getByText('Trying again').waitFor();
await shoot('outage');

await browser.close();
process.exit();
