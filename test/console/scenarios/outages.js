import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { eventually, logIn, startCluster } from '../harness.js';
import { clientOn, numbered, scenario } from '../scenario.js';

/** service passes each connection to one of the members that are up, as a Kubernetes Service does. */
async function service(members) {
  let turn = 0;
  const server = createServer((socket) => {
    const { port, hostname } = new URL(members[turn++ % members.length].url);
    const upstream = connect(port, hostname);
    for (const [from, to] of [[socket, upstream], [upstream, socket]]) from.on('error', () => {}).on('close', () => to.destroy()).pipe(to);
  }).listen(0, '127.0.0.1').unref();
  await once(server, 'listening');
  return `http://127.0.0.1:${server.address().port}/`;
}

scenario('behind a Service, a leader dies during a move, and the page and the login go on', async ({ user, page, members, client }) => {
  const sent = numbered(3000, 'order');
  await client.put('failed', sent, { persistent: true });
  const up = [...members];
  await page.goto(await service(up));
  await logIn(page, 'admin', 'secret');
  await user.see('Members');
  const chart = page.getByRole('img', { name: 'Messages waiting' });
  await user.menu('Queues');
  await user.follow('failed');
  await user.figure('Ready', '3,000');

  // The leader applies the second step, and dies before the page hears of it.
  let [steps, dead] = [0];
  await page.route('**/api/calls/move', async (route) => {
    if (++steps !== 2) return route.continue();
    await route.fetch();
    const { address } = (await eventually(() => up[0].api('POST', 'calls/group.get'))).members.find((member) => member.leader);
    [dead] = up.splice(up.findIndex((member) => member.address === address), 1);
    await dead.kill();
    return route.abort();
  });
  await user.press('Move');
  await user.submit({ 'To the queue': 'orders' }, /Moved at least [\d,]+ of 3,000, then stopped.*may or may not have taken effect/);
  const survivor = clientOn(await eventually(() => up[0].channel()));
  const left = (await survivor.depth('failed')).toLocaleString('en');
  await user.see(`There are now ${left} ready messages`);
  await user.told('The leader changed');
  await user.submit();
  await user.told(`Moved ${left} messages.`);
  await user.figure('Ready', '0');
  assert.deepEqual(await survivor.bodies('orders'), sent);
  await chart.locator('polyline').first().waitFor({ state: 'attached' });
  await chart.press('Home');
  await user.see(/^At \d\d:\d\d:\d\d$/);

  await user.menu('Overview');
  await user.see(`The leader cannot reach ${dead.address}`);
  await user.row(new RegExp(`^${dead.address} follower unreachable unknown$`), user.card('Members'));
}, { start: startCluster, loggedIn: false });

scenario('a node that hangs or goes away is shown, and every page recovers', async ({ user, page, broker, client }) => {
  await user.menu('Queues');
  await user.see('invoices');
  broker.signal('SIGSTOP');
  await user.see(/The broker is not answering. These figures are old, from \d\d:/);
  await user.see('invoices');
  broker.signal('SIGCONT');
  await client.put('invoices', ['one']);
  await user.row(/^invoices .* no consumer 1 0 /);
  await user.seeNo('Trying again');

  await broker.kill();
  await user.see('The broker cannot be reached. These figures are old');
  await user.press('Add queue');
  await user.told('The broker cannot be reached');
  await page.getByRole('link', { name: 'orders' }).click();
  await broker.start();
  await user.figure('Ready', '0');
  await user.seeNo('Trying again');

  await page.route('**/api/**', (route) => route.abort());
  await page.reload();
  await user.see('The broker cannot be reached. Trying again');
  assert.equal(await page.getByLabel('Password').count(), 0);
  await page.unroute('**/api/**');
  await user.figure('Ready', '0');

  await page.route('**/lib/list.js', (route) => route.abort());
  await page.reload();
  await user.see('The console could not be loaded');
  await page.unroute('**/lib/list.js');
  await user.figure('Ready', '0');

  broker.signal('SIGSTOP');
  await user.press('Log out');
  await page.getByLabel('Password').waitFor();
});

scenario('an action whose answer is lost says that it may have taken effect', async ({ user, page, client }) => {
  const loseAnswer = (url, lose) => page.route(url, async (route) => {
    await route.fetch();
    await lose(route);
  }, { times: 1 });
  await user.open('queues/%2F/strays');
  await loseAnswer('**/api/calls/publish', (route) => route.abort());
  await user.press('Publish');
  await user.submit({ Body: 'once' }, 'may or may not have taken effect');
  await user.see('Publish again');
  await user.press('Cancel');
  await loseAnswer('**/api/calls/publish', (route) => route.fulfill({ status: 503, body: 'upstream connect error' }));
  await user.dialog('Publish', { Body: 'twice' }, 'may or may not have taken effect');
  assert.equal(await client.depth('strays'), 2);

  // The dialog is closed while its request is under way, and the request then fails.
  const held = new Promise((resolve) => { page.route('**/api/calls/purge', resolve); });
  await user.press('Purge');
  await user.press('Purge', page.getByRole('dialog'));
  await page.locator('dialog [aria-busy]').waitFor();
  await page.keyboard.press('Escape');
  await (await held).abort();
  await user.see('Purge: The broker cannot be reached');
});

scenario('a member whose data is damaged says so', async ({ user, broker, channel, client }) => {
  await channel.assertQueue('kept');
  await client.put('kept', ['to be spoilt'], { persistent: true });

  // Damage stops a start unless it lies behind a checkpoint, where the large messages push the first.
  const checkpoint = () => readFileSync(join(broker.dir, 'checkpoint'));
  const first = checkpoint();
  await client.put('kept', Array(70).fill(Buffer.alloc(1 << 20)), { persistent: true });
  await eventually(() => !checkpoint().equals(first));
  await broker.kill();
  const segment = join(broker.dir, readdirSync(broker.dir).filter((name) => name.endsWith('.log')).sort()[0]);
  const bytes = readFileSync(segment);
  bytes[bytes.indexOf('to be spoilt')]++;
  writeFileSync(segment, bytes);

  await broker.start();
  assert.equal((await (await broker.channel()).get('kept')).content.length, 1 << 20);
  await user.see('data damaged', user.card('Members'));
  await user.open('queues/%2F/kept');
  await user.see('1 message cannot be read');
});
