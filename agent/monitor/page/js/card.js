// One component's card.

import { drawList, find, instantiate, setText } from "./dom.js";
import { bytes, counted, duration, exact, idOf, joined, lostAmount, rounded } from "./format.js";
import { History } from "./history.js";
import { verdictOf, when } from "./problems.js";

const NOTABLE_SECONDS = 5; // a shorter wait is ordinary flow
const NEARLY_FULL_PERCENT = 80;

const MAIN_COUNTS = { source: "EventAcceptedCount", channel: "EventPutSuccessCount", sink: "EventDrainSuccessCount" };
/** @type {Record<string, [string, string?]>} */
const FAILURE_NOUNS = {
  ChannelWriteFail: ["batch refused", "batches refused"],
  EventReadFail: ["read failure"],
  EventWriteFail: ["write failure"],
  ChannelReadFail: ["take failure"],
  DeadLetterCount: ["dead letter"],
  RestartCount: ["restart"],
  RegexTimeoutCount: ["regex timeout"],
  TimestampParseFailCount: ["bad date"],
  InvalidJsonCount: ["event not JSON", "events not JSON"],
};

export class Card {
  element = instantiate("#card");
  history = new History();

  /** @param {Component} component */
  constructor(component) {
    this.component = component;
    this.element.id = idOf(component);
    this.element.ariaLabel = `${component.role} ${component.name}`;
  }

  /** Events per second, into a channel or through a source or sink. */
  get rate() {
    return this.history.rate(MAIN_COUNTS[this.component.role]);
  }

  /** @param {Component} component @param {Problem[]} problems Its own, the worst first. @param {number} now */
  update(component, problems, now) {
    this.component = component;
    this.history.add(component, now);
    const { tone, label } = stateOf(component, problems);
    this.element.dataset.tone = tone;
    setText(".role", component.role, this.element);
    setText("h3", component.name, this.element);
    setText(".type", component.type, this.element);
    setText(".state", label, this.element);
    if (component.fill) this.#drawFill(component.fill);
    else this.#drawRate();
    setText(".route", route(component), this.element);
    setText(".drops", joined(...(component.drops ?? []).map((d) => `${exact(d.amount)} dropped by ${d.name}`)), this.element);
    this.#drawLag();
    this.#drawFailures();
    this.#drawNotices(problems);
    this.drawGraph(now);
  }

  /** @param {number} now */
  drawGraph(now) {
    const { line, area } = this.history.graph(MAIN_COUNTS[this.component.role], now);
    find(".line", this.element).setAttribute("d", line);
    find(".area", this.element).setAttribute("d", area);
  }

  /** @param {Fill} fill */
  #drawFill(fill) {
    const percent = Math.round(fill.ratio * 100);
    const meter = find(".fill", this.element);
    meter.hidden = false;
    meter.ariaValueNow = String(percent);
    meter.classList.toggle("high", percent >= NEARLY_FULL_PERCENT);
    find("div", meter).style.width = `${Math.min(fill.ratio, 1) * 100}%`;
    setText(".figure", exact(fill.events), this.element);
    setText(".unit", `waiting · ${percent}% full`, this.element);
    const flow = [`in ${rounded(this.rate)}/s`, `out ${rounded(this.history.rate("EventTakeSuccessCount"))}/s`];
    const oldest = fill.age >= NOTABLE_SECONDS && `oldest ${duration(fill.age)}`;
    setText(".totals", joined(...flow, bytes(fill.bytes), oldest, fill.durable && "durable"), this.element);
  }

  #drawRate() {
    const { role, state, counts = {}, sinceSuccess = 0, uptime } = this.component;
    setText(".figure", rounded(this.rate), this.element);
    setText(".unit", "events/s", this.element);
    const sum = `${exact(counts[MAIN_COUNTS[role]])} ${role === "source" ? "accepted" : "delivered"}`;
    const last = sinceSuccess >= NOTABLE_SECONDS && `last ${duration(sinceSuccess)} ago`;
    setText(".totals", joined(sum, last, state === "START" && `up ${duration(uptime)}`), this.element);
  }

  #drawLag() {
    const { lag } = this.component;
    /** @param {number} n */
    const amount = (n) => (lag?.unit === "bytes" ? bytes(n) : counted(n, "event"));
    let text = "";
    if (lag?.unread) text = `${amount(lag.unread)} unread in ${exact(lag.behind)} of ${counted(lag.parts, lag.part)}`;
    else if (lag) text = `nothing unread in ${counted(lag.parts, lag.part)}`;
    setText(".lag", text, this.element);
    find(".lag", this.element).classList.toggle("more", !lag?.unread);
    setText(".worst", (lag?.worst ?? []).map((part) => `${part.name}: ${amount(part.unread)}`).join("\n"), this.element);
  }

  /** A count is the present only while it rises. */
  #drawFailures() {
    /** @type {string[]} */
    const rising = [];
    /** @type {string[]} */
    const past = [];
    for (const [name, nouns] of Object.entries(FAILURE_NOUNS)) {
      const count = this.component.counts?.[name];
      if (count) (this.history.rate(name) ? rising : past).push(counted(count, ...nouns));
    }
    setText(".rising", rising.length ? `Rising: ${joined(...rising)}` : "", this.element);
    setText(".earlier", past.length ? `Earlier: ${joined(...past)}` : "", this.element);
  }

  /** @param {Problem[]} problems */
  #drawNotices(problems) {
    const { refusedBy = [], losses = [] } = this.component;
    const notices = [
      ...problems.filter((p) => !p.loss).map((p) => (
        { key: p.kind, tone: verdictOf(p).tone, cause: p.summary, time: when(p), next: p.nextStep, detail: p.detail ?? "" })),
      ...refusedBy.map((name) => (
        { key: `channel ${name}`, tone: "warn", cause: `refused by the channel ${name}`, time: "", next: "", detail: "" })),
      ...losses.map((loss) => {
        const recent = problems.find((p) => p.loss?.reason === loss.reason);
        return {
          key: `loss ${loss.reason}`, tone: recent ? "warn" : "past", cause: `lost ${lostAmount(loss)}: ${loss.reason}`,
          time: `last ${duration(loss.age)} ago`, next: recent?.nextStep ?? "", detail: "",
        };
      }),
    ];
    drawList(find(".notices", this.element), "#notice", notices, (item, notice) => {
      item.dataset.tone = notice.tone;
      setText(".cause", notice.cause, item);
      setText(".when", notice.time, item);
      setText(".next", notice.next, item);
      setText(".detail", notice.detail, item);
    });
  }
}

/** @param {Component} component @param {Problem[]} problems @returns {import("./problems.js").Verdict} */
function stateOf({ state, refusedBy }, [worst]) {
  if (state === "IDLE") return { tone: "past", label: "Starting" };
  if (state === "STOP") return { tone: "past", label: "Stopped" };
  if (worst) return verdictOf(worst);
  return refusedBy ? { tone: "warn", label: "Refused" } : { tone: "good", label: "Running" };
}

/** @param {Component} component */
function route({ role, channels = [], interceptors = [], chooser, group }) {
  if (role === "channel") return "";
  if (role === "sink") return joined(`from ${channels.join(", ")}`, group && `${chooser} group ${group}`);
  return joined(interceptors.join(" › "), `${channels.length > 1 && chooser ? `${chooser} ` : ""}to ${channels.join(", ")}`);
}
