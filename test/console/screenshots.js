// node screenshots.js DIR: photographs every page, light and dark, on a broker with some traffic.

import { setTimeout } from 'node:timers/promises';
import { logIn, startBroker, startBrowser } from './harness.js';
import { declareShop } from './shop.js';

const [dir, seconds = 60] = process.argv.slice(2);
const [broker, browser] = await Promise.all([startBroker(), startBrowser()]);

const shop = await broker.channel({ name: 'storefront' });
await declareShop(shop);
await broker.api('PUT', 'users/billing', { password: crypto.randomUUID(), tags: 'management' });
await broker.api('PUT', 'permissions/%2F/billing', { configure: '', write: '^shop$', read: '^invoices$' });
for (const [queue, prefetch, milliseconds] of [['orders', 50, 20], ['invoices', 8, 90], ['emails', 20, 30], ['shipping.express', 10, 10]]) {
  const worker = await broker.channel({ name: `${queue}-worker` });
  await worker.prefetch(prefetch);
  await worker.consume(queue, async (message) => {
    await setTimeout(milliseconds);
    if (message.fields.deliveryTag % 400 === 0) worker.reject(message, false);
    else worker.ack(message);
  });
}
let id = 48_000;
setInterval(() => {
  const keys = ['order.eu.created', 'order.eu.paid', 'order.us.created', 'user.joined'];
  for (let n = 22 + 9 * Math.sin(Date.now() / 6000); n > 0; n--) {
    const body = JSON.stringify({ id: ++id, total: 5 + id * 37 % 240, currency: 'EUR' });
    shop.publish('shop', keys[id % 4], Buffer.from(body), { contentType: 'application/json', persistent: true, headers: { speed: id % 7 ? 'fast' : 'slow' } });
  }
}, 50);

await broker.api('PUT', 'policies/%2F/bounded', { pattern: '^invoices', 'apply-to': 'queues', definition: { 'max-length': 100_000, overflow: 'reject-publish' } });
await broker.api('PUT', 'vhost-limits/%2F/max-queues', { value: 20 });

// The charts need some history.
await setTimeout(seconds * 1000);

const page = await browser.newPage({ viewport: { width: 1440, height: 860 }, deviceScaleFactor: Number(process.env.SCALE ?? 1) });
page.on('pageerror', console.error);
async function shoot(name, fullPage = false) {
  await setTimeout(700);
  for (const colorScheme of ['light', 'dark']) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: `${dir}/${name}-${colorScheme}.png`, fullPage });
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
  policies: 'policies',
  limits: 'limits',
  users: 'users',
  user: 'users/billing',
  vhosts: 'vhosts',
  definitions: 'definitions',
  missing: 'queues/%2F/missing',
  failed: 'queues/%2F/failed',
})) {
  await page.goto(`${broker.url}#/${address}`);
  await shoot(name, name === 'queue');
}
await page.locator('summary').first().click();
await page.locator('summary').first().evaluate((element) => element.scrollIntoView({ block: 'center' }));
await shoot('message');
await page.getByRole('button', { name: 'Move' }).click();
await shoot('move');
await page.keyboard.press('Escape');
await page.setViewportSize({ width: 400, height: 860 });
await page.goto(`${broker.url}#/`);
await shoot('phone');

await browser.close();
process.exit();
