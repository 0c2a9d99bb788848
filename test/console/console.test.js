import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { eventually, logIn, startBroker, startBrowser } from './harness.js';
import { declareShop } from './shop.js';

const hostile = '<img src=x onerror=alert(1)>';
let broker, browser, channel;

before(async () => {
  [broker, browser] = await Promise.all([startBroker(), startBrowser()]);
  channel = await broker.channel({ name: hostile });
  await declareShop(channel);
  await channel.assertQueue(hostile);
  await channel.bindQueue(hostile, 'shop', hostile);
});

after(() => Promise.all([browser?.close(), broker?.kill()]));

/** scenario runs in a new browser profile, and fails on any alert, script error or request to another host. */
function scenario(name, steps, login = ['guest', 'guest']) {
  test(name, async () => {
    const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
    const faults = [];
    page.setDefaultTimeout(Number(process.env.TIMEOUT_MS ?? 60_000));
    page.on('dialog', (dialog) => faults.push(`alert: ${dialog.message()}`) && dialog.dismiss());
    page.on('pageerror', (error) => faults.push(error.stack));
    page.on('console', (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
    page.on('request', (request) => request.url().includes(broker.url) || faults.push(`fetched ${request.url()}`));
    await page.addInitScript(recordToasts);
    try {
      await page.goto(broker.url);
      if (login) {
        await logIn(page, ...login);
        await page.getByRole('heading', { name: 'Overview' }).waitFor();
      }
      await steps(actionsOn(page), page);
      assert.equal(await page.locator('main img[src=x], main script').count(), 0);
    } finally {
      await page.close();
      assert.deepEqual(faults, []);
    }
  });
}

// A toast soon goes, perhaps before a slow machine has looked.
function recordToasts() {
  window.toasts = [];
  new MutationObserver(() => window.toasts.push(document.getElementById('toasts')?.textContent))
    .observe(document, { childList: true, subtree: true });
}

const actionsOn = (page) => ({
  open: (address) => page.goto(`${broker.url}#/${address}`),
  menu: async (name) => {
    await page.getByRole('navigation').getByRole('link', { name }).click();
    await page.getByRole('heading', { level: 1, name }).waitFor();
  },
  follow: async (name) => {
    await page.getByRole('main').getByRole('link', { name, exact: true }).first().click();
    await page.getByRole('heading', { level: 1, name }).waitFor();
  },
  press: (name) => page.getByRole('button', { name, exact: true }).last().click(),
  see: (text) => page.getByText(text).filter({ visible: true }).first().waitFor(),
  told: (text) => eventually(async () => (await page.evaluate(() => window.toasts.join())).includes(text)),
  figure: (label, value) => page.locator(`[data-figure="${label}"]`).getByText(value, { exact: true }).waitFor(),

  /** dialog presses a button, fills in the dialog that opens, and submits it. */
  async dialog(opener, fields = {}, refusal) {
    await this.press(opener);
    const dialog = page.getByRole('dialog');
    for (const [label, value] of Object.entries(fields)) {
      const control = dialog.getByLabel(new RegExp(`^${label}`));
      await (value.choose ? control.selectOption(value.choose) : control.fill(value));
    }
    await dialog.locator('[type=submit]').click();
    if (refusal) {
      await dialog.getByText(refusal).waitFor();
      await page.keyboard.press('Escape');
    }
    await dialog.waitFor({ state: 'detached' });
  },
});

async function drain(queue) {
  const messages = [];
  for (let message; (message = await channel.get(queue, { noAck: true }));) messages.push(message);
  return messages;
}

const depth = async (queue) => (await channel.checkQueue(queue)).messageCount;

scenario('a user, a virtual host and a first message need no terminal', async (user) => {
  await user.menu('Virtual hosts');
  await user.dialog('Add virtual host', { Name: '/ems' });
  await user.menu('Users');
  await user.dialog('Add user', { Name: 'ems', Password: '123', Role: { choose: 'management' } });
  await user.dialog('Grant access', { 'Virtual host': { choose: '/ems' } });
  await user.menu('Exchanges');
  await user.dialog('Add exchange', { Name: 'logs', 'Virtual host': { choose: '/ems' }, Type: { choose: 'topic' } });
  await user.see('Virtual host /ems');
  await user.menu('Queues');
  await user.dialog('Add queue', { Name: 'hello world', 'Virtual host': { choose: '/ems' } });
  await user.dialog('Add binding', { From: 'logs', 'Routing key': 'user.#' });

  await user.follow('logs');
  await user.see('user.#');
  await user.dialog('Publish', { 'Routing key': 'nobody' }, 'No queue matches');
  await user.dialog('Publish', { 'Routing key': 'user.save', Body: '你好' });
  await user.dialog('Publish', { 'Routing key': 'user.save', Body: 'second', Headers: 'tier=2, id="7"' });
  await user.follow('hello world');
  await user.figure('Ready', '2');
  await user.dialog('Get one');
  await user.see('removed from the queue');
  await user.see('你好');
  await user.figure('Ready', '1');

  const message = await (await broker.channel({ login: 'ems:123', vhost: '/ems' })).get('hello world', { noAck: true });
  assert.equal(String(message.content), 'second');
  assert.deepEqual(message.properties.headers, { tier: 2, id: '7' });
});

scenario('the path of a routing key lights up', async (user, page) => {
  const lit = (...names) => eventually(async () => {
    const found = await page.locator('.node.lit').evaluateAll((nodes) => nodes.map((node) => node.dataset.name));
    assert.deepEqual(found.sort(), names.sort());
    return true;
  });
  await user.menu('Topology');
  await page.locator('.edge.dead').first().waitFor({ state: 'attached' });
  await page.getByLabel('routing key').fill('order.eu.paid');
  await lit('shop', 'orders', 'invoices', 'shipping');
  await page.getByLabel('and the headers').fill('speed=fast');
  await lit('shop', 'orders', 'invoices', 'shipping', 'shipping.express');
  assert.equal(await page.locator('.edge.lit').count(), 4);
  await user.see('speed is "fast", not "slow"');

  await page.getByLabel('routing key').fill('nonsense');
  await lit('shop', 'unrouted', 'strays');
  await page.getByLabel('routing key').fill(hostile);
  await lit('shop', hostile);
  await page.reload();
  await lit('shop', hostile);
  assert.equal(await depth('orders'), 0);
});

scenario('dead letters go back to where each one died', async (user) => {
  const bodies = (n, prefix) => Array.from({ length: n }, (_, i) => `${prefix} ${i}`);
  const sent = { orders: bodies(2500, 'order'), emails: bodies(3, 'email') };
  for (const [queue, texts] of Object.entries(sent)) {
    const worker = await broker.channel();
    for (const text of texts) worker.sendToQueue(queue, Buffer.from(text));
    let left = texts.length;
    await worker.consume(queue, (message) => { worker.reject(message, false); left--; });
    await eventually(() => left === 0);
    await worker.close();
  }
  await eventually(async () => await depth('failed') === 2503);

  await user.open('queues/%2F/failed');
  await user.figure('Ready', '2,503');
  await user.see('rejected in orders');
  await user.dialog('Move', { 'To the queue': 'nowhere' }, "no queue 'nowhere'");
  await user.dialog('Move');
  await user.told('Moved 2,503 messages');
  await user.figure('Ready', '0');
  for (const [queue, texts] of Object.entries(sent)) {
    assert.deepEqual((await drain(queue)).map((message) => String(message.content)), texts);
  }
});

scenario('names and bodies are only ever text, and looking changes nothing', async (user, page) => {
  const texts = [`${hostile}<script>alert(2)</script>`, ...Array.from({ length: 11 }, (_, i) => `number ${i}`)];
  for (const text of texts) channel.publish('shop', hostile, Buffer.from(text), { headers: { [hostile]: hostile }, contentType: 'text/html' });
  await channel.waitForConfirms();
  await user.follow(hostile);
  await page.locator('summary').first().click();
  assert.equal(await page.locator('pre').first().textContent(), texts[0]);
  await user.press('Next');
  await user.see('number 10');
  assert.equal(await page.locator('main img').count(), 0);
  await user.menu('Queues');
  await user.see(hostile);
  await user.menu('Connections');
  await user.follow(hostile);

  const messages = await drain(hostile);
  assert.deepEqual(messages.map((message) => [String(message.content), message.fields.redelivered]), texts.map((text) => [text, false]));
});

scenario('a purge asks first, whatever the queue is called', async (user) => {
  for (const name of ['..', 'a/b?c#d%2F+e']) {
    await channel.assertQueue(name);
    channel.sendToQueue(name, Buffer.from('x'));
    await channel.waitForConfirms();
    await user.menu('Queues');
    await user.follow(name);
    await user.press('Purge');
    await user.press('Cancel');
    assert.equal(await depth(name), 1);
    await user.dialog('Purge');
    await user.told('Purged 1 message');
    assert.equal(await depth(name), 0);
    await user.dialog('Delete');
  }
  assert.equal((await broker.api('GET', 'queues/%2F')).length, 8);
});

scenario('looking says how far it can reach', async (user) => {
  await channel.assertQueue('large');
  for (let i = 0; i < 3; i++) channel.sendToQueue('large', Buffer.alloc(5 << 20, 'x'));
  await channel.waitForConfirms();
  await user.open('queues/%2F/large');
  await user.see('1–2 of 3');
  await user.press('Next');
  await user.told('only the first 8 MiB');
  await user.dialog('Delete');
  await user.told('The queue is deleted');
});

scenario('an exchange and a user are deleted from their pages', async (user, page) => {
  await channel.assertExchange('spare', 'fanout');
  await broker.api('PUT', 'users/spare', { password: 'secret', tags: '' });
  for (const [address, list] of [['exchanges/%2F/spare', 'Exchanges'], ['users/spare', 'Users']]) {
    await user.open(address);
    await page.getByRole('heading', { level: 1, name: 'spare' }).waitFor();
    await user.dialog('Delete');
    await page.getByRole('heading', { level: 1, name: list }).waitFor();
    await assert.rejects(broker.api('GET', address), /404/);
  }
});

scenario('10,000 queues are searched, paged and drawn, by keyboard', async (user, page) => {
  await broker.api('POST', 'definitions', {
    vhosts: [{ name: 'many' }],
    permissions: [{ user: 'guest', vhost: 'many', configure: '.*', write: '.*', read: '.*' }],
    queues: Array.from({ length: 10_000 }, (_, i) => ({ vhost: 'many', name: `q${String(i).padStart(4, '0')}` })),
  });
  await user.open('topology?vhost=many');
  await user.see('9,880 more');
  await user.open('queues?vhost=many');
  await user.see('1–50 of 10,000');
  await user.press('Next');
  await user.see('q0099');
  await page.keyboard.press('/');
  await page.keyboard.type('q7777');
  await user.see('1–1 of 1');
  const focused = () => page.evaluate(() => document.activeElement.textContent);
  for (let presses = 0; await focused() !== 'q7777'; presses++) {
    assert.ok(presses < 20, 'Tab never reaches the queue');
    await page.keyboard.press('Tab');
  }
  await page.waitForResponse(/api\/queues/);
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: 'q7777' }).waitFor();
  await broker.api('DELETE', 'vhosts/many');
  await user.see('Not found');
});

