// What a component has reported in the last minute. Times are in milliseconds.

const SPAN = 60_000;
const RATE_WINDOW = 10_000; // long enough to even out senders that flush every few seconds
const LONGEST_STEP = 5_000; // a longer one was not observed, as while the tab slept
const MIN_FILL_SCALE = 0.25; // keeps a few passing events from looking like a backlog

/**
 * @typedef {object} Sample
 * @property {number} at
 * @property {Record<string, number>} counts
 * @property {number | undefined} fill
 * @property {boolean} afterGap Whether what happened since the sample before is unknown.
 */

export class History {
  /** @type {Sample[]} */
  #samples = [];
  #interrupted = false;

  /** @param {Component} component @param {number} at */
  add({ counts = {}, fill }, at) {
    const last = this.#samples.at(-1);
    const restarted = Object.entries(last?.counts ?? {}).some(([name, count]) => (counts[name] ?? 0) < count);
    const afterGap = !last || this.#interrupted || restarted || at - last.at > LONGEST_STEP;
    this.#samples = [...this.#samples.filter((s) => at - s.at <= SPAN), { at, counts, fill: fill?.ratio, afterGap }];
    this.#interrupted = false;
  }

  /** Notes that the agent did not respond. */
  interrupt() {
    this.#interrupted = true;
  }

  /** Returns how fast a count has lately risen, per second, if that is known. @param {string} name */
  rate(name) {
    const last = this.#samples.at(-1);
    let first = last;
    for (let i = this.#samples.length - 2; first && last && !first.afterGap && i >= 0; i--) {
      if (Math.round((last.at - first.at) / 1000) * 1000 >= RATE_WINDOW) break;
      first = this.#samples[i];
    }
    return first && last && first !== last ? rateBetween(first, last, name) : undefined;
  }

  /**
   * Returns SVG paths, 100 by 30, of the fill or else of a count's rate. now is at the right edge.
   * @param {string} name @param {number} now
   */
  graph(name, now) {
    /** @type {{x: number, value: number}[][]} */
    const runs = [];
    this.#samples.forEach((sample, i) => {
      const before = sample.afterGap ? undefined : this.#samples[i - 1];
      const value = sample.fill ?? (before && rateBetween(before, sample, name));
      if (!before) runs.push([]);
      if (value !== undefined) runs.at(-1)?.push({ x: 100 - (100 * (now - sample.at)) / SPAN, value });
    });
    const top = Math.max(...runs.flat().map((p) => p.value), this.#samples[0]?.fill === undefined ? 1 : MIN_FILL_SCALE);
    let line = "";
    let area = "";
    for (const run of runs.filter((points) => points.length > 1)) {
      const path = `M${run.map((p) => `${p.x.toFixed(1)},${(29 - (27 * p.value) / top).toFixed(1)}`).join("L")}`;
      line += path;
      area += `${path}V30H${run[0]?.x.toFixed(1)}Z`;
    }
    return { line, area };
  }
}

/** @param {Sample} first @param {Sample} last @param {string} name */
function rateBetween(first, last, name) {
  return (1000 * ((last.counts[name] ?? 0) - (first.counts[name] ?? 0))) / (last.at - first.at);
}
