import { send } from "./api.js";
import { button, h, patch } from "./dom.js";

const PAGE = 50;

export class Transcript {
  element = h("div.transcript");
  #views = new Map();
  #roles = new Map();
  #position = null;
  #early = [];

  constructor(sessionID, pane) {
    Object.assign(this, { sessionID, pane });
  }

  async load(before = "") {
    const response = await send(`/session/${this.sessionID}/message?html=true&limit=${PAGE}&before=${before}`);
    const messages = await response.json();
    for (const { info } of messages) this.#roles.set(info.id, info.role);
    const cursor = response.headers.get("x-next-cursor");
    const more = cursor && button("Show earlier messages", () => (more.remove(), this.load(cursor)), "more");
    const fromEnd = this.pane.scrollHeight - this.pane.scrollTop;
    this.element.prepend(...[more, ...messages.flatMap(({ parts }) => parts.map((part) => this.#view(part)))].filter(Boolean));
    this.pane.scrollTop = this.pane.scrollHeight - (before ? fromEnd : 0);
    this.#position ??= Number(response.headers.get("x-outlast-position"));
    for (const [event, position] of this.#early.splice(0)) this.hear(event, position);
  }

  hear(event, position) {
    const { type, properties } = event;
    if (properties.sessionID !== this.sessionID) return;
    if (this.#position === null) return this.#early.push([event, position]);
    if (position <= this.#position) return; // The page shows this already.
    const atEnd = this.pane.scrollHeight - this.pane.scrollTop - this.pane.clientHeight < 80;
    const known = this.#views.get(properties.partID ?? properties.part?.id);
    if (type === "message.updated") this.#roles.set(properties.info.id, properties.info.role);
    if (type === "message.part.delta") known?.append(properties.delta);
    if (type === "message.part.removed") known?.remove();
    const view = type === "message.part.updated" && this.#view(properties.part);
    if (view) known ? known.replaceWith(view) : this.element.append(view);
    if (atEnd) this.pane.scrollTop = this.pane.scrollHeight;
  }

  #view(part) {
    const view = render(part, this.#roles.get(part.messageID));
    this.#views.set(part.id, view);
    return view;
  }
}

function render(part, role) {
  if (part.type === "tool") return call(part);
  if (part.type === "reasoning") return h("div.reasoning", {}, part.text);
  if (part.type === "retry") return h("div.warning", {}, part.error.data.message);
  if (part.type === "file") return h("div.aside", {}, `Attached: ${part.filename ?? part.mime}`);
  if (part.type !== "text") return null;
  if (part.synthetic) return h("details.aside", {}, h("summary", {}, part.text.split("\n")[0]), h("pre", {}, part.text));
  if (role === "user") return h("div.prompt", {}, part.text);
  // The server renders finished markdown with raw HTML escaped. The page's security policy stands behind that.
  return part.html ? h("div.words", { innerHTML: part.html }) : h("div.words.streaming", {}, part.text);
}

function call({ tool, state, recovered }) {
  const { diff, output, exit, sessionId } = state.metadata ?? {};
  const failed = state.status === "error" || (exit ?? 0) !== 0;
  const text = state.error ?? state.output ?? output;
  const summary = h(
    "summary",
    {},
    h("b", {}, tool),
    h("span.title", {}, state.title ?? Object.values(state.input).find((value) => typeof value === "string")),
    recovered && h("span.badge.recovery", {}, "recovered"),
    sessionId && h("a", { href: `#${sessionId}` }, "Open"),
  );
  const open = Boolean(diff || failed || (state.status === "running" && text));
  return h(`details.call.${failed ? "error" : state.status}`, { open }, summary, diff ? patch(diff) : text && h("pre", {}, text));
}
