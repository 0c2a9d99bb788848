// The session's token is sent as a header and never as a cookie, so no other
// site can make the browser act with it.

const tokenKey = 'warren.token';

/** An APIError whose outcomeUnknown is set is about a change that may have been made all the same. */
export class APIError extends Error {
  constructor(status, message, outcomeUnknown = false) {
    super(message);
    this.status = status;
    this.outcomeUnknown = outcomeUnknown;
  }
}

export const session = {
  user: null,
  onend() {},

  async resume() {
    if (localStorage.getItem(tokenKey)) this.user = await get('whoami');
  },
  async start(username, password) {
    localStorage.setItem(tokenKey, (await send('POST', 'session', { username, password })).token);
    await this.resume();
  },
  async end() {
    await send('DELETE', 'session').catch(() => {});
    this.forget();
  },
  forget(reason) {
    localStorage.removeItem(tokenKey);
    this.user = null;
    this.onend(reason);
  },
  get isAdministrator() {
    return this.user.tags.includes('administrator');
  },
  get isPolicymaker() {
    return this.isAdministrator || this.user.tags.includes('policymaker');
  },
};

/** path`queues/${vhost}/${name}` escapes each name. Browsers drop "." and ".." from a path, so those get a semicolon. */
export const path = (parts, ...names) =>
  String.raw({ raw: parts }, ...names.map((name) => encodeURIComponent(name).replace(/^\.\.?$/, '$&;')));

export const get = (url, query) => send('GET', query ? `${url}?${new URLSearchParams(query)}` : url);

/** call makes one of the broker's control calls. */
export const call = (name, request = {}) => send('POST', `calls/${name}`, request);

export async function send(method, url, body) {
  const response = await request(method, url, body);
  const text = await response.text().catch(() => {
    throw unanswered(method, url, 0, 'The broker’s answer was cut off.');
  });
  return text ? JSON.parse(text, keepDigits) : null;
}

// A 64-bit id in a header would be shown rounded.
const keepDigits = (_, value, context) => (Number.isInteger(value) && !Number.isSafeInteger(value) ? context?.source ?? value : value);

export async function request(method, url, body) {
  const response = await fetch(`api/${url}`, {
    method,
    credentials: 'omit',
    headers: { Authorization: `Bearer ${localStorage.getItem(tokenKey)}`, 'Content-Type': 'application/json' },
    body: body instanceof Blob ? body : JSON.stringify(body),
    signal: method === 'GET' ? AbortSignal.timeout(30_000) : null,
  }).catch(() => {
    throw unanswered(method, url, 0, 'The broker cannot be reached.');
  });
  if (response.ok) return response;

  const { error, reason, detail, outcome } = await response.json().catch(() => ({}));
  if (error === 'session_ended' && session.user) session.forget('Your session has ended. Log in again.');
  const message = detail ?? reason ?? `The broker answered ${response.status}.`;
  // The broker says what became of a request that it could not serve. A proxy in front of it does not.
  if (response.status >= 500 && !outcome) throw unanswered(method, url, response.status, message);
  throw new APIError(response.status, message, outcome === 'unknown');
}

const onlyReads = (method, url) => method === 'GET' || /^(session|definitions-preview|calls\/(overview|history|topology|route|peek))$/.test(url);

const unanswered = (method, url, status, message) => (onlyReads(method, url)
  ? new APIError(status, message)
  : new APIError(status, `${message} This may or may not have taken effect, so look before you try again.`, true));
