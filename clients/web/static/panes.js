import { get, post } from "./api.js";
import { button, h, hasEnded, patch } from "./dom.js";

// What the latest undo or redo in each session had to say. The pane is drawn again after it, and keeps showing that.
const said = new Map();

export async function changes(session) {
  const gaps = await get(`/session/${session.id}/diff/gaps`);
  const files = await get(`/session/${session.id}/diff`).catch((error) => {
    if (!gaps.length) gaps.push(error.message);
    return [];
  });
  const atRest = !session.parentID && (hasEnded(session) || session.state === "suspended");
  const lines = (texts) => texts.map((text) => h("p.muted", {}, text));
  const act = (route) => async () => {
    const { restored } = await post(`/session/${session.id}/${route}`);
    said.set(session.id, restored.flatMap(({ notes }) => notes));
    document.querySelector(".restored")?.replaceChildren(...lines(said.get(session.id)));
  };
  const buttons = atRest && [files.length && button("Undo the last prompt", act("revert")), session.undoneFrom && button("Redo", act("unrevert"))];
  const file = ({ file, status, additions, deletions, patch: text }) =>
    h("details.call.completed", { open: files.length < 20 }, h("summary", {}, h("b", {}, file), h("span.title", {}, `${status} +${additions} −${deletions}`)), patch(text));
  const notes = h("div.restored", {}, lines(said.get(session.id) ?? []));
  const nothing = gaps.length ? [] : h("p.empty", {}, "Nothing has been changed.");
  return h("div.transcript", {}, h("div.buttons", {}, buttons), notes, lines(gaps), files.length ? files.map(file) : nothing);
}

export async function timeline(session, tree) {
  const moments = await get(`/session/${session.id}/timeline`);
  if (!moments.length) return h("p.empty", {}, "Nothing has happened yet.");
  const first = Math.min(...moments.map(({ start }) => start));
  const last = Math.max(first + 1, ...moments.map(({ end }) => end ?? Date.now()));
  const share = (time) => `${(100 * time) / (last - first)}%`;
  const clock = (time) => new Date(time).toLocaleTimeString();
  const bar = ({ kind, start, end, title }) => {
    const element = h(`i.${kind}`, { title: `${title} (${(((end ?? last) - start) / 1000).toFixed(1)} s)` });
    Object.assign(element.style, { left: share(start - first), width: share((end ?? last) - start) });
    return element;
  };
  const lane = (member) => [
    h("a", { href: `#${member.id}` }, member.agent),
    h("div.lane", {}, moments.filter(({ sessionID }) => sessionID === member.id).map(bar)),
  ];
  const kinds = ["model", "tool", "failure", "retry", "recovery"];
  const troubles = moments.filter(({ kind }) => kind === "recovery" || kind === "retry").sort((a, b) => a.start - b.start);
  return h(
    "div.transcript",
    {},
    h("div.timeline", {}, tree.flatMap(lane), h("span"), h("div.axis.muted", {}, h("span", {}, clock(first)), h("span", {}, clock(last)))),
    h("div.legend.muted", {}, kinds.map((kind) => h("span", {}, h(`i.${kind}`), kind))),
    troubles.map(({ kind, start, title }) => h("p.trouble", {}, h(`span.badge.${kind}`, {}, kind), h("span.muted", {}, clock(start)), title)),
  );
}