scenario('long names keep to the page, and none can pass for another', async (user, page) => {
  const [long, reversed] = ['LongName'.repeat(30), 'invoice\u202efdp.exe'];
  await broker.api('POST', 'definitions', {
    vhosts: [{ name: long }],
    permissions: [{ user: 'guest', vhost: long, configure: '.*', write: '.*', read: '.*' }],
    exchanges: [{ vhost: long, name: long, type: 'fanout' }],
    queues: [long, reversed].map((name) => ({ vhost: long, name })),
    bindings: [long, reversed].map((name) => ({ vhost: long, source: long, destination: name, destination_type: 'queue', routing_key: long })),
  });
  const overflowing = (selector) => page.locator(selector).evaluateAll((all) => all.filter((e) => e.scrollWidth > e.clientWidth).length);
  for (const [address, text] of [
    [`queues?vhost=${long}`, String.raw`invoice\u202efdp.exe`],
    [`exchanges/${long}/${long}`, 'Unbind'],
    [`topology?vhost=${long}&exchange=${long}`, 'Reaches 2 queues'],
  ]) {
    await page.setViewportSize({ width: 1400, height: 900 });
    await user.open(address);
    await user.see(text);
    assert.equal(await overflowing('html, .scroll'), 0, `${text}: something scrolls sideways`);
    await page.setViewportSize({ width: 400, height: 900 });
    assert.equal(await overflowing('html'), 0, `${text}: the page is wider than a phone`);
  }
  await broker.api('DELETE', `vhosts/${long}`);
});

