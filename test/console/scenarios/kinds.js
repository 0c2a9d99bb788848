import assert from 'node:assert/strict';
import { eventually } from '../harness.js';
import { numbered, scenario } from '../scenario.js';

scenario('a stream shows its messages and readers, and a reader is set back', async ({ user, page, broker, client }) => {
  await user.menu('Queues');
  await user.dialog('Add queue', { Name: 'events', Type: { choose: 'stream' } });
  await client.put('events', numbered(30, 'event'));
  async function read(count) {
    const [reader, got] = [await broker.channel(), []];
    await reader.prefetch(count);
    await reader.consume('events', (message) => got.push(message), { arguments: { 'x-stream-consumer-name': 'audit', 'x-stream-offset': 'first' } });
    await eventually(() => got.length >= count);
    reader.ack(got[count - 1], true);
    await reader.close();
    return String(got[0].content);
  }
  assert.equal(await read(12), 'event 0');
  await user.figure('Next offset', '30');
  await user.row(/^audit 12 18 0 /, user.card('Named readers'));
  await user.see('event 9', user.card('Messages'));
  await user.dialog('Set', { 'Read on from': '5' });
  await user.row(/^audit 5 25 0 /, user.card('Named readers'));
  assert.equal(await read(1), 'event 5');
  await user.dialog('Forget');
  await user.see('No named readers');
  // What a stream keeps is no backlog.
  await user.see('Messages kept');
  await user.menu('Queues');
  await user.row(/^events stream .* 30 kept – /);
  await user.menu('Overview');
  await user.see('30 of them kept in streams');
  await user.menu('Topology');
  await user.see('30 kept');
  await page.getByRole('link', { name: 'queue events, 30 kept', exact: true }).waitFor();
});

scenario('the deepest and the stuck groups are shown', async ({ user, page, channel, client }) => {
  await user.menu('Queues');
  await user.dialog('Add queue', { Name: 'jobs', 'Add a setting': { choose: 'group-by' }, 'group-by': 'header:customer' });
  await client.put('jobs', ['fails', 'waits'], { headers: { customer: 'ann' } });
  await client.put('jobs', numbered(5, 'job'), { headers: { customer: 'bob' } });
  channel.nack(await eventually(() => channel.get('jobs')));
  await user.row(/^bob ready 5 /, user.card('Deepest groups'), 0);
  await user.row(/^ann \w+ 2 1 /, user.card('Stuck groups'));
  for (const customer of numbered(12, 'new')) await client.put('jobs', ['job'], { headers: { customer } });
  await user.see('1–10 of 14', user.card('Deepest groups'));
  await page.getByLabel('Search groups').first().fill('new 9');
  await user.row(/^new 9 ready 1 /, user.card('Deepest groups'), 0);
});
