import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { eventually } from '../harness.js';
import { hostile, numbered, scenario } from '../scenario.js';

const open = (page, text) => page.locator('.opener').filter({ hasText: text }).first().click();

scenario('the list follows the queue, and only the message shown can be deleted', async ({ user, page, channel, client }) => {
  await user.open('queues/%2F/strays');
  await user.see('No messages are ready');
  await client.put('strays', ['first', 'second', 'third']);
  await open(page, 'first');
  assert.equal(String((await channel.get('strays', { noAck: true })).content), 'first');
  await user.see('no longer listed');
  assert.equal(await page.getByLabel('Body', { exact: true }).textContent(), 'first');
  await user.dialog('Delete it', {}, 'no longer');
  await open(page, 'third');
  await user.dialog('Delete it');
  await user.told('Deleted 1 message.');
  assert.deepEqual(await client.bodies('strays'), ['second']);
});

scenario('dead letters are counted, found, and moved or deleted by choice', async ({ user, page, broker, channel, client }) => {
  await channel.assertQueue('gone', { deadLetterExchange: 'failures', deadLetterRoutingKey: 'dead' });
  const sent = { gone: numbered(2, 'stray'), orders: numbered(2500, 'order'), emails: numbered(498, 'email') };
  const worker = await broker.channel();
  let total = 0;
  for (const [queue, texts] of Object.entries(sent)) {
    await client.put(queue, texts);
    const { consumerTag } = await worker.consume(queue, (message) => worker.reject(message, false));
    total += texts.length;
    await eventually(async () => await client.depth('failed') === total);
    await worker.cancel(consumerTag);
  }
  await channel.deleteQueue('gone');

  await user.open('queues/%2F/failed');
  const [origins, messages] = [user.card('Dead letters'), user.card('Messages')];
  await user.row(/^orders rejected 2,500/, origins, 0);
  await user.row(/^gone rejected 2 /, origins, 2);
  await open(page, 'stray 0');
  await user.see(/^original keygone$/, user.card('Last death'));

  await messages.getByLabel('Page').fill('300');
  await page.keyboard.press('Enter');
  await user.see('2,991–3,000 of 3,000');
  await user.see('email 497');
  await page.getByLabel('Find a message').fill('order 2499');
  await page.keyboard.press('Enter');
  await user.see('1–1 of 1');
  await page.getByLabel('Choose message 1').check();
  await user.dialog('Delete chosen');
  await user.see('No message matches');
  await page.getByLabel('Find a message').fill('');

  await user.press('Show', origins.getByRole('row', { name: 'orders' }));
  await user.press('Choose all 2,499');
  await user.see('2,499 chosen');
  await user.dialog('Move chosen');
  await user.told('Moved 2,499 messages.');
  await user.figure('Ready', '500');
  assert.deepEqual(await client.bodies('orders'), sent.orders.slice(0, -1));
  assert.deepEqual(await client.bodies('failed'), [...sent.gone, ...sent.emails]);
});

scenario('moving a queue back passes over the dead letters that cannot go, and says why', async ({ user, broker, channel, client }) => {
  await channel.assertQueue('gone', { deadLetterExchange: 'failures' });
  const worker = await broker.channel();
  for (const queue of ['orders', 'gone']) await client.put(queue, numbered(3, `early ${queue}`));
  await client.put('failed', ['never died']);
  async function kill(queue, count) {
    const before = await client.depth('failed');
    const { consumerTag } = await worker.consume(queue, (message) => worker.reject(message, false));
    await eventually(async () => await client.depth('failed') === before + count);
    await worker.cancel(consumerTag);
  }
  await kill('orders', 3);
  await kill('gone', 3);
  await client.put('orders', numbered(700, 'late'));
  await kill('orders', 700);
  await channel.deleteQueue('gone');

  await user.open('queues/%2F/failed');
  await user.press('Move');
  await user.submit({}, /^Moved 703 messages of 707\. The others stay.*not dead-lettered.*No queue 'gone'/);
  assert.deepEqual(await client.bodies('orders'), [...numbered(3, 'early orders'), ...numbered(700, 'late')]);
  await user.see('There are now 4 ready messages');
  await user.submit({ 'To the queue': 'strays' });
  assert.deepEqual(await client.bodies('strays'), ['never died', ...numbered(3, 'early gone')]);
});

