import assert from 'node:assert/strict';
import { eventually, startFirefox } from '../harness.js';
import { hostile, scenario } from '../scenario.js';

async function firstMessage({ user, page, broker }) {
  await user.menu('Virtual hosts');
  await user.dialog('Add virtual host', { Name: '/ems' });
  await user.menu('Users');
  await user.dialog('Add user', { Name: 'ems', Password: '123', Role: { choose: 'management' } });
  await user.dialog('Grant access', { 'Virtual host': { choose: '/ems' } });
  await user.menu('Exchanges');
  await user.dialog('Add exchange', { Name: 'logs', 'Virtual host': { choose: '/ems' }, Type: { choose: 'topic' } });
  await user.see('Virtual host /ems');
  await user.menu('Queues');
  await user.dialog('Add queue', { Name: 'hello world', 'Virtual host': { choose: '/ems' }, 'max-length': '9007199254740993' });
  await user.see('9,007,199,254,740,993 · argument');
  await user.dialog('Add binding', { From: 'logs', 'Routing key': 'user.#' });

  await user.follow('logs');
  await user.see('user.#');
  await user.dialog('Publish', { 'Routing key': 'nobody' }, 'No queue matches');
  await user.dialog('Publish', { 'Routing key': 'user.save', Body: '你好' });
  await user.dialog('Publish', { 'Routing key': 'user.save', Body: '00 ff', 'Written as': { choose: 'hex' }, Headers: 'tier=2, id="7", raw=0x01' });
  await user.follow('hello world');
  await user.figure('Ready', '2');
  await page.locator('.opener').filter({ hasText: '你好' }).click();
  await user.dialog('Delete it');
  await user.figure('Ready', '1');
  await user.open('topology?vhost=%2Fems&exchange=logs&key=user.save');
  await user.see('Reaches 1 queue');

  const message = await (await broker.channel({ login: 'ems:123', vhost: '/ems' })).get('hello world', { noAck: true });
  assert.deepEqual([...message.content], [0, 255]);
  assert.deepEqual(message.properties.headers, { tier: 2, id: '7', raw: Buffer.from([1]) });
}

scenario('a user, a virtual host and a first message need no terminal', firstMessage);
scenario('nor do they in Firefox', firstMessage, { launch: startFirefox });

scenario('a form knows the settings, and refuses in plain words', async ({ user, page, broker }) => {
  await user.menu('Queues');
  await user.press('Add queue');
  await user.submit({ Name: 'orders' }, 'There is already a queue of that name');
  await user.submit({ Name: 'orders ' }, 'a space at its start or end');
  await user.submit({ Name: 'timed', 'message-ttl': '-1' }, 'message-ttl cannot be negative');
  await user.submit({ 'message-ttl': 'soon' }, 'message-ttl must be a time, such as');
  await user.fill({ 'Other arguments': 'message-ttl=5000, x-max-lenght=10' });
  await user.see(/^message-ttl is no setting.*do nothing. Did you mean the setting message-ttl/);
  await user.see(/^x-max-lenght is no setting.*Did you mean the setting max-length\?/);
  await user.submit({ 'message-ttl': '1.999s', 'Add a setting': { choose: 'consumer-timeout' }, 'consumer-timeout': '1h 30m', 'Other arguments': 'x-max-lenght=10' });
  await user.see('1s 999ms · argument');
  await user.see('x-max-lenght10 does nothing');
  assert.deepEqual((await broker.api('GET', 'queues/%2F/timed')).arguments,
    { 'x-queue-type': 'quorum', 'x-message-ttl': 1999, 'x-consumer-timeout': 5_400_000, 'x-max-lenght': 10 });

  await user.menu('Exchanges');
  await user.dialog('Add exchange', { Name: 'later', Type: { choose: 'x-delayed-message' }, 'Then routes as': { choose: 'topic' } });
  await user.see('x-delayed-type"topic"');
  assert.equal(await page.getByText('does nothing').count(), 0);

  await user.menu('Virtual hosts');
  await user.dialog('Add virtual host', { Name: 'detailed' });
  await user.open('queues?vhost=detailed');
  await user.see('No queues yet');
  await user.menu('Users');
  await user.dialog('Add user', { Name: 'without-permissions', Password: 'secret' });
  await user.see('No access yet');
  await user.dialog('Delete');
  await user.row(/^guest /);
  assert.equal((await broker.api('GET', 'users')).length, 1);
});