scenario('login and tags are enforced', async (user, page) => {
  await broker.api('PUT', 'users/app', { password: 'secret', tags: '' });
  await broker.api('PUT', 'users/viewer', { password: 'secret', tags: 'management' });
  await broker.api('PUT', 'permissions/%2F/viewer', { configure: '', write: '', read: '^orders$' });
  await logIn(page, 'viewer', 'wrong');
  await user.see('username or password is wrong');
  await logIn(page, 'app', 'secret');
  await user.see('management tag');

  await logIn(page, 'viewer', 'secret');
  await user.menu('Queues');
  assert.equal(await page.getByRole('link', { name: 'Users' }).count(), 0);
  await user.follow('emails');
  await user.see("read access to queue 'emails'");
  await user.dialog('Delete', {}, 'configure access');
  await user.open('users');
  await user.see('Not allowed');
  await broker.api('PUT', 'users/viewer', { password: 'changed', tags: 'management' });
  await user.see('Your session has ended');
}, null);

scenario('a policy is added, shows on its queue, and discards nothing unasked', async (user, page) => {
  await channel.assertQueue('governed', { messageTtl: 600_000 });
  for (const body of ['1', '2', '3']) channel.sendToQueue('governed', Buffer.from(body));
  await channel.waitForConfirms();
  await user.menu('Policies');
  await user.press('Add policy');
  const dialog = page.getByRole('dialog');
  await dialog.getByLabel('Name', { exact: true }).fill(hostile);
  await dialog.getByLabel(/^Pattern/).fill('^governed$');
  await dialog.getByLabel('Add a setting').selectOption('max-length');
  await dialog.getByRole('spinbutton', { name: /^max-length/ }).fill('1');
  await user.press('Add policy');
  await user.see("would discard 2 messages from queue 'governed'");
  assert.equal(await depth('governed'), 3);
  await dialog.getByLabel('Go ahead').check();
  await user.press('Add policy');
  await page.getByRole('cell', { name: '1 queue', exact: true }).waitFor();
  await eventually(async () => await depth('governed') === 1);

  await user.open('queues/%2F/governed');
  await user.see(`1 · policy ${hostile}`);
  await user.see('10m · argument');
  await user.menu('Policies');
  await user.dialog('Change', { Priority: '7' });
  await eventually(async () => (await broker.api('GET', 'policies'))[0].priority === 7);
  assert.deepEqual((await broker.api('GET', 'policies'))[0].definition, { 'max-length': 1 });
  await user.dialog('Delete');
  await user.see('No policies yet');
});

