// Strings given as children become text nodes, so nothing that a model or a tool wrote is ever parsed as HTML.
export function h(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const $ = (selector) => document.querySelector(selector);
/** @param {number} cost @param {boolean} unpriced There were also calls whose price is not known. */
export const dollars = (cost, unpriced) => {
  const known = `$${cost >= 1 || !cost ? cost.toFixed(2) : Math.max(cost, 0.0001).toFixed(4)}`;
  return !unpriced ? known : cost ? `${known} + unknown` : "cost unknown";
};
export const badge = (state) => h(`span.badge.${state}`, {}, state);
export const hasEnded = (session) => ["done", "failed", "aborted"].includes(session.state);

export function ago(time) {
  const minutes = Math.round((Date.now() - time) / 60_000);
  if (minutes < 60) return minutes < 1 ? "now" : `${minutes} min`;
  return minutes < 2880 ? `${Math.round(minutes / 60)} h` : `${Math.round(minutes / 1440)} days`;
}

export function patch(text) {
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  const lines = text.replace(/\n$/, "").split("\n");
  const body = lines.slice(Math.max(0, lines.findIndex((line) => line.startsWith("@@"))));
  const shown = lines.filter((line) => line.startsWith("+++ ")).length > 1 ? lines : body;
  return h("pre.patch", {}, shown.map((line) => h(`span.${kinds[line[0]] ?? "same"}`, {}, line || " ")));
}

// Runs what a button does, and shows the reason if the server refuses.
export const acting = (deed) => async (event) => {
  event.preventDefault();
  try {
    await deed(event);
  } catch (error) {
    const toast = Object.assign($("#toast"), { textContent: error.message, hidden: false });
    toast.onclick = () => (toast.hidden = true);
    setTimeout(toast.onclick, 10_000);
  }
};

export const button = (label, deed, kind = "plain") => h(`button.${kind}`, { type: "button", onclick: acting(deed) }, label);
