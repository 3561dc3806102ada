// Draws the agent's flow from /flow. Whatever the agent sends is set as text.

/**
 * @typedef {"IDLE" | "START" | "STOP" | "ERROR"} State
 * @typedef {State | "DEGRADED"} ShownState
 * @typedef {"source" | "channel" | "sink"} Role
 * @typedef {{events: number, bytes: number, ratio: number, durable: boolean, age: number}} Fill
 * @typedef {{events: number, bytes: number, ratio: number}} DeadLetters
 * @typedef {{severity: "degraded" | "failing", age: number, summary: string, detail?: string}} Condition
 * @typedef {{reason: string, reports: number, events: number, bytes: number, age: number, recent: boolean}} Loss
 * @typedef {{name: string, state: State, draining: boolean, nodes: Component[], conditions?: Condition[], deadLetters: DeadLetters}} Flow
 *
 * @typedef {object} Component
 * @property {Role} role
 * @property {string} name
 * @property {string} type
 * @property {State} state
 * @property {number} uptime In seconds.
 * @property {number} [sinceSuccess] In seconds.
 * @property {Condition[]} [conditions]
 * @property {Loss[]} [losses]
 * @property {Record<string, number>} [counts]
 * @property {string[]} [channels]
 * @property {string[]} [interceptors]
 * @property {string} [chooser]
 * @property {string} [group]
 * @property {Fill} [fill]
 *
 * @typedef {object} Card
 * @property {HTMLElement} element
 * @property {Component} component
 * @property {number} readAt When component arrived, in milliseconds.
 * @property {Record<string, number>} rates Of each count, per second.
 * @property {number[]} history Of the rate or the fill, oldest first.
 *
 * @typedef {{from: Card, to: Card, path: SVGPathElement}} Link
 */

const POLL_MS = 1000;
const TIMEOUT_MS = 4000;
const HISTORY_POINTS = 60;
const DENSE_ABOVE = 6; // cards in a column
const NOTABLE_SECONDS = 5; // a shorter wait is ordinary flow
const NEARLY_FULL_PERCENT = 80;
const MIN_FILL_SCALE = 0.25; // keeps a few passing events from looking like a backlog

const STATE_LABELS = { IDLE: "Starting", START: "Running", DEGRADED: "Degraded", STOP: "Stopped", ERROR: "Failing" };
const MAIN_COUNTS = { source: "EventAcceptedCount", channel: "EventPutSuccessCount", sink: "EventDrainSuccessCount" };
const TROUBLE_LABELS = {
  ChannelWriteFail: "batches refused",
  EventReadFail: "read failures",
  EventWriteFail: "write failures",
  ChannelReadFail: "take failures",
  DeadLetterCount: "dead letters",
  RestartCount: "restarts",
  RegexTimeoutCount: "regex timeouts",
  TimestampParseFailCount: "bad dates",
  InvalidJsonCount: "not JSON",
};

/** @type {Map<string, Card>} */
let cards = new Map();
/** @type {Link[]} */
let links = [];
let layoutKey = "";
/** @type {Date | undefined} */
let lastResponse;

/** @param {string} selector @param {ParentNode} [within] */
function find(selector, within = document) {
  const element = within.querySelector(selector);
  if (!element) throw new Error(`the page has no ${selector}`);
  return /** @type {HTMLElement} */ (element);
}

/**
 * Leaves unchanged text alone, which keeps a reader's selection.
 * @param {string} selector @param {string} text @param {ParentNode} [within]
 */
function setText(selector, text, within) {
  const element = find(selector, within);
  if (element.textContent !== text) element.textContent = text;
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number | undefined} n */
function figure(n) {
  return n === undefined ? "–" : compact.format(Math.round(n * 10) / 10);
}

/** @param {number} n @param {string} noun */
function counted(n, noun) {
  return `${figure(n)} ${noun}${n === 1 ? "" : "s"}`;
}

/** @param {number} n */
function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  return `${Number((n / 1024 ** power).toFixed(1))} ${units[power]}`;
}