scenario('limits show their use, and routing keys can be restricted', async (user) => {
  await broker.api('PUT', 'vhosts/small', { description: 'For trials' });
  await broker.api('PUT', 'queues/small/only', {});
  await broker.api('PUT', 'users/sensor', { password: 'secret', tags: '' });
  await user.menu('Limits');
  await user.dialog('Limit a virtual host', { 'Virtual host': { choose: 'small' }, What: { choose: 'max-queues' }, 'At most': '1' });
  await user.see('1 of 1');
  await assert.rejects(broker.api('PUT', 'queues/small/more', {}), /queue limit/);
  await user.dialog('Remove');
  await broker.api('PUT', 'queues/small/more', {});
  await user.menu('Virtual hosts');
  await user.see('For trials');

  await user.open('users/sensor');
  await user.dialog('Restrict keys', { 'Virtual host': { choose: 'small' }, Publish: '^{username}' });
  await user.see('^{username}');
  assert.equal((await broker.api('GET', 'topic-permissions/small/sensor'))[0].write, '^{username}');
  await user.dialog('Lift');
  await user.see('Any routing key');
  await broker.api('DELETE', 'vhosts/small');
});

scenario('dead letters that wait can be looked at and moved', async (user, page) => {
  await channel.assertQueue('stuck', { messageTtl: 0, deadLetterExchange: 'nowhere', arguments: { 'x-dead-letter-strategy': 'at-least-once' } });
  await channel.assertQueue('rescued');
  channel.sendToQueue('stuck', Buffer.from('stranded'));
  await channel.waitForConfirms();
  await user.see('nowhere to go for 1 message');
  await user.open('queues/%2F/stuck');
  await user.see("1 dead letter cannot leave: exchange 'nowhere'");
  await user.press('Look at them');
  await page.getByRole('region', { name: 'Waiting dead letters' }).getByText('stranded').first().waitFor();
  await user.dialog('Move them', { 'To the queue': 'rescued' });
  assert.equal(await depth('rescued'), 1);
});

