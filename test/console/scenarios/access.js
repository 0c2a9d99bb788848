import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { credentials, logIn, startBroker } from '../harness.js';
import { actionsOn, everything, scenario } from '../scenario.js';

const buttons = (page) => page.locator('.heading button').allTextContents();

scenario('a tenant sees its own, and is offered only what it may do', async ({ user, page, broker }) => {
  await broker.api('PUT', 'vhosts/team', {});
  await broker.api('PUT', 'vhost-limits/team/max-queues', { value: 10 });
  for (const name of ['mine', 'readable', 'closed']) await broker.api('PUT', `queues/team/${name}`, {});
  await broker.api('PUT', 'users/app', { password: 'secret', tags: '' });
  await broker.api('PUT', 'users/tenant', { password: 'secret', tags: 'management' });
  await broker.api('PUT', 'permissions/team/tenant', { configure: '^mine$', write: '', read: '^(mine|readable)$' });
  await (await broker.channel({ vhost: 'team', name: 'not theirs' })).consume('mine', () => {});
  await logIn(page, 'tenant', 'wrong');
  await user.see('username or password is wrong');
  await logIn(page, 'app', 'secret');
  await user.see('management tag');

  await logIn(page, 'tenant', 'secret');
  await user.figure('Queues', '3');
  assert.equal(await page.getByText(/^(Members|Users|Definitions)$/).count(), 0);
  await user.menu('Limits');
  await user.row(/^team virtual host Queues 3 of 10$/);
  await user.menu('Connections');
  await user.see('No connections');
  await user.menu('Queues');
  await user.see('1–3 of 3');
  await user.follow('mine');
  await user.row(/^another user’s /);
  assert.deepEqual(await buttons(page), ['Publish', 'Move', 'Purge', 'Delete']);
  await user.dialog('Publish', {}, "'amq.default'");
  await user.open('queues/team/closed');
  await user.see("access to queue 'closed'");
  assert.deepEqual(await buttons(page), ['Publish']);
  await user.open('users');
  await user.see('Not allowed');
}, { loggedIn: false });

scenario('the page follows a change of role, another tab and the end of the session', async ({ user, page, broker }) => {
  await broker.api('PUT', 'users/ann', { password: 'secret', tags: 'administrator' });
  await broker.api('PUT', 'permissions/%2F/ann', everything);
  const [{ name }] = await broker.api('GET', 'connections');
  await user.open(`connections/${encodeURIComponent(name)}`);

  const tab = await page.context().newPage();
  await tab.goto(broker.url);
  await actionsOn(tab, broker).press('Log out');
  await logIn(tab, 'ann', 'secret');
  await user.see('ann', page.locator('.account'));
  await tab.close();
  await user.see('Close', page.locator('.heading'));

  await broker.api('PUT', 'users/ann', { tags: 'monitoring' });
  await user.told('Your role has changed to monitoring');
  await user.see('Largest frame');
  assert.deepEqual(await buttons(page), []);
  assert.equal(await page.getByRole('link', { name: 'Users' }).count(), 0);

  await broker.api('PUT', 'users/ann', { password: 'changed', tags: 'monitoring' });
  await user.see('Your session has ended');
  await logIn(page, 'ann', 'changed');
  await user.see('Largest frame');
});

scenario('what a resource manages names its owner, and offers no change', async ({ user, page, broker }) => {
  const operator = await broker.channel({ login: 'warren-operator:secret' });
  const owner = (kind) => ({ 'x-managed-by': `${kind}/team/owned` });
  await operator.assertQueue('owned', { arguments: owner('Queue') });
  await operator.assertExchange('owned', 'fanout', { arguments: owner('Exchange') });
  await operator.bindQueue('owned', 'owned', '', owner('Binding'));
  await broker.api('POST', 'calls/policy.put', { vhost: '/', name: 'owned', pattern: '^owned$', definition: { 'max-length': 5 }, managedBy: 'Policy/team/owned' }, 'warren-operator:secret');

  for (const [address, kind, offered] of [['queues', 'Queue', ['Publish', 'Move', 'Purge']], ['exchanges', 'Exchange', ['Publish']]]) {
    await user.open(`${address}/%2F/owned`);
    await user.see(`Managed by ${kind}/team/owned`);
    await user.row(/^owned no key managed$/);
    assert.deepEqual(await buttons(page), offered);
  }
  await user.menu('Policies');
  await user.row(/^owned .* managed$/);
  await user.menu('Users');
  await user.row(/^admin The default user.* administrator every one$/);
}, { start: async () => [await startBroker(credentials())] });

scenario('another site cannot act with a session or a remembered password', async ({ page: first, broker, client, t }) => {
  const site = createServer((_, response) => response.setHeader('Content-Type', 'text/html').end('<title>other</title>')).listen(0, '127.0.0.1');
  await once(site, 'listening');
  const page = await first.context().browser().newPage({ httpCredentials: { username: 'guest', password: 'guest' } });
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
  assert.equal(await client.depth('strays'), 0);
}, { loggedIn: false });
