import assert from 'node:assert/strict';
import { eventually } from '../harness.js';
import { hostile, numbered, scenario } from '../scenario.js';

const lights = (page) => (...names) => eventually(async () => {
  const found = await page.locator('.node.lit').evaluateAll((nodes) => nodes.map((node) => node.dataset.name));
  assert.deepEqual(found.sort(), names.sort());
  return true;
});

scenario('the path of a routing key lights up', async ({ user, page, channel, client }) => {
  const lit = lights(page);
  await channel.assertQueue(hostile);
  await channel.bindQueue(hostile, 'shop', hostile);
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
  assert.equal(await client.depth('orders'), 0);
});

scenario('a trace names the queue that a real publish reaches', async ({ user, page, channel, client }) => {
  const lit = lights(page);
  const double = (value) => ({ '!': 'double', value });
  const cases = {
    'v=1234567890123456789': { '!': 'long', value: 1234567890123456789n },
    'v="1234567890123456789"': '1234567890123456789',
    'v=2.0': double(2),
    'v=2': 2,
    'v=2.50': double(2.5),
    'v=[a, "b"]': ['a', 'b'],
  };
  for (const [queue, v] of Object.entries(cases)) {
    await channel.assertQueue(queue);
    await channel.bindQueue(queue, 'amq.headers', '', { v });
  }
  await user.open('topology?exchange=amq.headers');
  for (const [queue, v] of Object.entries(cases)) {
    await page.getByLabel('and the headers').fill(queue);
    await lit('amq.headers', queue);
    channel.publish('amq.headers', '', Buffer.from('real'), { headers: { v } });
    await channel.waitForConfirms();
    assert.equal(await client.depth(queue), 1);
  }
  await page.getByLabel('and the headers').fill('v=[1');
  await user.see('A closing ] is missing');

  await channel.assertExchange('fallback', 'direct', { arguments: { 'alternate-exchange': '' } });
  await user.open('topology?exchange=fallback&key=orders');
  await lit('fallback', '', 'orders');

  await channel.assertExchange('hashing', 'x-consistent-hash', { arguments: { 'hash-property': 'message_id' } });
  const shards = ['orders', 'emails', 'invoices'];
  for (const queue of shards) await channel.bindQueue(queue, 'hashing', '1');
  await user.open('topology?exchange=hashing');
  await user.see('Cannot tell');
  for (const messageId of ['a', 'b', 'c', 'd']) {
    channel.publish('hashing', '', Buffer.from('real'), { messageId });
    await channel.waitForConfirms();
    const purged = await Promise.all(shards.map((queue) => channel.purgeQueue(queue)));
    await page.getByLabel('and the message id').fill(messageId);
    await lit('hashing', shards[purged.findIndex(({ messageCount }) => messageCount === 1)]);
  }
});

scenario('a trace shows its whole path in a large topology, and follows a new binding', async ({ user, page, broker, channel }) => {
  const queues = numbered(14, 'target');
  const binding = (source, destination, type) => ({ source, destination, destination_type: type, routing_key: '' });
  await broker.api('POST', 'definitions/%2F', {
    exchanges: [...numbered(130, 'filler'), 'y', 'z'].map((name) => ({ name, type: 'fanout' })),
    queues: queues.map((name) => ({ name })),
    bindings: [binding('y', 'z', 'exchange'), ...queues.map((name) => binding('z', name, 'queue'))],
  });
  await user.open('topology?search=emails');
  await page.getByLabel('Where would it go from').fill('y');
  await lights(page)('y', 'z', ...queues);
  await user.see('and 2 more');
  assert.equal(await page.getByText('does not exist').count(), 0);
  await page.getByLabel('Focus on a name').fill('');
  await user.see('Only the route is drawn');
  await lights(page)('y', 'z', ...queues);
  await channel.bindQueue('orders', 'z', '');
  await user.see('Reaches 15 queues');
});