scenario('an import says what it replaces and leaves out, or that its outcome is unknown', async (user, page) => {
  const upload = async (file, action = 'Import') => {
    await page.getByLabel('Definitions file').setInputFiles({ name: 'd.json', mimeType: 'application/json', buffer: Buffer.from(JSON.stringify(file)) });
    await user.press(action);
  };
  await user.menu('Definitions');
  await upload({ queues: [{ name: 'kept' }, { name: 'bad', arguments: { 'x-message-ttl': -1 } }] });
  await user.see('Nothing was imported');
  await assert.rejects(broker.api('GET', 'queues/%2F/kept'), /404/);
  await upload({ users: [{ name: 'guest', tags: 'administrator,extra' }] }, 'Preview');
  await page.getByRole('region', { name: 'Would be replaced' }).getByText('its tags').waitFor();
  assert.deepEqual((await broker.api('GET', 'users/guest')).tags, ['administrator']);
  await page.route('**/api/definitions', (route) => route.abort(), { times: 1 });
  await upload({ queues: [] });
  await user.see('may or may not have taken effect');
  assert.equal(await page.getByText('Nothing was imported').count(), 0);
  await upload({ queues: [{ name: 'kept' }, { name: 'log', type: 'stream' }] });
  await user.see('Imported 1 queue.');
  await user.see('there is no queue type "stream"');
  const [download] = await Promise.all([page.waitForEvent('download'), user.press('Download')]);
  assert.match(Buffer.concat(await (await download.createReadStream()).toArray()).toString(), /"name":"kept"/);
});

test('another site cannot act with a session or a remembered password', async (t) => {
  const site = createServer((_, response) => response.setHeader('Content-Type', 'text/html').end('<title>other</title>')).listen(0, '127.0.0.1');
  await once(site, 'listening');
  const page = await browser.newPage({ httpCredentials: { username: 'guest', password: 'guest' } });
  t.after(() => page.close().then(() => site.close()));
  await page.goto(broker.url);
  await logIn(page, 'guest', 'guest');
  await page.getByRole('heading', { name: 'Overview' }).waitFor();
  assert.equal((await page.goto(`${broker.url}api/whoami`)).status(), 200);

  await page.goto(`http://127.0.0.1:${site.address().port}/`);
  const [response] = await Promise.all([
    page.waitForEvent('response', (r) => r.url().endsWith('/publish')),
    page.evaluate((url) => {
      document.body.innerHTML = `<form method=post enctype=text/plain action="${url}api/exchanges/%2F/amq.default/publish">
        <input name='{"routing_key": "strays", "payload_encoding": "string", "payload": "' value='"}'></form>`;
      document.forms[0].submit();
    }, broker.url),
  ]);
  assert.equal(response.status(), 403);
  assert.equal(await depth('strays'), 0);
});

test('a member whose data is damaged says so', async (t) => {
  const [sick, page] = await Promise.all([startBroker(), browser.newPage()]);
  t.after(() => Promise.all([page.close(), sick.kill()]));
  const publisher = await sick.channel();
  await publisher.assertQueue('kept');
  publisher.sendToQueue('kept', Buffer.from('to be spoilt'), { persistent: true });
  await publisher.waitForConfirms();

  // Damage stops a start unless it lies behind a checkpoint, where the large messages push the first.
  const checkpoint = () => readFileSync(join(sick.dir, 'checkpoint'));
  const first = checkpoint();
  for (let i = 0; i < 70; i++) publisher.sendToQueue('kept', Buffer.alloc(1 << 20), { persistent: true });
  await publisher.waitForConfirms();
  await eventually(() => !checkpoint().equals(first));
  await sick.kill();
  const segment = join(sick.dir, readdirSync(sick.dir).filter((name) => name.endsWith('.log')).sort()[0]);
  const bytes = readFileSync(segment);
  bytes[bytes.indexOf('to be spoilt')]++;
  writeFileSync(segment, bytes);

  await sick.start();
  assert.equal((await (await sick.channel()).get('kept')).content.length, 1 << 20);
  await page.goto(sick.url);
  await logIn(page, 'guest', 'guest');
  await page.getByRole('region', { name: 'Members' }).getByText('data damaged').waitFor({ timeout: 60_000 });
  await page.goto(`${sick.url}#/queues/%2F/kept`);
  await page.getByText('1 message cannot be read').waitFor({ timeout: 60_000 });
});

scenario('an outage is shown over the last figures', async (user) => {
  await user.menu('Queues');
  await user.see('invoices');
  await broker.kill();
  await user.see('These figures are old');
  await user.see('invoices');
  await user.press('Add queue');
  await user.told('The broker cannot be reached');
  await broker.start();
  await user.menu('Exchanges');
  await user.see('amq.direct');
});
