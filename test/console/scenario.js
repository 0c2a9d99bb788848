import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually, logIn, patience, startBroker, startBrowser } from './harness.js';
import { declareShop } from './shop.js';

export const hostile = '<img src=x onerror=alert(1)>';

let chromium;
export const closeBrowser = async () => (await chromium)?.close();

/**
 * scenario gives steps a page that is logged in to a new broker with the shop's topology, and a client's channel beside it.
 * It fails on any alert, script error or request to another host.
 */
export function scenario(name, steps, { start = async () => [await startBroker()], launch, loggedIn = true } = {}) {
  test(name, async (t) => {
    if (!launch) chromium ??= startBrowser();
    const [browser, members] = await Promise.all([launch?.() ?? chromium, start()]);
    const broker = members.at(-1);
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, reducedMotion: 'reduce' });
    t.after(async () => {
      await (launch ? browser : context).close();
      await Promise.all(members.map((member) => member.kill()));
    });
    context.setDefaultTimeout(patience);
    const channel = await broker.channel({ name: hostile });
    await declareShop(channel);

    const page = await context.newPage();
    const faults = [];
    page.on('dialog', (dialog) => faults.push(`alert: ${dialog.message()}`) && dialog.dismiss());
    page.on('pageerror', (error) => faults.push(error.stack));
    page.on('console', (message) => /Content.Security|Trusted/.test(message.text()) && faults.push(message.text()));
    page.on('request', (request) => /^(blob:)?http:\/\/127\.0\.\d+\.\d+:/.test(request.url()) || faults.push(`fetched ${request.url()}`));
    await page.addInitScript(recordToasts);
    try {
      await page.goto(broker.url);
      if (loggedIn) {
        await logIn(page, ...broker.login.split(':'));
        await page.getByRole('heading', { name: 'Overview' }).waitFor();
      }
      await steps({ user: actionsOn(page, broker), page, broker, members, channel, client: clientOn(channel), t });
      assert.equal(await page.locator('main img[src=x], main script').count(), 0);
    } catch (error) {
      t.diagnostic(`The page read: ${(await page.locator('body').innerText()).replace(/\s+/g, ' ').slice(0, 2500)}`);
      throw error;
    } finally {
      assert.deepEqual(faults, []);
    }
  });
}

// A toast soon goes, perhaps before a slow machine has looked.
function recordToasts() {
  window.toasts = new Set();
  new MutationObserver(() => window.toasts.add(document.getElementById('toasts')?.textContent))
    .observe(document, { childList: true, subtree: true });
}

export const actionsOn = (page, broker) => ({
  open: (address) => page.goto(`${broker.url}#/${address}`),
  async menu(name) {
    await page.getByRole('navigation').getByRole('link', { name }).click();
    await page.getByRole('heading', { level: 1, name }).waitFor();
  },
  async follow(name) {
    await page.getByRole('main').getByRole('link', { name, exact: true }).first().click();
    await page.getByRole('heading', { level: 1, name }).waitFor();
  },
  card: (name) => page.getByRole('region', { name, exact: true }),
  press: (name, within = page) => within.getByRole('button', { name, exact: true }).last().click(),
  see: (text, within = page) => within.getByText(text).filter({ visible: true }).first().waitFor(),
  seeNo: (text) => page.getByText(text).filter({ visible: true }).first().waitFor({ state: 'detached' }),
  told: (text) => eventually(async () => (await page.evaluate(() => [...window.toasts].join())).includes(text)),
  figure: (label, value) => page.locator(`[data-figure="${label}"]`).getByText(value, { exact: true }).waitFor(),

  /** row waits for a row whose cells read so, with one space between them. */
  async row(pattern, within = page, position) {
    let rows;
    await eventually(async () => {
      rows = (await within.locator('tbody tr').allInnerTexts()).map((text) => text.replace(/\s+/g, ' ').trim());
      return position === undefined ? rows.some((text) => pattern.test(text)) : pattern.test(rows[position] ?? '');
    }).catch(() => assert.fail(`no row matches ${pattern} in ${JSON.stringify(rows)}`));
  },

  async fill(fields) {
    for (const [label, value] of Object.entries(fields)) {
      const control = page.getByRole('dialog').getByLabel(new RegExp(`^${label}`)).first();
      await (value === true ? control.check() : value.choose ? control.selectOption(value.choose) : control.fill(value));
    }
  },

  /** submit fills in the open dialog and submits it. If it is to be refused, the dialog stays open. */
  async submit(fields = {}, refusal) {
    const dialog = page.getByRole('dialog');
    await this.fill(fields);
    await dialog.locator('[type=submit]:not([aria-busy])').click();
    await (refusal ? dialog.getByRole('alert').getByText(refusal).waitFor() : dialog.waitFor({ state: 'detached' }));
  },

  /** dialog presses a button and submits the dialog that opens. */
  async dialog(opener, fields, refusal) {
    await this.press(opener);
    await this.submit(fields, refusal);
    if (refusal) await this.press('Cancel');
  },
});

export const clientOn = (channel) => ({
  depth: async (queue) => (await channel.checkQueue(queue)).messageCount,
  async put(queue, bodies, options) {
    for (const body of bodies) channel.sendToQueue(queue, Buffer.from(body), options);
    await channel.waitForConfirms();
  },
  /** drain consumes all that a queue holds. */
  async drain(queue) {
    const [messages, count] = [[], await this.depth(queue)];
    const { consumerTag } = await channel.consume(queue, (message) => messages.push(message), { noAck: true });
    await eventually(() => messages.length >= count);
    await channel.cancel(consumerTag);
    return messages;
  },
  async bodies(queue) {
    return (await this.drain(queue)).map((message) => String(message.content));
  },
});

export const numbered = (count, prefix) => Array.from({ length: count }, (_, i) => `${prefix} ${i}`);

export const everything = { configure: '.*', write: '.*', read: '.*' };
