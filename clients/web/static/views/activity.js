import { actionButton, isBusy, perform, problemOf, tell } from "../acting.js";
import { get, Remote } from "../api.js";
import { find, h, redraw, typed } from "../dom.js";
import { count, hasEnded, jobLink } from "../format.js";
import { icon } from "../icons.js";
import { keep, recall } from "../kept.js";
import { button, waitingFor } from "../widgets.js";
import { checkView, named, warnings } from "./recap.js";
import { turnView } from "./turns.js";

/** @type {Record<Api.Todo["status"], [import("../icons.js").Name, string]>} */
const TODOS = {
  pending: ["circle", "muted"],
  in_progress: ["clock", "info"],
  completed: ["ended", "good"],
  cancelled: ["aborted", "muted"],
};

export class Activity {
  /** @type {Api.Turn[]} */
  #turns = [];
  #hasEarlier = false;
  #wantsEarlier = false;
  #hasSent = false;
  /** The turn that a link leads to, until it has been found. */
  #sought = "";
  #chosen = "";

  /** @param {string} id */
  constructor(id) {
    this.id = id;
    /** Its value is the position that the turns are as of. @type {Remote<number>} */
    this.position = new Remote(() => this.#load());
  }

  /** @param {URLSearchParams} query */
  visit(query) {
    this.#sought = query.get("turn") ?? "";
    this.#chosen = query.get("call") ?? this.#sought;
  }

  /** @param {boolean} isUrgent */
  refresh(isUrgent) {
    return this.position.refresh(isUrgent);
  }

  /** @returns {Promise<number>} */
  async #load() {
    const path = `/outlast/jobs/${this.id}/transcript`;
    /** @type {Api.Transcript} */
    const page = await get(path, { since: this.position.value });
    if (page.hasEarlier !== null) [this.#turns, this.#hasEarlier] = [[], page.hasEarlier];
    const first = this.#turns[0];
    const known = new Map(this.#turns.map((turn) => [turn.id, turn]));
    for (const turn of page.turns) {
      if (known.has(turn.id) || !first || !this.#hasEarlier || turn.time >= first.time) known.set(turn.id, turn);
    }
    let turns = [...known.values()];
    const isMissing = () => this.#sought && !turns.some(({ id }) => id === this.#sought);
    const wasAsked = this.#wantsEarlier;
    while (this.#hasEarlier && (this.#wantsEarlier || isMissing())) {
      /** @type {Api.Transcript} */
      const earlier = await get(path, { before: turns[0].id, limit: this.#sought ? 200 : 40 });
      turns = [...earlier.turns, ...turns];
      [this.#hasEarlier, this.#wantsEarlier] = [Boolean(earlier.hasEarlier), false];
    }
    this.#turns = turns;
    if (wasAsked) redraw(() => document.getElementById(first.id)?.scrollIntoView({ block: "center" }));
    return page.position;
  }

  /** @param {import("./job.js").Context} context */
  draw({ job, recap, asks }) {
    if (this.position.value === undefined) return waitingFor(this.position);
    if (this.#turns.some(({ id }) => id === this.#sought)) {
      this.#sought = "";
      redraw(() => document.getElementById(this.#chosen)?.scrollIntoView({ block: "center" }));
    }
    const { info } = job.row;
    const showEarlier = () => {
      this.#wantsEarlier = true;
      this.refresh(true);
    };
    const isInCall = this.#turns.at(-1)?.items.some((item) => item.kind === "call" && item.status === "running");
    const isAtWork = info.state === "running" && !info.sleeps.length && (!isInCall || info.reason);
    const feed = h(
      "div.column.feed",
      {},
      this.#hasEarlier && button("Show earlier messages", showEarlier, { class: "quiet" }),
      this.#turns.map((turn) => turnView(turn, this.#chosen)),
      isAtWork && h("p.working", { key: "working" }, icon("running", "info"), info.reason || "Working…"),
      h("div.stack", { key: "end" }, job.queued.map(queued), asks, hasEnded(info) && recap && ending(job, recap)),
    );
    const todos = info.todos.map(({ content, status }) => h("li", { class: status }, icon(...TODOS[status]), content));
    return [
      h("div.pane", { follow: true, tabindex: -1 }, feed),
      todos.length > 0 && h("aside.plan", {}, h("h2", {}, "Plan"), h("ul", {}, todos)),
      !job.row.playbook && this.#composer(info),
    ];
  }

  /** @param {Api.SessionInfo} info */
  #composer(info) {
    const [name, subject] = [`draft:${this.id}`, `message ${this.id}`];
    const text = recall(name, "");
    const sending = (/** @type {boolean} */ followUp) => async () => {
      await tell(this.id, text, followUp);
      if (recall(name, "") === text) keep(name);
      this.#hasSent = true;
    };
    if (this.#hasSent && !isBusy(subject)) {
      this.#hasSent = false;
      redraw(() => find(".pane")?.scrollTo(0, 1e9));
    }
    const onkeydown = (/** @type {KeyboardEvent} */ event) => {
      const breaksLine = event.shiftKey || matchMedia("(pointer: coarse)").matches;
      if (event.key !== "Enter" || breaksLine || event.isComposing) return;
      event.preventDefault();
      if (text.trim()) perform(subject, sending(event.altKey));
    };
    const isGoing = !hasEnded(info) && info.state !== "suspended";
    const placeholder = isGoing ? "Steer the job…" : hasEnded(info) ? "What next?" : "Resume it with a message…";
    const oninput = typed((value) => keep(name, value || undefined));
    const disabled = !text.trim();
    const later = { kind: "quiet roomy", disabled, title: "It waits until the agent would stop" };
    return h(
      "div.composer",
      {},
      problemOf(subject),
      h(
        "div.box",
        {},
        h("textarea", { rows: 1, "aria-label": "Message", placeholder, value: text, oninput, onkeydown }),
        isGoing && actionButton("Afterwards", subject, sending(true), later),
        actionButton("Send", subject, sending(false), { kind: "primary", disabled }),
      ),
    );
  }
}

/** @param {Api.Queued} message */
function queued({ id, text, delivery }) {
  const until = delivery === "steer" ? "Queued for the next step" : "Queued until the agent would stop";
  return h("div.prompt.queued", { key: id }, text, h("small", {}, icon("clock"), until));
}

/** @param {Api.JobView} job @param {Api.Recap} recap */
function ending(job, recap) {
  const names = recap.files.map(({ file, oldName }) => (oldName ? `${file} (was ${oldName})` : file));
  const others = recap.filesComplete ? "" : ", and perhaps others";
  const known = recap.undone ? "Its latest changes have been undone" : "No files changed this time";
  const none = recap.filesComplete ? known : "Whether files changed is not known";
  return h(
    "section.recap.card",
    { "aria-label": "Recap" },
    h(
      "header",
      {},
      h("p", {}, h("b", {}, names.length ? `${count(names.length, "file")} changed${others}` : none), [
        names.length > 0 && h("span.cut.muted", {}, named(names)),
      ]),
      names.length > 0 && h("a.button", { href: jobLink(job.row.info.id, "changes") }, "Review the changes"),
    ),
    checkView(job),
    warnings(recap),
  );
}
