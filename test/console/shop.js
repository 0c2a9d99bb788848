// A small shop's topology, for the tests and the screenshot.

export async function declareShop(channel) {
  const quorum = { 'x-queue-type': 'quorum' };
  const deadLetters = { ...quorum, 'x-dead-letter-exchange': 'failures' };
  await channel.assertExchange('unrouted', 'fanout');
  await channel.assertExchange('failures', 'fanout');
  await channel.assertExchange('shipping', 'headers');
  await channel.assertExchange('shop', 'topic', { alternateExchange: 'unrouted' });
  await channel.bindExchange('shipping', 'shop', 'order.*.paid');
  for (const [queue, settings, exchange, key, match] of [
    ['orders', deadLetters, 'shop', 'order.#'],
    ['invoices', deadLetters, 'shop', '*.*.paid'],
    ['emails', { ...deadLetters, 'x-message-ttl': 3_600_000 }, 'shop', 'user.*'],
    ['shipping.express', quorum, 'shipping', '', { speed: 'fast' }],
    ['shipping.standard', quorum, 'shipping', '', { speed: 'slow' }],
    ['failed', quorum, 'failures', ''],
    ['strays', { 'x-max-length': 10_000 }, 'unrouted', ''],
  ]) {
    await channel.assertQueue(queue, { arguments: settings });
    await channel.bindQueue(queue, exchange, key, match);
  }
}
