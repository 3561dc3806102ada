// The list of problems at the top of the page.

import { drawList, find, setText } from "./dom.js";
import { bytes, counted, duration, idOf, joined, lostAmount } from "./format.js";

/**
 * A tone is a colour: "past" is for what is over, or needs no haste.
 * @typedef {"good" | "past" | "warn" | "bad"} Tone
 * @typedef {{tone: Tone, label: string}} Verdict
 */

/** @param {Problem} problem @returns {Verdict} */
export function verdictOf({ loss, severity, kind }) {
  if (loss) return { tone: "warn", label: "Lost data" };
  if (kind === "dead_letters") return { tone: "past", label: "Dead letters" };
  return severity === "failing" ? { tone: "bad", label: "Failing" } : { tone: "warn", label: "Degraded" };
}

/** @param {Problem} problem */
export function when({ age, loss }) {
  if (age === undefined) return "";
  return loss ? `last ${duration(age)} ago` : `for ${duration(age)}`;
}

/** Dead letters are safe on disk, so they come last. @param {Flow} flow @returns {Problem[]} */
function deadLetters({ name, deadLetters: letters }) {
  if (letters.events === 0) return [];
  const size = joined(bytes(letters.bytes), letters.ratio >= 0.01 && `${Math.floor(letters.ratio * 100)}% of the limit`);
  return [{
    role: "agent", name, kind: "dead_letters", severity: "degraded",
    summary: `${counted(letters.events, "event")} could not be delivered (${size})`,
    nextStep: "Read the reasons in the dead-letter file, fix the cause, and run millrace replay.",
  }];
}

/**
 * Gives one row to the components that have the same problem, as when thirty sinks lose one host.
 * @param {Problem[]} problems
 */
function rowsOf(problems) {
  /** @type {Map<string, {key: string, first: Problem, all: Problem[]}>} */
  const rows = new Map();
  for (const p of problems) {
    const same = JSON.stringify([p.role, p.kind, verdictOf(p), p.summary, p.nextStep, p.loss && p.name]);
    const row = rows.get(same) ?? { key: JSON.stringify([p.role, p.name, p.kind, Boolean(p.loss)]), first: p, all: [] };
    row.all.push(p);
    rows.set(same, row);
  }
  return [...rows.values()];
}

/** @param {HTMLElement} list @param {Role | "agent"} role @param {string[]} names */
function drawNames(list, role, names) {
  drawList(list, "#name", names.map((key) => ({ key })), (item, { key: name }) => {
    setText("a", name, item);
    if (role !== "agent") find("a", item).setAttribute("href", `#${encodeURIComponent(idOf({ role, name }))}`);
  });
}

/** @param {Flow} flow */
export function drawProblems(flow) {
  const rows = rowsOf([...flow.problems, ...deadLetters(flow)]);
  find("#problems").classList.toggle("none", rows.length === 0);
  setText("#problems h2", rows.length ? "Problems" : "No problems");
  find("#remote").hidden = flow.local || flow.problems.length === 0;
  drawList(find("#problems ol"), "#problem", rows, (item, { first, all }) => {
    const { tone, label } = verdictOf(first);
    item.dataset.tone = tone;
    setText(".state", label, item);
    setText(".role", all.length > 1 ? counted(all.length, first.role) : first.role, item);
    drawNames(find(".names", item), first.role, all.map((p) => p.name));
    setText(".cause", first.loss ? `${first.summary} (lost ${lostAmount(first.loss)})` : first.summary, item);
    setText(".when", when(first), item);
    setText(".next span", first.nextStep, item);
    setText(".detail", all.every((p) => p.detail === first.detail) ? first.detail ?? "" : "", item);
  });
}

/** Names the worst problem, for the tab's title. @param {Problem[]} problems */
export function headline(problems) {
  const [worst] = problems;
  return worst ? `(${problems.length}) ${worst.role} ${worst.name}: ${worst.summary}` : "";
}
