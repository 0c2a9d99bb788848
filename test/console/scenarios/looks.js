import assert from 'node:assert/strict';
import { logIn } from '../harness.js';
import { scenario } from '../scenario.js';

/** faintTexts runs in the page. It lists the texts whose contrast with what lies behind them is under WCAG's 4.5. */
function faintTexts() {
  const canvas = new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true });
  function luminance(layers) {
    for (const colour of layers) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => (v <= 10 ? v / 3294 : (v / 269 + 0.0521) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  }
  const behind = (element) => (element ? [...behind(element.parentElement), getComputedStyle(element).backgroundColor] : []);
  const hasText = (element) => element.placeholder || element.matches('input:not([type=checkbox]), select') || [...element.childNodes].some((node) => node.data?.trim());

  return [...document.querySelectorAll('body *')].filter((e) => hasText(e) && e.checkVisibility() && !e.closest(':disabled, title')).flatMap((element) => {
    const shape = element.matches('text') && element.parentElement.querySelector(':scope > rect');
    const layers = [...behind(element), ...shape ? [getComputedStyle(shape).fill] : []];
    const style = getComputedStyle(element, element.matches(':placeholder-shown') ? '::placeholder' : null);
    const ink = `color-mix(in srgb, ${element.matches('text') ? style.fill : style.color} ${100 * style.opacity}%, transparent)`;
    const [dark, light] = [luminance(layers), luminance([...layers, ink])].sort((a, b) => a - b);
    const contrast = (light + 0.05) / (dark + 0.05);
    return contrast < 4.5 ? [`${element.localName} “${element.textContent.slice(0, 30)}”: ${contrast.toFixed(1)}`] : [];
  });
}

scenario('all text can be read, in every state of both themes', async ({ user, page, broker, channel, client }) => {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send('DOM.enable');
  await devtools.send('CSS.enable');
  async function check(where) {
    const { root } = await devtools.send('DOM.getDocument', { depth: 0 });
    const { nodeIds } = await devtools.send('DOM.querySelectorAll', { nodeId: root.nodeId, selector: 'a, button, input, select, tr, .summary' });
    for (const forcedPseudoClasses of [[], ['hover', 'active', 'focus', 'focus-visible']]) {
      await Promise.all(nodeIds.map((nodeId) => devtools.send('CSS.forcePseudoState', { nodeId, forcedPseudoClasses }).catch((error) => {
        // A refresh may have removed it.
        if (!/node/i.test(error.message)) throw error;
      })));
      for (const colorScheme of ['light', 'dark']) {
        await page.emulateMedia({ colorScheme });
        assert.deepEqual(await page.evaluate(faintTexts), [], `${where}, ${colorScheme}, ${forcedPseudoClasses}`);
      }
    }
  }

  await channel.assertQueue('stuck', { messageTtl: 0, deadLetterExchange: 'nowhere', arguments: { 'x-dead-letter-strategy': 'at-least-once', odd: 1 } });
  await client.put('stuck', ['stranded']);
  await client.put('strays', ['\ufeff{}'], { headers: { a: 1 } });
  await broker.api('PUT', 'vhost-limits/%2F/max-queues', { value: 1 });
  await logIn(page, 'guest', 'wrong');
  await user.see('is wrong');
  await check('login');
  await logIn(page, 'guest', 'guest');
  await user.see('Members');
  for (const [address, text] of [
    ['', 'Members'], ['queues', 'no consumer'], ['queues/%2F/stuck', 'stranded'], ['topology?exchange=shop&key=order.eu.paid', 'Taken'],
    ['connections', 'running'], ['limits', 'reached'], ['definitions', 'Preview'],
  ]) {
    await user.open(address);
    await user.see(text);
    await check(address);
  }
  await user.open('queues/%2F/strays');
  await page.getByLabel('Choose message 1').check();
  await page.locator('.opener').click();
  await user.press('Purge');
  await user.see('This deletes');
  await check('a dialog over a message');
  await page.route('**/api/**', (route) => route.abort());
  await user.see('Trying again');
  await user.submit({}, 'cannot be reached');
  await check('an outage');
}, { loggedIn: false });
