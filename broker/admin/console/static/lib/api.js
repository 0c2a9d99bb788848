// The session's token is sent as a header and never as a cookie, so no other
// site can make the browser act with it.

export const tokenKey = 'warren.token';

const readTimeout = 20_000;
const changeTimeout = 60_000;

/** An APIError whose outcomeUnknown is set is about a change that may have been made all the same. */
export class APIError extends Error {
  constructor(status, message, outcomeUnknown = false) {
    super(message);
    this.status = status;
    this.outcomeUnknown = outcomeUnknown;
  }

  /** An outage says nothing about what was asked for, and passes. */
  get isOutage() {
    return this.status === 0 || this.status >= 500;
  }
}

export const session = {
  user: null,
  clockOffset: 0,
  /** onchange is called when the token comes or goes, with the reason if it was not the user's doing. */
  onchange() {},

  get token() {
    return localStorage.getItem(tokenKey);
  },
  async start(username, password) {
    localStorage.setItem(tokenKey, (await send('POST', 'session', { username, password })).token);
    this.onchange();
  },
  /** end forgets the token at once, since a broker that hangs must not keep a user logged in. */
  end() {
    const revoked = send('DELETE', 'session');
    this.forget();
    return revoked;
  },
  forget(reason) {
    localStorage.removeItem(tokenKey);
    this.onchange(reason);
  },
  /** now is the time by the broker's clock. */
  now() {
    return Date.now() + this.clockOffset;
  },
  get isAdministrator() {
    return this.user.tags.includes('administrator');
  },
  get isPolicymaker() {
    return this.isAdministrator || this.user.tags.includes('policymaker');
  },
};

/** path`queues/${vhost}/${name}` escapes each name. */
export const path = (parts, ...names) => String.raw({ raw: parts }, ...names.map(segment));

// Browsers drop "." and ".." from a path, so those get a semicolon. The API has paths of its own
// where these words stand for a name, and takes them for names only if they are escaped.
const segment = (name) => encodeURIComponent(name).replace(/^\.\.?$/, '$&;')
  .replace(/^(detailed|quorum|username|without-permissions|bulk-delete)$/, (word) => `%${word.charCodeAt(0).toString(16)}${word.slice(1)}`);

export const get = (url, query) => send('GET', query ? `${url}?${new URLSearchParams(query)}` : url);

/** find is get for something that may not be there. */
export const find = (url, query) => get(url, query).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

/** call makes one of the broker's control calls. */
export const call = (name, request = {}) => send('POST', `calls/${name}`, request);

export async function send(method, url, body, headers) {
  const response = await request(method, url, body, headers);
  const text = await response.text().catch(() => {
    throw unanswered(method, url, 0, 'The broker’s answer was cut off.');
  });
  return text ? JSON.parse(text, readDigits) : null;
}

// A number of 64 bits would be rounded, so it travels as a BigInt.
const readDigits = (_, value, context) => (typeof value === 'number' && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source) ? BigInt(context.source) : value);
export const toJSON = (value) => JSON.stringify(value, (_, v) => (typeof v === 'bigint' ? JSON.rawJSON(String(v)) : v));

export async function request(method, url, body, headers) {
  const { token } = session;
  const isFile = body instanceof Blob || url.startsWith('definitions');
  const response = await fetch(`api/${url}`, {
    method,
    credentials: 'omit',
    // The browser would hold a request back while an earlier one for the same address hangs.
    cache: 'no-store',
    headers: { Authorization: `Bearer ${token}`, 'Content-Type': 'application/json', ...headers },
    body: body instanceof Blob ? body : toJSON(body),
    signal: AbortSignal.timeout(isFile || url === 'calls/read' ? 5 * changeTimeout : onlyReads(method, url) ? readTimeout : changeTimeout),
  }).catch((error) => {
    throw unanswered(method, url, 0, error.name === 'TimeoutError' ? 'The broker is not answering.' : 'The broker cannot be reached.');
  });
  if (response.ok) return response;

  const { error, reason, detail, outcome } = await response.json().catch(() => ({}));
  // Another tab may have logged in since this was sent.
  if (error === 'session_ended' && token && token === session.token) session.forget('Your session has ended. Log in again.');
  const message = sentence(detail ?? reason ?? `the broker answered ${response.status}`);
  // The broker says what became of a request that it could not serve. A proxy in front of it does not.
  if (response.status >= 500 && !outcome) throw unanswered(method, url, response.status, message);
  throw outcome === 'unknown' ? new APIError(response.status, `${message} ${advice}`, true) : new APIError(response.status, message);
}

/** sentence gives one of the broker's reasons a capital and a full stop. */
export const sentence = (text) => text.trim().replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)).replace(/[^.?]$/, '$&.');

const onlyReads = (method, url) => method === 'GET' ||
  /^(session$|definitions-preview|calls\/(overview|history|topology|route|diagnose|peek|find|read|unroutable|tap|tap-read|untap)$)/.test(url);

const advice = 'Look before you try again.';

const unanswered = (method, url, status, message) => (onlyReads(method, url)
  ? new APIError(status, message)
  : new APIError(status, `${message} This may or may not have taken effect. ${advice}`, true));