/** @param {number} seconds */
function duration(seconds) {
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 172800) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} days`;
}

/** @param {unknown[]} parts Those that are empty are left out. */
function joined(...parts) {
  return parts.filter(Boolean).join(" · ");
}

/** @param {Role} role @param {string} name */
function keyOf(role, name) {
  return `${role}.${name}`;
}

/** @param {Card} card */
function mainRate(card) {
  return card.rates[MAIN_COUNTS[card.component.role]];
}

/** @param {Component} component @returns {Card} */
function newCard(component) {
  const template = /** @type {HTMLTemplateElement} */ (find("#card"));
  const element = find(".card", document.importNode(template.content, true));
  const card = { element, component, readAt: NaN, rates: {}, history: [] };
  for (const type of ["pointerenter", "focus"]) element.addEventListener(type, () => highlight(card));
  for (const type of ["pointerleave", "blur"]) element.addEventListener(type, () => highlight());
  return card;
}

/** Lays the flow out again if a reload has changed it. @param {Component[]} components */
function arrange(components) {
  const next = JSON.stringify(components.map((c) => [c.role, c.name, c.channels]));
  if (next === layoutKey) return;
  layoutKey = next;
  cards = new Map(components.map((c) => [keyOf(c.role, c.name), cards.get(keyOf(c.role, c.name)) ?? newCard(c)]));

  // Following the order of the channels keeps links from crossing.
  const channelNames = components.filter((c) => c.role === "channel").map((c) => c.name);
  /** @param {Component} c */
  const place = ({ channels = [] }) =>
    channels.reduce((sum, name) => sum + channelNames.indexOf(name), 0) / (channels.length || 1);
  links = [];
  for (const column of document.querySelectorAll(".cards")) column.replaceChildren();
  for (const component of [...components].sort((a, b) => place(a) - place(b))) {
    const card = cards.get(keyOf(component.role, component.name));
    if (!card) continue;
    find(`#${component.role}`).append(card.element);
    for (const name of component.channels ?? []) {
      const channel = cards.get(keyOf("channel", name));
      if (!channel) continue;
      const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
      links.push(component.role === "source" ? { from: card, to: channel, path } : { from: channel, to: card, path });
    }
  }
  find("#links").replaceChildren(...links.map((link) => link.path));
  const columns = [...document.querySelectorAll(".cards")];
  find("#flow").classList.toggle("dense", columns.some((column) => column.children.length > DENSE_ABOVE));
  highlight();
}

/** Highlights a card and its links. With no card, it clears the highlight. @param {Card} [card] */
function highlight(card) {
  const own = links.filter((link) => link.from === card || link.to === card);
  const near = new Set([card, ...own.flatMap((link) => [link.from, link.to])]);
  for (const link of links) link.path.classList.toggle("dimmed", !!card && !own.includes(link));
  for (const other of cards.values()) other.element.classList.toggle("dimmed", !!card && !near.has(other));
}

/** @param {Card} card @param {Component} component @param {number} now */
function measure(card, component, now) {
  const seconds = (now - card.readAt) / 1000;
  card.rates = {};
  for (const [name, count] of Object.entries(component.counts ?? {})) {
    // A count that fell belongs to a restarted agent, and has no rate yet.
    const rise = count - (card.component.counts?.[name] ?? 0);
    if (seconds > 0 && rise >= 0) card.rates[name] = rise / seconds;
  }
  card.component = component;
  card.readAt = now;
  const point = component.fill?.ratio ?? mainRate(card);
  if (point !== undefined) card.history = [...card.history, point].slice(-HISTORY_POINTS);
}

