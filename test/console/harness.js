// Starts a real broker and a real Chromium. WARREN is the broker's binary.

import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import amqp from 'amqplib';
import { chromium } from 'playwright-core';

export async function startBroker() {
  const dir = mkdtempSync(join(tmpdir(), 'warren-console-'));
  const address = { amqp: '127.0.0.1:0', http: '127.0.0.1:0' };
  let child;

  const broker = {
    dir,
    get url() { return `http://${address.http}/`; },

    async start() {
      child = spawn(process.env.WARREN, ['serve', '--data-dir', dir, '--amqp-listen', address.amqp, '--http-listen', address.http, '--log-format', 'json'],
        { stdio: ['ignore', 'inherit', 'pipe'] });
      createInterface(child.stderr).on('line', (line) => {
        const entry = line.startsWith('{') ? JSON.parse(line) : { level: 'ERROR' };
        if (entry.msg === 'listening') address[entry.protocol] = entry.address;
        if (entry.level === 'ERROR') console.error(line);
      });
      await eventually(async () => (await fetch(`${broker.url}readyz`)).ok);
    },

    async kill() {
      if (child.kill('SIGKILL')) await once(child, 'exit');
    },

    async channel({ login = 'guest:guest', vhost = '/', name } = {}) {
      const connection = await amqp.connect(`amqp://${login}@${address.amqp}/${encodeURIComponent(vhost)}`,
        { noDelay: true, clientProperties: name ? { connection_name: name } : {} });
      connection.on('error', () => {}); // tests kill the broker
      return connection.createConfirmChannel();
    },

    async api(method, path, body) {
      const response = await fetch(`${broker.url}api/${path}`, { method, body: JSON.stringify(body), headers: { Authorization: `Basic ${btoa('guest:guest')}` } });
      const text = await response.text();
      if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
      return text && JSON.parse(text);
    },
  };
  process.on('exit', () => {
    child.kill('SIGKILL');
    rmSync(dir, { recursive: true, maxRetries: 5 });
  });
  await broker.start();
  return broker;
}

export const startBrowser = () => chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync('sh', ['-c', 'command -v chromium || command -v google-chrome'], { encoding: 'utf8' }).trim(),
});

export async function logIn(page, username, password) {
  await page.getByLabel('Username').fill(username);
  await page.getByLabel('Password').fill(password);
  await page.keyboard.press('Enter');
}

/** eventually waits until check returns something true, and returns it. */
export async function eventually(check) {
  const deadline = Date.now() + 60_000;
  for (let cause; ;) {
    const result = await Promise.resolve().then(check).catch((error) => { cause = error; });
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`this never came true: ${check}`, { cause });
    await new Promise((resolve) => setTimeout(resolve, 25));
  }
}
