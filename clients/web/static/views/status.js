// How a job stands, in the few signs that every list and heading shares.

import { h } from "../dom.js";
import { hasEnded, reasonOf, webAddress } from "../format.js";
import { icon } from "../icons.js";

/** @param {Api.JobRow} row @returns {[import("../icons.js").Name, string, string]} An icon, a tone and a word. */
function standing({ info, work }) {
  if (info.state === "waiting") {
    return ["asking", "warn", { question: "Question", approval: "Approval" }[info.reasonCode] ?? "Waiting"];
  }
  if (info.state === "suspended") return ["stopped", "warn", "Suspended"];
  if (info.state === "failed") return ["failed", "bad", "Failed"];
  if (info.state === "aborted") return ["aborted", "muted", "Aborted"];
  if (info.state === "running") {
    return ["sleeping", "provider_wait"].includes(info.reasonCode)
      ? ["clock", "info", "Sleeping"]
      : ["running", "info", "Running"];
  }
  if (work === "merged") return ["branch", "merged", info.parentID ? "Landed" : "Merged"];
  return work === "discarded" ? ["aborted", "muted", "Discarded"] : ["ended", "good", "Done"];
}

/** @param {Api.JobRow} row */
export function stateIcon(row) {
  const [symbol, tone, word] = standing(row);
  return h("span.state-icon", { role: "img", "aria-label": word, title: word }, icon(symbol, tone));
}

/** @param {Api.JobRow} row */
export function stateBadge(row) {
  const [symbol, tone, word] = standing(row);
  return h("span.badge.state", { class: tone }, icon(symbol), word);
}

/** @param {Api.CheckResult | null} check */
export function checkBadge(check) {
  if (!check || check.result === "not_run") return false;
  const [tone, text] = check.result === "passed" ? ["good", "Check passed"] : ["bad", "Check failed"];
  return h("span.badge", { class: tone, title: check.command }, icon(tone === "good" ? "check" : "close"), text);
}

/** @param {Api.PullRequest | null} pull */
export function pullBadge(pull) {
  if (!pull) return false;
  const tone = { open: "good", merged: "merged", closed: "muted" }[pull.state];
  const props = { class: tone, href: webAddress(pull.url), target: "_blank", rel: "noreferrer" };
  return h("a.badge", props, icon("pull"), `#${pull.number} ${pull.state}`);
}

/** @param {Api.SessionInfo} info */
export function progressBar({ progress, state }) {
  const total = progress ? progress.queued + progress.running + progress.done + progress.failed : 0;
  if (!progress || !total) return false;
  const parts = { good: progress.done, bad: progress.failed, info: progress.running };
  const bars = Object.entries(parts).map(([tone, share]) =>
    h("i", { class: tone, style: { width: `${(100 * share) / total}%` } }),
  );
  const text = `${progress.done.toLocaleString("en")}/${total.toLocaleString("en")}`;
  return h("span.progress", { title: progressInWords(progress, state) }, h("span.bar", {}, bars), text);
}

/** @param {Api.Progress} progress @param {Api.SessionInfo["state"]} state The playbook's. */
function progressInWords(progress, state) {
  /** @type {("queued" | "running" | "landed" | "done" | "failed")[]} */
  const names = ["queued", "running", progress.landed ? "landed" : "done", "failed"];
  const isStopped = state !== "running" && state !== "waiting";
  const word = (/** @type {string} */ name) => (name === "running" && isStopped ? "stopped" : name);
  const counts = names.map((name) => progress[name] && `${progress[name].toLocaleString("en")} ${word(name)}`);
  return [progress.phase, ...counts].filter(Boolean).join(" · ");
}

/** One line on what is going on. @param {Api.JobRow} row */
export function situation({ info, gist }) {
  const reason = info.reasonCode === "check_passed" ? "" : reasonOf(info).replace(/^Needs (approval|an answer): /, "");
  const progress = info.progress && hasEnded(info) ? { ...info.progress, phase: "" } : info.progress;
  return reason || gist || (progress ? progressInWords(progress, info.state) : "");
}
