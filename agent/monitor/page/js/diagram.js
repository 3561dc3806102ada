// A row of cards for each flow, the links between them, and moving among them by keyboard.

import { Card } from "./card.js";
import { drawList, find, setChildren } from "./dom.js";
import { idOf } from "./format.js";

const DENSE_ABOVE = 6; // cards in a column
const ROLES = ["source", "channel", "sink"];

/** @typedef {{from: Card, to: Card, path: SVGPathElement}} Link */

/** @type {Map<string, Card>} */
let cards = new Map();
/** @type {Link[]} */
let links = [];
let layoutKey = "";

/** Returns the cards of one role. @param {string} role */
export function cardsOf(role) {
  return [...cards.values()].filter((card) => card.component.role === role);
}

/** @param {Flow} flow @param {number} now */
export function drawDiagram({ nodes, problems }, now) {
  arrange(nodes);
  for (const component of nodes) {
    const id = idOf(component);
    cards.get(id)?.update(component, problems.filter((p) => idOf(p) === id), now);
  }
  drawLinks();
}

/** Leaves a gap in each graph, for a time when the agent did not respond. @param {number} now */
export function drawGap(now) {
  for (const card of cards.values()) {
    card.history.interrupt();
    card.drawGraph(now);
  }
}

/** @param {Component} component */
function newCard(component) {
  const card = new Card(component);
  const { element } = card;
  for (const type of ["pointerenter", "focus"]) element.addEventListener(type, () => highlight(card));
  for (const type of ["pointerleave", "blur"]) element.addEventListener(type, () => highlight());
  element.addEventListener("focus", () => makeTabStop(card));
  element.addEventListener("keydown", (event) => moveFocus(card, event));
  resizes.observe(element);
  return card;
}

/** Lays the flow out again if a reload has changed it. @param {Component[]} components */
function arrange(components) {
  const next = JSON.stringify(components.map((c) => [c.role, c.name, c.channels]));
  if (next === layoutKey) return;
  layoutKey = next;

  const flows = splitIntoFlows(components);
  const old = cards;
  cards = new Map(flows.flatMap((flow) => flow.members).map((c) => [idOf(c), old.get(idOf(c)) ?? newCard(c)]));
  for (const [id, card] of old) if (!cards.has(id)) resizes.unobserve(card.element);
  drawList(find("#flows"), "#flow", flows, (row, { members }) => {
    for (const role of ROLES) {
      setChildren(find(`.${role}`, row), members.filter((c) => c.role === role).flatMap((c) => cards.get(idOf(c))?.element ?? []));
    }
  });
  const all = [...cards.values()];
  makeTabStop(all.find((card) => card.element.tabIndex === 0) ?? all[0]);
  links = components.flatMap(linksOf);
  setChildren(find("#links"), links.map((link) => link.path));
  find("#diagram").classList.toggle("dense", ROLES.some((role) => cardsOf(role).length > DENSE_ABOVE));
  highlight();
}

/**
 * Groups the components that links connect.
 * @param {Component[]} components
 * @returns {{key: string, members: Component[]}[]}
 */
function splitIntoFlows(components) {
  const names = components.filter((c) => c.role === "channel").map((c) => c.name);
  /** @param {Component} c Returns the positions of its channels. */
  const places = (c) => (c.role === "channel" ? [c.name] : c.channels ?? []).map((name) => names.indexOf(name));
  let flowOf = names.map((_, place) => place); // for each channel, the first channel of its flow
  for (const component of components.filter((c) => places(c).length > 1)) {
    const merged = places(component).map((place) => flowOf[place] ?? 0);
    flowOf = flowOf.map((flow) => (merged.includes(flow) ? Math.min(...merged) : flow));
  }

  // Following the order of the channels keeps links from crossing.
  const placed = components.map((component) => {
    const own = places(component);
    return { component, flow: flowOf[own[0] ?? 0] ?? 0, middle: own.reduce((sum, n) => sum + n, 0) / (own.length || 1) };
  }).sort((a, b) => a.flow - b.flow || ROLES.indexOf(a.component.role) - ROLES.indexOf(b.component.role) || a.middle - b.middle);
  return [...new Set(placed.map((p) => p.flow))].map((flow) => (
    { key: names[flow] ?? "", members: placed.filter((p) => p.flow === flow).map((p) => p.component) }));
}

/** @param {Component} component @returns {Link[]} */
function linksOf(component) {
  const card = cards.get(idOf(component));
  return (component.channels ?? []).flatMap((name) => {
    const channel = cards.get(idOf({ role: "channel", name }));
    if (!card || !channel) return [];
    const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
    return component.role === "source" ? { from: card, to: channel, path } : { from: channel, to: card, path };
  });
}

function drawLinks() {
  const origin = find("#diagram").getBoundingClientRect();
  const boxes = links.map(({ from, to }) => [from.element.getBoundingClientRect(), to.element.getBoundingClientRect()]);
  links.forEach(({ from, to, path }, i) => {
    const [a, b] = boxes[i] ?? [];
    if (!a || !b) return;
    const [x1, y1] = [a.right - origin.left, a.top + a.height / 2 - origin.top];
    const [x2, y2] = [b.left - origin.left, b.top + b.height / 2 - origin.top];
    path.setAttribute("d", `M${x1},${y1}C${(x1 + x2) / 2},${y1} ${(x1 + x2) / 2},${y2} ${x2},${y2}`);
    path.classList.toggle("moving", Boolean(to.rate && (from.component.fill || from.rate)));
    path.classList.toggle("refused", Boolean(from.component.refusedBy?.includes(to.component.name)));
    path.classList.toggle("broken", [from, to].some((card) => card.element.dataset.tone === "bad"));
  });
}

/** Highlights a card and its links. With no card, it clears the highlight. @param {Card} [card] */
function highlight(card) {
  const own = links.filter((link) => link.from === card || link.to === card);
  const near = new Set(own.flatMap((link) => [link.from, link.to]));
  for (const link of links) link.path.classList.toggle("dimmed", !!card && !own.includes(link));
  for (const other of cards.values()) other.element.classList.toggle("near", near.has(other));
}

/** Tab stops once in the diagram, however many cards it has. @param {Card | undefined} card */
function makeTabStop(card) {
  for (const other of cards.values()) other.element.tabIndex = other === card ? 0 : -1;
}

/** Up and down move in a column, and left and right follow a link. @param {Card} card @param {KeyboardEvent} event */
function moveFocus(card, event) {
  const stacked = getComputedStyle(find("#links")).display === "none"; // as on a phone
  const column = stacked ? [...cards.values()] : cardsOf(card.component.role);
  const target = {
    ArrowUp: column[column.indexOf(card) - 1],
    ArrowDown: column[column.indexOf(card) + 1],
    ArrowLeft: links.find((link) => link.to === card)?.from,
    ArrowRight: links.find((link) => link.from === card)?.to,
    Home: column[0],
    End: column.at(-1),
  }[event.key];
  if (!target || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  target.element.focus();
}

const resizes = new ResizeObserver(drawLinks);
resizes.observe(find("#diagram"));
