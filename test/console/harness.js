// Starts real brokers and real browsers. WARREN is the broker's binary.

import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import amqp from 'amqplib';
import { chromium } from 'playwright-core';

const children = new Set();
const scratch = mkdtempSync(join(tmpdir(), 'warren-console-'));
process.on('exit', () => {
  children.forEach((child) => child.kill('SIGKILL'));
  rmSync(scratch, { recursive: true, maxRetries: 5 });
});

export async function startBroker(options) {
  const broker = newBroker(options);
  await broker.start();
  return broker;
}

/** credentials returns the flags that give a broker the logins that the operator would. */
export function credentials() {
  const dir = mkdtempSync(join(scratch, 'logins-'));
  for (const [name, text] of Object.entries({ username: 'admin', password: 'secret', operator: 'secret' })) writeFileSync(join(dir, name), text);
  return { login: 'admin:secret', flags: ['--default-user-dir', dir, '--operator-password-file', join(dir, 'operator')] };
}

async function freeAddress(host) {
  const server = createServer().listen(0, host);
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return `${host}:${port}`;
}

/** startCluster returns three members that have caught up. */
export async function startCluster() {
  const { login, flags } = credentials();
  const secret = join(scratch, 'cluster-secret');
  writeFileSync(secret, 'a secret that the three members share');
  // No other socket is given a port on these hosts, so none can take one between its choice and its use.
  const addresses = await Promise.all(['127.0.1.1', '127.0.1.2', '127.0.1.3'].map(freeAddress));
  const members = addresses.map((address, i) => Object.assign(newBroker({
    login,
    flags: [...flags, '--cluster-listen', address, '--cluster-advertise', address, '--cluster-secret-file', secret, '--cluster-peers', String(addresses), ...i === 0 ? ['--cluster-bootstrap'] : []],
  }), { address }));
  await Promise.all(members.map((member) => member.start()));
  await eventually(async () => (await members[0].api('POST', 'calls/group.get')).members.filter((m) => m.voter && m.caughtUp).length === 3);
  return members;
}

let brokers = 0;

function newBroker({ flags = [], login: administrator = 'guest:guest' } = {}) {
  const dir = mkdtempSync(join(scratch, 'data-'));
  // With a host of its own, no other socket can take its ports during a restart.
  const host = `127.0.2.${++brokers}`;
  const address = { amqp: `${host}:0`, http: `${host}:0` };
  let child;

  const broker = {
    dir,
    login: administrator,
    get url() { return `http://${address.http}/`; },

    async start() {
      child = spawn(process.env.WARREN, ['serve', '--data-dir', dir, '--amqp-listen', address.amqp, '--http-listen', address.http, '--log-format', 'json', ...flags],
        // A machine that stalls must not pass for a dead leader.
        { env: { ...process.env, WARREN_CLUSTER_LEEWAY: '20s' }, stdio: ['ignore', 'inherit', 'pipe'] });
      children.add(child);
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

    signal: (name) => child.kill(name),

    async channel({ login = administrator, vhost = '/', name } = {}) {
      const connection = await amqp.connect(`amqp://${login}@${address.amqp}/${encodeURIComponent(vhost)}`,
        { noDelay: true, clientProperties: name ? { connection_name: name } : {} });
      connection.on('error', () => {}); // tests kill the broker
      return (await connection.createConfirmChannel()).on('error', () => {});
    },

    async api(method, path, body, login = administrator) {
      const response = await fetch(`${broker.url}api/${path}`, { method, body: JSON.stringify(body), headers: { Authorization: `Basic ${btoa(login)}` } });
      const text = await response.text();
      if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
      return text && JSON.parse(text);
    },
  };
  return broker;
}

const program = (...names) => execFileSync('sh', ['-c', names.map((name) => `command -v ${name}`).join(' || ')], { encoding: 'utf8' }).trim();

export const startBrowser = () => chromium.launch({ executablePath: process.env.CHROMIUM ?? program('chromium', 'google-chrome') });

/** A stock Firefox is driven through WebDriver BiDi, by an older Playwright. The later one sends a command that Firefox ESR lacks. */
export async function startFirefox() {
  const { firefox } = await import('playwright-for-firefox');
  return firefox.launch({ channel: 'moz-firefox', executablePath: process.env.FIREFOX ?? program('firefox-esr', 'firefox') });
}

export async function logIn(page, username, password) {
  await page.getByLabel('Username').fill(username);
  await page.getByLabel('Password').fill(password);
  await page.keyboard.press('Enter');
}

export const patience = Number(process.env.TIMEOUT_MS ?? 90_000);

/** eventually waits until check returns something true, and returns it. */
export async function eventually(check) {
  const deadline = Date.now() + patience;
  for (let cause; ;) {
    const result = await Promise.resolve().then(check).catch((error) => { cause = error; });
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`this never came true: ${check}`, { cause });
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
}