/** @param {Card} card */
function drawCard(card) {
  const { element, component: c, rates } = card;
  const counts = c.counts ?? {};
  element.dataset.state = shownState(c);
  setText("h3", c.name, element);
  setText(".type", c.type, element);
  setText(".state", STATE_LABELS[shownState(c)], element);
  setText(".figure", figure(c.fill?.events ?? mainRate(card)), element);
  if (c.fill) {
    const percent = Math.round(c.fill.ratio * 100);
    const meter = find(".fill", element);
    meter.hidden = false;
    meter.ariaValueNow = String(percent);
    meter.classList.toggle("high", percent >= NEARLY_FULL_PERCENT);
    find("div", meter).style.width = `${Math.min(c.fill.ratio, 1) * 100}%`;
    setText(".unit", `waiting · ${percent}% full`, element);
    const flow = [`in ${figure(mainRate(card))}/s`, `out ${figure(rates.EventTakeSuccessCount)}/s`];
    const oldest = c.fill.age >= NOTABLE_SECONDS && `oldest ${duration(c.fill.age)}`;
    setText(".totals", joined(...flow, bytes(c.fill.bytes), oldest, c.fill.durable && "durable"), element);
  } else {
    const sum = `${figure(counts[MAIN_COUNTS[c.role]])} ${c.role === "source" ? "accepted" : "delivered"}`;
    setText(".unit", "events/s", element);
    const quiet = c.sinceSuccess ?? 0;
    const last = quiet >= NOTABLE_SECONDS && `last ${duration(quiet)} ago`;
    setText(".totals", joined(sum, last, c.state === "START" && `up ${duration(c.uptime)}`), element);
  }
  setText(".route", route(c), element);
  const troubles = Object.entries(TROUBLE_LABELS).map(([name, label]) => counts[name] && `${label}: ${figure(counts[name])}`);
  setText(".trouble", joined(...troubles), element);
  drawConditions(find(".conditions", element), c.conditions ?? []);
  drawLosses(find(".losses", element), c.losses ?? []);
  drawHistory(card);
}

/** @param {Component} c @returns {ShownState} */
function shownState({ state, conditions = [], losses = [] }) {
  return state === "START" && (conditions.length > 0 || losses.some((loss) => loss.recent)) ? "DEGRADED" : state;
}

/**
 * Gives list an item for each value. Items are reused, which keeps a reader's selection.
 * @template T
 * @param {HTMLElement} list @param {T[]} values
 * @param {(item: HTMLElement, value: T) => void} drawItem
 */
function drawNotices(list, values, drawItem) {
  const template = /** @type {HTMLTemplateElement} */ (find("#notice"));
  while (list.children.length > values.length) list.lastElementChild?.remove();
  while (list.children.length < values.length) list.append(find("li", document.importNode(template.content, true)));
  values.forEach((value, i) => drawItem(/** @type {HTMLElement} */ (list.children[i]), value));
}

/** @param {HTMLElement} list @param {Condition[]} conditions */
function drawConditions(list, conditions) {
  drawNotices(list, conditions, (item, condition) => {
    item.dataset.state = condition.severity === "failing" ? "ERROR" : "DEGRADED";
    setText(".summary", condition.summary, item);
    setText(".when", `for ${duration(condition.age)}`, item);
    setText(".detail", condition.detail ?? "", item);
  });
}

/** @param {HTMLElement} list @param {Loss[]} losses */
function drawLosses(list, losses) {
  drawNotices(list, losses, (item, loss) => {
    item.dataset.state = loss.recent ? "DEGRADED" : "";
    const amount = joined(loss.events && counted(loss.events, "event"), loss.bytes && bytes(loss.bytes));
    setText(".summary", `Lost ${amount || `data ${counted(loss.reports, "time")}`}: ${loss.reason}`, item);
    setText(".when", `last ${duration(loss.age)} ago`, item);
  });
}

/** @param {Component} c */
function route({ role, channels = [], interceptors = [], chooser, group }) {
  if (role === "channel") return "";
  if (role === "sink") return joined(`from ${channels.join(", ")}`, group && `${chooser} group ${group}`);
  return joined(interceptors.join(" › "), `${channels.length > 1 && chooser ? `${chooser} ` : ""}to ${channels.join(", ")}`);
}

/** @param {Card} card */
function drawHistory({ element, component, history }) {
  if (history.length < 2) return;
  const top = Math.max(...history, component.fill ? MIN_FILL_SCALE : 1);
  const line = `M${history.map((n, i) => `${(100 * i) / (history.length - 1)},${29 - (27 * n) / top}`).join("L")}`;
  find(".line", element).setAttribute("d", line);
  find(".area", element).setAttribute("d", `${line}V30H0Z`);
}

