const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export const count = (n = 0) => whole.format(n);
export const compact = (n = 0) => short.format(n);
export const rate = (n = 0) => `${n > 0 && n < 10 ? Math.max(n, 0.1).toFixed(1) : whole.format(n)}/s`;
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;
export const clock = (time) => new Date(time).toLocaleTimeString([], { hour12: false });
export const exchangeName = (name) => name || '(default)';

export function bytes(n = 0) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  const scaled = n / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0)} ${units[power]}`;
}

/** duration gives milliseconds in their two largest units, such as "3h 5m". */
export function duration(ms) {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}ms`;
  const parts = [[ms / 864e5, 'd'], [ms / 36e5 % 24, 'h'], [ms / 6e4 % 60, 'm'], [ms / 1e3 % 60, 's']];
  const first = parts.findIndex(([n]) => n >= 1);
  return parts.slice(first, first + 2).filter(([n]) => n >= 1).map(([n, unit]) => Math.floor(n) + unit).join(' ');
}

export const value = (v) => (typeof v === 'string' && v !== '' ? v : JSON.stringify(v));

export const pairs = (table) => Object.entries(table ?? {}).map(([name, v]) => `${name}=${value(v)}`).join(', ');

/** parsePairs reads `region=eu, tier=2, id="7"`. Numbers, true and false keep their type unless quoted. */
export function parsePairs(text) {
  const items = text.match(/(?:"(?:[^"\\]|\\.)*"|[^,\n])+/g) ?? [];
  return Object.fromEntries(items.filter((item) => item.trim()).map((item) => {
    const at = item.indexOf('=');
    if (at < 1) throw new Error(`Write “${item.trim()}” as name=value.`);
    return [item.slice(0, at).trim(), parseValue(item.slice(at + 1).trim())];
  }));
}

function parseValue(text) {
  try {
    const parsed = JSON.parse(text);
    // A number that JavaScript would round, such as a long id, stays text.
    return typeof parsed === 'number' && String(parsed) !== text ? text : parsed;
  } catch {
    return text;
  }
}

export const toBase64 = (text) => btoa(Array.from(new TextEncoder().encode(text), (b) => String.fromCharCode(b)).join(''));

export const fromBase64 = (text) => Uint8Array.from(atob(text ?? ''), (c) => c.charCodeAt(0));
