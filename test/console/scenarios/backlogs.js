import assert from 'node:assert/strict';
import { eventually } from '../harness.js';
import { numbered, scenario } from '../scenario.js';

scenario('a queue that grows, retries or drops says so, above deeper ones that are idle', async ({ user, broker, channel, client }) => {
  for (const name of numbered(7, 'idle')) {
    await channel.assertQueue(name);
    await client.put(name, numbered(300, 'old'));
  }
  await channel.assertQueue('full', { maxLength: 5 });
  await channel.assertQueue('failing');
  await client.put('failing', ['poison']);
  const worker = await broker.channel();
  const held = { orders: [], failing: [] };
  for (const queue of Object.keys(held)) await worker.consume(queue, (message) => held[queue].push(message));
  // With no prefetch every message is delivered at once, so only the acknowledgements tell.
  const traffic = setInterval(() => {
    for (const queue of ['orders', 'orders', 'orders', 'full']) channel.sendToQueue(queue, Buffer.from('new'));
    if (held.orders.length > 0) worker.ack(held.orders.shift());
    if (held.failing.length > 0) worker.nack(held.failing.shift());
  }, 50);
  try {
    const backlog = user.card('What is backing up');
    await user.row(/^orders growing [\d.]+\/s 0 /, backlog);
    await user.row(/^failing retrying /, backlog);
    await user.row(/^full dropping 5 0 /, backlog);
    await user.see(/^\d+ more$/, backlog);
    await user.follow('full');
    await user.see('dropping');
    await user.see(/\d maxlen$/);
  } finally {
    clearInterval(traffic);
  }
  await user.open('queues?search=idle');
  await user.row(/^idle 0 classic \/ no consumer 300 0 \d+[sm]/);
});

scenario('the worker that holds the messages is found by its name', async ({ user, broker, client }) => {
  await client.put('orders', numbered(25, 'order'));
  await client.put('emails', numbered(7, 'email'));
  const [stuck, getter, shared, idle] = await Promise.all(['stuck', 'getter', 'shared', 'idle'].map((name) => broker.channel({ name: `${name}-worker` })));
  await stuck.consume('orders', () => {});
  await eventually(async () => await client.depth('orders') === 0);
  await idle.consume('orders', () => {});
  for (let i = 0; i < 7; i++) assert.ok(await getter.get('emails'));
  await shared.assertQueue('replies', { autoDelete: true });
  await shared.prefetch(5, true);
  await shared.assertQueue('classic');
  await client.put('classic', numbered(9, 'job'));
  for (const queue of ['classic', 'replies']) await shared.consume(queue, () => {});

  await user.menu('Connections');
  await user.press('Unacked');
  await user.row(/^stuck-worker .* running 1 25 /, undefined, 0);
  await user.row(/^getter-worker .* running 1 7 /, undefined, 1);
  await user.menu('Channels');
  await user.row(/^shared-worker .* 2 5 for the channel 5 /, undefined, 2);
  await user.open('queues/%2F/orders');
  await user.row(/^stuck-worker .* unlimited 25$/, user.card('Consumers'), 0);
  await user.row(/^idle-worker .* unlimited 0$/, user.card('Consumers'), 1);
  await user.open('queues/%2F/classic');
  await user.row(/5 for the channel 5$/, user.card('Consumers'));

  await user.follow('shared-worker');
  await user.press('Close');
  await user.see(/closes shared-worker at 127.0.0.1:\d+, of the user guest in the virtual host \//);
  await user.see('It has 2 consumers and 5 unacknowledged messages');
  await user.see('The auto-delete queue replies will be deleted too');
  await user.submit();
  await eventually(async () => await client.depth('classic') === 9);
});

scenario('a consumer that hangs is called stuck and is named, until it is closed', async ({ user, page, broker, client }) => {
  const hung = await broker.channel({ name: 'hung-worker' });
  await hung.prefetch(25);
  await hung.consume('orders', () => {});
  await client.put('orders', numbered(40, 'order'));

  await user.row(/^orders stuck 15 25 /, user.card('What is backing up'));
  await user.menu('Topology');
  await page.getByRole('link', { name: 'queue orders, 15 ready, stuck' }).click();
  const state = page.getByRole('group', { name: 'State' });
  await user.see(/^hung-worker holds 25 messages, and has settled none for /, state);
  assert.equal(await client.depth('orders'), 15);

  await user.follow('hung-worker');
  await user.dialog('Close');
  await eventually(async () => await client.depth('orders') === 40);
  await user.open('queues/%2F/orders');
  await user.see('It has no consumer', state);
});
