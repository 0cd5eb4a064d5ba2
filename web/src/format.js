// Numbers and names as text.

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

/** A count. Beyond 2^53 the script no longer knows its last digits. @param {number | null | undefined} value */
export function whole(value) {
  if (value === null || value === undefined) return "–";
  return value > Number.MAX_SAFE_INTEGER ? `≈${value.toExponential(3)}` : GROUPED.format(value);
}

/** A count for a narrow place. @param {number} value */
export function brief(value) {
  if (value >= 1e15) return value.toExponential(1);
  return value < 1e6 ? whole(value) : COMPACT.format(value);
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${whole(count)} ${noun}${count === 1 ? "" : noun.endsWith("ch") ? "es" : "s"}`;
}

/** @param {number} share */
export function percent(share) {
  return share > 0 && share < 0.001 ? "<0.1%" : `${(share * 100).toFixed(1)}%`;
}

/** @param {number} pc */
export function hex(pc) {
  return `0x${pc.toString(16)}`;
}

/** A time on a clock, rounded up to four digits. @param {number} cycles @param {number} hertz */
export function realTime(cycles, hertz) {
  const power = [0, 1, 2].find((power) => (cycles / hertz) * 1000 ** power >= 1) ?? 3;
  const value = (cycles / hertz) * 1000 ** power;
  const decimals = 3 - Math.min(3, Math.floor(Math.log10(Math.max(value, 1))));
  const rounded = Math.max(0, Math.ceil(value * 10 ** decimals - 1e-9)) / 10 ** decimals;
  return `${rounded.toFixed(decimals)} ${["s", "ms", "µs", "ns"][power]}`;
}

/** @param {string} path */
export function baseName(path) {
  return path.split(/[/\\]/).at(-1) ?? path;
}

/** Cuts the middle out of a long text: a line number stands at the end. @param {string} text @param {number} most */
export function shortened(text, most) {
  return text.length <= most ? text : `${text.slice(0, most - 9)}…${text.slice(-8)}`;
}