scenario('a form shows what is there, and undoes no other administrator’s change', async ({ user, page, broker }) => {
  await broker.api('PUT', 'users/ann', { password: 'secret', tags: 'policymaker' });
  await broker.api('PUT', 'permissions/%2F/ann', { configure: '', write: '', read: '^orders$' });
  await user.open('users/ann');
  await user.press('Grant access');
  await user.see('These are its present patterns');
  assert.deepEqual(await page.locator('dialog input').evaluateAll((inputs) => inputs.map((input) => input.value)), ['', '', '^orders$']);
  await broker.api('PUT', 'permissions/%2F/ann', { configure: '', write: '', read: '' });
  await user.submit({}, 'changed meanwhile');
  await user.press('Cancel');

  await user.dialog('Restrict keys', { Publish: '^{username}' });
  await user.row(/^\/ amq.topic \^\{username\} \.\*/);
  assert.equal((await broker.api('GET', 'topic-permissions/%2F/ann'))[0].write, '^{username}');
  await user.dialog('Lift');
  await user.see('Any routing key');

  await user.press('Edit');
  assert.equal(await page.getByLabel('Role').inputValue(), 'policymaker');
  await broker.api('PUT', 'users/ann', { tags: '' });
  await user.submit({}, 'has been changed meanwhile');
  await broker.api('DELETE', 'users/ann');
  await user.submit({}, 'has been deleted meanwhile');
  await assert.rejects(broker.api('GET', 'users/ann'), /404/);
});

scenario('a policy is added, shows on its queue, and discards nothing unasked', async ({ user, broker, channel, client }) => {
  await channel.assertQueue('governed', { messageTtl: 600_000 });
  await client.put('governed', ['1', '2', '3']);
  await user.menu('Policies');
  await user.press('Add policy');
  await user.submit({ Name: hostile, Pattern: '^governed$', 'Add a setting': { choose: 'max-length' }, 'max-length': '1' }, "would discard 2 messages from queue 'governed'");
  assert.equal(await client.depth('governed'), 3);
  await user.submit({ 'Go ahead': true });
  await user.row(/ max-length 1 1 queue /);
  await eventually(async () => await client.depth('governed') === 1);

  await user.open('queues/%2F/governed');
  await user.see(`1 · policy ${hostile}`);
  await user.see('10m · argument');
  await user.menu('Policies');
  await user.dialog('Change', { Priority: '7' });
  const [policy] = await broker.api('GET', 'policies');
  assert.deepEqual([policy.priority, policy.definition], [7, { 'max-length': 1 }]);
  await user.row(/ 7 max-length/);
  await user.dialog('Delete');
  await user.see('No policies yet');
});

scenario('limits show their use', async ({ user, broker }) => {
  await broker.api('PUT', 'vhosts/small', { description: 'For trials' });
  await broker.api('PUT', 'queues/small/only', {});
  await user.menu('Limits');
  await user.dialog('Limit a virtual host', { 'Virtual host': 'small', 'At most': '1.5 GiB' });
  await user.dialog('Limit a virtual host', { 'Virtual host': 'small', What: { choose: 'max-queues' }, 'At most': '1' });
  await user.row(/^small virtual host Queues reached 1 of 1/, undefined, 0);
  await assert.rejects(broker.api('PUT', 'queues/small/more', {}), /queue limit/);
  await user.dialog('Remove');
  assert.deepEqual((await broker.api('GET', 'vhost-limits/small'))[0].value, { 'max-queues': 1 });
  await user.menu('Virtual hosts');
  await user.see('For trials');
  await user.press('Delete');
  await user.see('This deletes small with 1 queue and 0 messages');
  await user.submit({ 'Type its name': 'small' });
  await assert.rejects(broker.api('GET', 'vhosts/small'), /404/);
});

scenario('an import is previewed, sent once, and says what it left out', async ({ user, page, broker }) => {
  const choose = (file) => page.getByLabel('Definitions file').setInputFiles({ name: 'd.json', mimeType: 'application/json', buffer: Buffer.from(JSON.stringify(file)) });
  await broker.api('PUT', 'vhosts/other', {});
  await user.menu('Definitions');
  await choose({ queues: [{ name: 'kept' }, { name: 'bad', arguments: { 'x-message-ttl': -1 } }] });
  await user.press('Import');
  await user.see('Nothing was imported');
  await assert.rejects(broker.api('GET', 'queues/%2F/kept'), /404/);
  await choose({ users: [{ name: 'guest', tags: 'administrator,extra' }] });
  await user.press('Preview');
  await user.see('its tags', user.card('Would be replaced'));
  assert.deepEqual((await broker.api('GET', 'users/guest')).tags, ['administrator']);
  await page.route('**/api/definitions', (route) => route.abort(), { times: 1 });
  await user.press('Import');
  await user.see('may or may not have taken effect');
  assert.equal(await page.getByText('Nothing was imported').count(), 0);

  let imports = 0;
  page.on('request', (request) => { imports += request.url().endsWith('/definitions/other'); });
  await page.getByLabel('Into the virtual host').selectOption('other');
  await choose({ queues: [{ name: 'kept' }, { name: 'odd', type: 'rabbit_mqtt_qos0_queue' }] });
  await page.getByRole('button', { name: 'Import' }).dblclick();
  await user.see('Imported 1 virtual host, 1 queue.');
  await user.row(/^odd queue /, user.card('Not carried over'));
  assert.equal(imports, 1);
  await broker.api('GET', 'queues/other/kept');
  const [download] = await Promise.all([page.waitForEvent('download'), user.press('Download')]);
  assert.match(Buffer.concat(await (await download.createReadStream()).toArray()).toString(), /"name":"kept"/);
});
