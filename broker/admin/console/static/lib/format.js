// Figures as people read them, and as they type them.

const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export const count = (n = 0) => whole.format(n);
export const compact = (n = 0) => short.format(n);
export const rate = (n = 0) => `${n > 0 && n < 10 ? Math.max(n, 0.1).toFixed(1) : whole.format(n)}/s`;
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;
export const clock = (time) => new Date(time).toLocaleTimeString('en-GB');
export const moment = (time) => `${new Date(time).toLocaleDateString('en-GB', { dateStyle: 'medium' })}, ${clock(time)}`;
export const exchangeName = (name) => name || '(default)';

const sizes = { TiB: 2 ** 40, GiB: 2 ** 30, MiB: 2 ** 20, KiB: 2 ** 10, B: 1 };
const times = { d: 864e5, h: 36e5, m: 6e4, s: 1e3, ms: 1 };

export function bytes(n = 0) {
  const [unit, size] = Object.entries(sizes).find(([, least]) => n >= least) ?? ['B', 1];
  const scaled = Number(n) / size;
  return `${scaled.toFixed(size > 1 && scaled < 10 ? 1 : 0)} ${unit}`;
}

/** exactBytes uses the largest unit that leaves nothing over. */
export function exactBytes(n) {
  const [unit, size] = Object.entries(sizes).find(([, least]) => n >= least && BigInt(n) % BigInt(least) === 0n) ?? ['B', 1];
  return `${count(BigInt(n) / BigInt(size))} ${unit}`;
}

/** exactDuration gives milliseconds with nothing left out, such as "1s 999ms". */
export function exactDuration(ms) {
  let rest = BigInt(ms);
  const parts = [];
  for (const [unit, size] of Object.entries(times)) {
    if (rest >= size) parts.push(`${rest / BigInt(size)}${unit}`);
    rest %= BigInt(size);
  }
  return parts.join(' ') || `${ms}ms`;
}

/** duration gives milliseconds in their two largest units, to the second, such as "3h 5m". */
export function duration(ms) {
  const step = ms >= times.d ? times.h : ms >= times.h ? times.m : times.s;
  return ms < times.s ? '0s' : exactDuration(ms - ms % step);
}

/** readQuantity adds up terms such as "1h 30m" or "1.5 GiB". A number alone is in the smallest unit. It returns null unless the sum is whole. */
function readQuantity(text, units) {
  const bare = text.trim().replace(/(?<=\d),(?=\d{3})/g, '');
  if (/^-?\d+$/.test(bare)) return BigInt(bare);
  const terms = [...bare.matchAll(/(\d+)(?:\.(\d+))? *([a-z]+) */gi)];
  if (terms.length === 0 || terms.map(([term]) => term).join('') !== bare) return null;
  let sum = 0n;
  for (const [, digits, fraction = '', unit] of terms) {
    if (!Object.hasOwn(units, unit)) return null;
    const [scaled, scale] = [BigInt(digits + fraction) * BigInt(units[unit]), 10n ** BigInt(fraction.length)];
    if (scaled % scale) return null;
    sum += scaled / scale;
  }
  return sum;
}

/** quantities say how to show and read each kind of number that a setting or a limit can be. */
export const quantities = {
  milliseconds: { show: exactDuration, read: (text) => readQuantity(text, times), like: 'a time, such as 500ms, 60s or 1h 30m' },
  bytes: { show: exactBytes, read: (text) => readQuantity(text, { ...sizes, kB: 1e3, KB: 1e3, MB: 1e6, GB: 1e9, TB: 1e12 }), like: 'a size, such as 512 KiB or 10 GiB' },
  count: { show: count, read: (text) => readQuantity(text, {}), like: 'a whole number' },
  percent: { show: (n) => `${n}%`, read: (text) => readQuantity(text.replace(/%\s*$/, ''), {}), like: 'a whole percentage' },
  number: { show: String, read: (text) => (/^\s*-?\d+(\.\d+)?\s*$/.test(text) ? Number(text) : null), like: 'a number' },
};

export const toBase64 = (data) => btoa(Array.from(data, (b) => String.fromCharCode(b)).join(''));

export function fromBase64(text) {
  const binary = atob(text ?? '');
  return new Uint8Array(binary.length).map((_, i) => binary.charCodeAt(i));
}

/** hexDump gives 16 bytes to a line, after their offset. */
export const hexDump = (data) => Array.from({ length: Math.ceil(data.length / 16) }, (_, line) =>
  `${(16 * line).toString(16).padStart(4, '0')}  ${Array.from(data.subarray(16 * line, 16 * line + 16), (b) => b.toString(16).padStart(2, '0')).join(' ')}`).join('\n');

/** indentJSON lays out valid JSON by its tokens, since parsing it would round numbers and drop repeated names. */
export function indentJSON(text) {
  let depth = 0;
  const newLine = () => `\n${'  '.repeat(Math.min(depth, 40))}`;
  return text.replace(/"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === '{' || token === '[') {
      depth++;
      return token + newLine();
    }
    if (token === '}' || token === ']') {
      depth--;
      return newLine() + token;
    }
    return token === ',' ? token + newLine() : token === ':' ? ': ' : token.trim();
  });
}

/** toneOf and state put the broker's verdict on a queue in a colour and in a word or two. */
export const toneOf = ({ severity }) => ['good', 'warn', 'bad'][severity];
export const state = (verdict) => (verdict.state === 'stuck' && verdict.cause === 'no_consumer' ? 'no consumer' : verdict.state.replace('_', ' '));
