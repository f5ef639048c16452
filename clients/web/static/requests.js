import { post } from "./api.js";
import { button, h, patch } from "./dom.js";

const HEADINGS = { permission: "Approval needed", question: "Question", unknown: "Outcome unknown" };

export function requestCard(request, asker) {
  const heading = h("h3", {}, HEADINGS[request.kind], h("small", {}, asker));
  return h("section.request", { id: request.id }, heading, { permission, question, unknown }[request.kind](request));
}

function detail({ title, detail }) {
  const isDiff = detail.startsWith("--- ");
  const repeatsTitle = detail.replace(/^\w+: /, "") === title.replace(/^\w+: /, "");
  return [h("pre.subject", {}, title), !repeatsTitle && (isDiff ? patch(detail) : h("pre", {}, detail))];
}

function permission(request) {
  const why = h("input", { placeholder: "Why not? (optional)", ariaLabel: "Reason for rejecting" });
  const reply = (reply) => () => post(`/permission/${request.id}/reply`, { reply, message: why.value });
  const lasting = [...new Set(request.needs.map((need) => need.always).filter(Boolean))].join(", ");
  return [
    ...detail(request),
    h("p.muted", {}, [...new Set(request.needs.map((need) => need.reason))].join(" ")),
    h("div.buttons", {}, button("Approve", reply("once"), "primary"), lasting && button(`Always: ${lasting}`, reply("always")), why, button("Reject", reply("reject"))),
  ];
}

function question(request) {
  const inputs = request.questions.map(({ question }) => h("input", { ariaLabel: question, placeholder: "Your answer" }));
  const asked = request.questions.map(({ question, options, multiple }, index) => {
    const input = inputs[index];
    const pick = (label) => () => (input.value = multiple && input.value ? `${input.value}, ${label}` : label);
    const choices = options.map(({ label, description }) => Object.assign(button(label, pick(label)), { title: description }));
    return h("div", {}, h("p", {}, question), h("div.buttons", {}, choices, input));
  });
  const answer = () => post(`/question/${request.id}/reply`, { answers: inputs.map((input) => [input.value]) });
  return [...asked, h("div.buttons", {}, button("Answer", answer, "primary"), button("Decline", () => post(`/question/${request.id}/reject`)))];
}

function unknown(request) {
  const found = h("input", { placeholder: "What you found (optional)", ariaLabel: "What you found" });
  const resolve = (rerun) => () => post(`/outlast/request/${request.id}/resolve`, { rerun, message: found.value });
  return [...detail(request), h("div.buttons", {}, found, button("Tell the agent", resolve(false), "primary"), button("Run it again", resolve(true)))];
}