function drawLinks() {
  const origin = find("#flow").getBoundingClientRect();
  const boxes = links.map(({ from, to }) => [from.element.getBoundingClientRect(), to.element.getBoundingClientRect()]);
  links.forEach(({ from, to, path }, i) => {
    const [a, b] = boxes[i] ?? [];
    if (!a || !b) return;
    const [x1, y1] = [a.right - origin.left, a.top + a.height / 2 - origin.top];
    const [x2, y2] = [b.left - origin.left, b.top + b.height / 2 - origin.top];
    path.setAttribute("d", `M${x1},${y1}C${(x1 + x2) / 2},${y1} ${(x1 + x2) / 2},${y2} ${x2},${y2}`);
    path.classList.toggle("moving", Boolean(mainRate(to) && (from.component.fill || mainRate(from))));
    path.classList.toggle("broken", from.component.state === "ERROR" || to.component.state === "ERROR");
  });
}

/** @param {Role} role @param {(card: Card) => number | undefined} value */
function total(role, value) {
  const values = [...cards.values()].filter((card) => card.component.role === role).flatMap((card) => value(card) ?? []);
  return figure(values.length ? values.reduce((sum, n) => sum + n) : undefined);
}

/** @param {ShownState} state @param {string} label */
function showHealth(state, label) {
  find("header").dataset.state = state;
  setText("#health", label);
}

/** @param {DeadLetters} letters */
function drawDeadLetters(letters) {
  find("#dead-letters").hidden = letters.events === 0;
  const fullness = letters.ratio > 0 && `${Math.floor(letters.ratio * 100)}% of the limit`;
  setText("#dead-letters", joined(`Dead letters: ${figure(letters.events)}`, bytes(letters.bytes), fullness));
}

/** @param {Flow} flow */
function draw(flow) {
  const now = performance.now();
  arrange(flow.nodes);
  for (const component of flow.nodes) {
    const card = cards.get(keyOf(component.role, component.name));
    if (!card) continue;
    measure(card, component, now);
    drawCard(card);
  }
  document.title = `${flow.name} · Millrace`;
  setText("#agent", flow.name);
  const failing = flow.nodes.filter((c) => c.state === "ERROR").length;
  const degraded = flow.nodes.filter((c) => shownState(c) === "DEGRADED").length;
  if (failing) showHealth("ERROR", `${failing} of ${flow.nodes.length} failing`);
  else if (degraded) showHealth("DEGRADED", `${degraded} of ${flow.nodes.length} degraded`);
  else if (flow.conditions) showHealth("DEGRADED", STATE_LABELS.DEGRADED);
  else showHealth(flow.state, flow.draining && flow.state === "START" ? "Draining" : STATE_LABELS[flow.state]);
  drawConditions(find("#conditions"), flow.conditions ?? []);
  drawDeadLetters(flow.deadLetters);
  setText("#accepted", total("source", mainRate));
  setText("#waiting", total("channel", (card) => card.component.fill?.events));
  setText("#delivered", total("sink", mainRate));
  drawLinks();
}

/** @returns {Promise<Flow | undefined>} */
async function fetchFlow() {
  try {
    const response = await fetch("flow", { signal: AbortSignal.timeout(TIMEOUT_MS) });
    return response.ok ? await response.json() : undefined;
  } catch {
    return undefined;
  }
}

async function poll() {
  const flow = await fetchFlow();
  setTimeout(poll, POLL_MS);
  find("#offline").hidden = Boolean(flow);
  find("main").classList.toggle("stale", !flow);
  if (flow) {
    lastResponse = new Date();
    draw(flow);
    return;
  }
  const since = lastResponse ? ` The figures below are from ${lastResponse.toLocaleTimeString()}.` : "";
  setText("#offline", `The agent cannot be reached. Trying again.${since}`);
  showHealth("ERROR", "Unreachable");
}

new ResizeObserver(drawLinks).observe(find("#flow"));
poll();
