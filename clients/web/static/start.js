import { get, post } from "./api.js";
import { $, h } from "./dom.js";

const dialog = $("#start");
const form = $("#start form");
const isRepository = () => /^[\w+]+:\/\/|^\w+@/.test(form.directory.value);
const complain = (error) => ($("#start .problem").textContent = error.message);

export function askForJob(directory) {
  form.directory.value ||= directory;
  dialog.showModal();
  offerChoices().catch(complain);
}

async function offerChoices() {
  complain({ message: "" });
  if (isRepository()) return form.agent.replaceChildren(); // Only the host that clones it knows.
  const query = `?directory=${encodeURIComponent(form.directory.value)}`;
  const [agents, { providers }] = await Promise.all([get(`/agent${query}`), get(`/config/providers${query}`)]);
  const leads = agents.filter(({ mode, hidden }) => mode !== "subagent" && !hidden);
  form.agent.replaceChildren(...leads.map(({ name }) => h("option", {}, name)));
  $("#models").replaceChildren(...providers.flatMap(({ id, models }) => Object.keys(models).map((name) => h("option", { value: `${id}/${name}` }))));
}

form.directory.onchange = () => offerChoices().catch(complain);
form.cancel.onclick = () => dialog.close();
form.onsubmit = async (event) => {
  event.preventDefault();
  const { cost, ...fields } = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  if (isRepository()) [fields.repo, fields.directory] = [fields.directory, undefined];
  event.submitter.disabled = true;
  try {
    location.hash = (await post("/outlast/job", { ...fields, budget: { cost } })).id;
    form.reset();
    complain({ message: "" });
    dialog.close();
  } catch (error) {
    complain(error);
    $("#trust").hidden = !error.message.includes("needs your trust");
  }
  event.submitter.disabled = false;
};
