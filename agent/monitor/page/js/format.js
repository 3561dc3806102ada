// Numbers and times as text.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en");

/** For a rate. @param {number | undefined} n */
export function rounded(n) {
  return n === undefined ? "–" : compact.format(Math.round(n * 10) / 10);
}

/** For a count. @param {number | undefined} n */
export function exact(n) {
  return n === undefined ? "–" : whole.format(n);
}

/** @param {number} n @param {string} noun @param {string} [plural] */
export function counted(n, noun, plural = `${noun}s`) {
  return `${exact(n)} ${n === 1 ? noun : plural}`;
}

/** @param {number} n */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  return `${Number((n / 1024 ** power).toFixed(1))} ${units[power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 172800) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} days`;
}

/** @param {Loss} loss */
export function lostAmount(loss) {
  if (loss.events) return counted(loss.events, "event");
  return loss.bytes ? bytes(loss.bytes) : `data ${loss.reports === 1 ? "once" : counted(loss.reports, "time")}`;
}

/** @param {unknown[]} parts Those that are empty are left out. */
export function joined(...parts) {
  return parts.filter(Boolean).join(" · ");
}

/** Returns the id of a component's card. @param {{role: string, name: string}} component */
export function idOf({ role, name }) {
  return `${role}.${name}`;
}
