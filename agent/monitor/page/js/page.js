// Polls /flow, and draws the page from it.

import { cardsOf, drawDiagram, drawGap } from "./diagram.js";
import { find, keepingFocus, setText } from "./dom.js";
import { counted, duration, exact, joined, rounded } from "./format.js";
import { drawProblems, headline, verdictOf } from "./problems.js";

const POLL_MS = 1000;
const TIMEOUT_MS = 4000;
// fetch refuses a URL with a password, which the page's own may have.
const FLOW_URL = new URL("flow", location.origin + location.pathname);

/** @type {{name: string, at: Date} | undefined} */
let lastResponse;

/** @param {import("./problems.js").Verdict} verdict @param {string} title */
function showHealth({ tone, label }, title) {
  find("#health").dataset.tone = tone;
  setText("#health", label);
  document.title = joined(title, lastResponse?.name, "Millrace");
}

/** @param {Flow} flow */
function drawHeader({ name, state, draining, problems, reload }) {
  setText("#agent", name);
  const reloaded = reload && `${reload.rejected ? "edit rejected" : "reloaded"} ${duration(reload.age)} ago`;
  setText("#about", joined("Millrace agent", draining && "draining", reloaded));
  const [worst] = problems;
  if (state === "IDLE" || state === "STOP") {
    const label = state === "IDLE" ? "Starting" : "Stopping";
    showHealth({ tone: "past", label }, label);
  } else if (worst) {
    showHealth({ tone: verdictOf(worst).tone, label: counted(problems.length, "problem") }, headline(problems));
  } else {
    showHealth({ tone: "good", label: "Healthy" }, "");
  }
}

/** @param {Role} role @param {(card: import("./card.js").Card) => number | undefined} value */
function total(role, value) {
  const values = cardsOf(role).flatMap((card) => value(card) ?? []);
  return values.length ? values.reduce((sum, n) => sum + n) : undefined;
}

/** @param {Flow} flow */
function draw(flow) {
  const isFirst = !lastResponse;
  lastResponse = { name: flow.name, at: new Date() };
  drawHeader(flow);
  drawProblems(flow);
  drawDiagram(flow, performance.now());
  setText("#accepted", rounded(total("source", (card) => card.rate)));
  setText("#waiting", exact(total("channel", (card) => card.component.fill?.events)));
  setText("#delivered", rounded(total("sink", (card) => card.rate)));
  // The card that the address names did not exist when the browser looked for it.
  if (isFirst && location.hash) setTimeout(() => location.replace(location.hash));
}

/** @param {boolean} denied */
function drawOutage(denied) {
  const cause = denied ? "The agent no longer accepts your credentials. Reload the page to sign in." : "The agent cannot be reached. Trying again.";
  setText("#offline", lastResponse ? `${cause} What follows is from ${lastResponse.at.toLocaleTimeString()}.` : cause);
  const label = denied ? "Signed out" : "Unreachable";
  showHealth({ tone: "bad", label }, label);
  drawGap(performance.now());
}

/** @returns {Promise<{flow?: Flow, denied?: boolean}>} */
async function fetchFlow() {
  try {
    const response = await fetch(FLOW_URL, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    return response.ok ? { flow: await response.json() } : { denied: response.status === 401 };
  } catch {
    return {};
  }
}

async function poll() {
  const started = performance.now();
  const { flow, denied = false } = await fetchFlow();
  // Each further request would ask for the password again.
  if (!denied) setTimeout(poll, POLL_MS - ((performance.now() - started) % POLL_MS));
  find("#offline").hidden = Boolean(flow);
  find("main").classList.toggle("stale", !flow);
  if (flow) keepingFocus(() => draw(flow));
  else drawOutage(denied);
}

poll();