scenario('bodies and headers are shown without loss, and looking changes nothing', async ({ user, page, client }) => {
  const large = randomBytes(2 << 20);
  const bodies = [`${hostile}<script>alert(2)</script>`, '\ufeffa\rb   c', '{"id":12345678901234567890,"price":2.50}', '\x01\x02binary', large];
  const headers = {
    [hostile]: hostile, text: '7', number: 7, long: { '!': 'long', value: 1234567890123456789n }, ratio: { '!': 'double', value: 2 }, raw: Buffer.from([0, 255]), type: 'mine',
  };
  await client.put('strays', bodies, { headers, type: 'theirs' });
  await user.open('queues/%2F/strays');
  const body = page.getByLabel('Body', { exact: true });
  async function reads(position, text, as) {
    await page.locator('.opener').nth(position).click();
    if (as) await user.press(as);
    assert.equal(await body.textContent(), text);
    await page.locator('.opener').nth(position).click();
  }
  await reads(0, bodies[0]);
  await reads(1, String.raw`\ufeffa\rb␣␣␣c`);
  await reads(1, '0000  ef bb bf 61 0d 62 20 20 20 63', 'Hex');
  await reads(2, '{\n  "id": 12345678901234567890,\n  "price": 2.50\n}');
  await reads(3, '0000  01 02 62 69 6e 61 72 79');

  await page.locator('.opener').nth(4).click();
  assert.deepEqual(await user.card('Headers').locator('dd').allTextContents(), [`"${hostile}"`, '"7"', '7', '1234567890123456789', '2.0', '0x00ff', '"mine"']);
  await user.see('type"theirs"', user.card('Properties'));
  await user.see('The first 64 KiB of 2,097,152 bytes');
  const [download] = await Promise.all([page.waitForEvent('download'), user.press('Download')]);
  assert.ok(Buffer.concat(await (await download.createReadStream()).toArray()).equals(large));

  const messages = await client.drain('strays');
  assert.ok(messages.length === bodies.length && messages.every((message, i) => message.content.equals(Buffer.from(bodies[i])) && !message.fields.redelivered));
});

scenario('a purge or a delete takes no more than it showed, whatever the queue is called', async ({ user, page, broker, channel, client }) => {
  for (const name of ['..', 'a/b?c#d%2F+e']) {
    await channel.assertQueue(name);
    await client.put(name, ['x']);
    await user.menu('Queues');
    await user.follow(name);
    await user.press('Purge');
    await user.see(`This deletes 1 message from the queue ${name} in the virtual host /`);
    await page.route('**/api/calls/purge', async (route) => {
      await client.put(name, numbered(200, 'late'));
      await route.continue();
    }, { times: 1 });
    await user.submit({}, 'now has 201 messages');
    assert.equal(await client.depth(name), 201);
    await user.see('This deletes 201 messages');
    await user.submit();
    await user.told('Purged 201 messages');
    assert.equal(await client.depth(name), 0);
    await user.dialog('Delete');
  }
  assert.equal((await broker.api('GET', 'queues/%2F')).length, 7);
});

scenario('dead letters that wait can be looked at and moved', async ({ user, page, channel, client }) => {
  await channel.assertQueue('stuck', { messageTtl: 0, deadLetterExchange: 'nowhere', arguments: { 'x-dead-letter-strategy': 'at-least-once' } });
  await client.put('stuck', ['stranded']);
  await user.see('nowhere to go for 1 message');
  await user.follow('stuck');
  await user.see("1 dead letter cannot leave: exchange 'nowhere'");
  assert.equal(await page.getByText('1 dead letter cannot leave').count(), 1);
  await user.see('stranded', user.card('Waiting dead letters'));
  await user.dialog('Move them', { 'To the queue': 'strays' });
  assert.deepEqual(await client.bodies('strays'), ['stranded']);
});

scenario('an exchange shows what it could not route, and a tap takes nothing', async ({ user, page, channel, client }) => {
  await channel.bindQueue('strays', 'amq.topic', 'kept.#');
  channel.publish('amq.topic', 'lost.key', Buffer.from('lost'));
  await user.open('exchanges/%2F/amq.topic');
  await user.row(/^lost\.key .* guest /, user.card('Unroutable messages'));
  await user.press('Start tap');
  await user.see('Waiting for a message');
  // A tap that a stall has ended is opened again, and may miss a message meanwhile.
  let sent = 0;
  await eventually(async () => {
    channel.publish('amq.topic', 'kept.key', Buffer.from('passing'));
    sent++;
    await channel.waitForConfirms();
    return page.locator('.opener').filter({ hasText: /kept\.key.*passing.*to strays/ }).count();
  });
  await user.press('Stop');
  assert.equal(await client.depth('strays'), sent);
  await page.getByRole('link', { name: 'Trace', exact: true }).click();
  await user.see('Reaches no queue');
});
