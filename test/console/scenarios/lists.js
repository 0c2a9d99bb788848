import assert from 'node:assert/strict';
import { everything, numbered, scenario } from '../scenario.js';

scenario('10,000 queues are searched, paged and drawn, by keyboard', async ({ user, page, broker }) => {
  await broker.api('POST', 'definitions', {
    vhosts: [{ name: 'many' }],
    permissions: [{ user: 'guest', vhost: 'many', ...everything }],
    queues: Array.from({ length: 10_000 }, (_, i) => ({ vhost: 'many', name: `q${String(i).padStart(4, '0')}` })),
  });
  await user.open('topology?vhost=many');
  await user.see('9,880 more');
  await user.open('queues?vhost=many');
  await user.see('1–50 of 10,000');
  await user.press('Next');
  await user.see('q0099');
  await page.waitForFunction(() => document.querySelector('tbody tr').getBoundingClientRect().top > 0);
  await page.keyboard.press('/');
  await page.keyboard.insertText('q7777 ');
  await user.see('1–1 of 1');
  const focused = () => page.evaluate(() => document.activeElement.textContent);
  for (let presses = 0; await focused() !== 'q7777'; presses++) {
    assert.ok(presses < 20, 'Tab never reaches the queue');
    await page.keyboard.press('Tab');
  }
  await broker.api('PUT', 'queues/many/a-q7777', {});
  await user.see('1–2 of 2');
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: 'q7777', exact: true }).waitFor();
  await user.follow('Queues');
  await user.see('1–2 of 2');

  await user.follow('q7777');
  await broker.api('DELETE', 'vhosts/many');
  await user.see('Not found');
});

scenario('every binding can be reached, and an unbind says what goes with it', async ({ user, page, broker, channel }) => {
  await Promise.all(numbered(150, 'key').map((key) => channel.bindQueue('strays', 'amq.direct', key)));
  await channel.assertExchange('fleeting', 'direct', { autoDelete: true });
  await channel.bindQueue('strays', 'fleeting', 'only');
  await user.open('queues/%2F/strays');
  const bindings = user.card('Bindings');
  await user.see('1–10 of 153', bindings);
  await page.getByLabel('Search bindings').fill('key 149');
  await user.row(/^amq.direct key 149/, bindings, 0);
  await user.press('Unbind');
  await user.see('the binding with key 149 from the exchange amq.direct to the queue strays in the virtual host /');
  await user.submit();
  assert.ok(!(await broker.api('GET', 'queues/%2F/strays/bindings')).some((b) => b.routing_key === 'key 149'));

  await user.open('exchanges/%2F/fleeting');
  await user.press('Unbind');
  await user.see('The auto-delete exchange fleeting will be deleted too');
  await user.submit();
  await user.see('Not found');

  await user.open('exchanges/%2F/shipping');
  await user.see('Routes to');
  await user.press('Delete');
  await user.see('the exchange shipping in the virtual host /, with 3 bindings');
  await user.submit();
  await assert.rejects(broker.api('GET', 'exchanges/%2F/shipping'), /404/);
});

scenario('long names keep to the page, none can pass for another, and a phone sees every column', async ({ user, page, broker }) => {
  const long = 'LongName'.repeat(30);
  const names = [long, 'invoice\u202efdp.exe', ' padded\u200b'];
  await broker.api('POST', 'definitions', {
    vhosts: [{ name: long }],
    permissions: [{ user: 'guest', vhost: long, ...everything }],
    exchanges: [{ vhost: long, name: long, type: 'fanout' }],
    queues: names.map((name) => ({ vhost: long, name })),
    bindings: names.map((name) => ({ vhost: long, source: long, destination: name, destination_type: 'queue', routing_key: long })),
  });
  const overflowing = () => page.locator('html, .scroll').evaluateAll((all) => all.filter((e) => e.scrollWidth > e.clientWidth).length);
  for (const [address, text] of [
    [`queues?vhost=${long}`, String.raw`invoice\u202efdp.exe`],
    [`exchanges/${long}/${long}`, String.raw`␣padded\u200b`],
    [`topology?vhost=${long}&exchange=${long}`, 'Reaches 3 queues'],
    ['connections', 'running'],
  ]) {
    await user.open(address);
    await user.see(text);
    for (const width of [390, 1400]) {
      await page.setViewportSize({ width, height: 900 });
      assert.equal(await overflowing(), 0, `${text}: something scrolls sideways at ${width} px`);
    }
  }
});
