import { act, actionButton, fetchJob, isSettling, jobButton, perform, reportOn } from "../acting.js";
import { get, pages, queryString, Remote } from "../api.js";
import { find, findAll, h, redraw, typed } from "../dom.js";
import { count, dollars, hasEnded, jobLink, lastName, when } from "../format.js";
import { icon } from "../icons.js";
import { button, empty, iconButton, searchField, waitingFor } from "../widgets.js";
import { Asks } from "./asks.js";
import { JobTable } from "./job-table.js";
import { Remedies, report } from "./remedies.js";
import { isTroubled, scheduleRow } from "./schedules.js";
import { checkBadge, progressBar, pullBadge, situation, stateIcon } from "./status.js";

/** @type {Record<string, [import("../icons.js").Name, string]>} */
const GROUPS = {
  asking: ["asking", "Waiting for you"],
  stopped: ["stopped", "Stopped or failed"],
  review: ["review", "Ready to review"],
  running: ["clock", "Running"],
  ended: ["ended", "Finished"],
  pulls: ["pull", "Pull requests"],
  schedules: ["recovery", "Schedules"],
};
const NEEDING = ["asking", "stopped", "review"];
const ROW_LINKS = "li.job > .row a.title";
const FEW = 8;
const PAGE = 50;

/** A row that is unfolded in place: what the job asks, its remedy, and a playbook's jobs. */
class Unfolded {
  asks = new Asks();
  remedies = new Remedies();

  /** @param {Api.JobRow} row */
  constructor({ info, playbook }) {
    /** @type {Remote<Api.JobView>} */
    this.job = new Remote(() => fetchJob(info.id, this.job.value));
    /** @type {JobTable | undefined} */
    this.table = playbook ? new JobTable(info.id, 10) : undefined;
    this.refresh(true);
  }

  /** @param {boolean} isUrgent */
  refresh(isUrgent) {
    return Promise.all([this.job.refresh(isUrgent), this.table?.refresh(isUrgent)]);
  }

  draw() {
    const job = this.job.value;
    if (!job) return waitingFor(this.job);
    const parts = [this.asks.draw(job), this.remedies.draw(job), this.table?.draw()];
    if (job.asks.length || parts[1] || parts[2]) return parts;
    return job.answer ? h("div.words", { html: job.answer }) : h("p.muted", {}, "It needs nothing from you.");
  }
}

export class InboxPage {
  /** With the filters that it was left with. */
  static address = "#/";
  /** The row that last had the focus. The keys go on from there after a visit to a job, or a decision. */
  static #place = 0;
  id = "inbox";
  #filter = { group: "", project: "", search: "" };
  #shown = FEW;
  /** @type {Map<string, Unfolded>} */
  #unfolded = new Map();
  /** @type {Remote<Api.ScheduleInfo[]>} */
  #schedules = new Remote(() => get("/outlast/schedules"));
  /** @type {Remote<Api.Inbox>} */
  inbox = new Remote(async () => {
    const query = { ...this.#filter, group: this.#filter.group === "schedules" ? "" : this.#filter.group };
    /** @type {Api.Inbox[]} */
    const found = await pages((offset, limit) => get("/outlast/inbox", { ...query, offset, limit }), this.#shown);
    const rowsAt = (/** @type {number} */ at) => found.flatMap(({ groups }) => groups[at].rows);
    return { ...found[0], groups: found[0].groups.map((group, at) => ({ ...group, rows: rowsAt(at) })) };
  });

  title = () => GROUPS[this.#filter.group]?.[1] ?? "Inbox";

  /** @param {string[]} _parts @param {URLSearchParams} query */
  visit(_parts, query) {
    const [group, project, search] = ["group", "project", "search"].map((name) => query.get(name) ?? "");
    this.#filter = { group: Object.hasOwn(GROUPS, group) ? group : "", project, search };
    this.#shown = this.#filter.group ? PAGE : FEW;
    this.#keepAddress();
    this.refresh().then(() =>
      redraw(() => find('.rail [aria-current="true"]')?.scrollIntoView({ block: "nearest", inline: "center" })),
    );
  }

  /** @param {Record<string, boolean>} [trees] */
  async refresh(trees) {
    if (trees && !Object.values(trees).includes(true)) return;
    const open = [...this.#unfolded].filter(([id]) => !trees || trees[id]);
    const parts = [this.inbox, this.#schedules, ...open.map(([, unfolded]) => unfolded)];
    await Promise.all(parts.map((part) => part.refresh(!trees)));
  }

  keys() {
    const id = document.activeElement?.closest("li.job")?.id;
    const row = this.inbox.value?.groups.flatMap(({ rows }) => rows).find(({ info }) => info.id === id);
    const move = (/** @type {number} */ by) => {
      const links = findAll(ROW_LINKS);
      const at = id ? links.findIndex((link) => link.closest("li")?.id === id) + by : InboxPage.#place;
      links[Math.max(0, Math.min(links.length - 1, at))]?.focus();
    };
    const archive = () => {
      if (!row || !hasEnded(row.info) || isSettling()) return;
      move(1);
      perform(row.info.id, () => act(row, { verb: row.archived ? "unarchive" : "archive" }));
    };
    return {
      j: () => move(1),
      k: () => move(-1),
      o: () => row && this.#toggle(row),
      a: () => find(id ? `#${id} .ask` : ".ask")?.focus(),
      e: archive,
      "/": () => find(".search input")?.focus(),
    };
  }

  /** @param {Record<string, string>} change */
  #address(change) {
    return `#/${queryString({ ...this.#filter, ...change })}`;
  }

  #keepAddress() {
    if (InboxPage.address !== this.#address({})) InboxPage.#place = 0;
    InboxPage.address = this.#address({});
  }

  /** @param {string} search */
  #search(search) {
    this.#filter.search = search;
    this.#keepAddress();
    history.replaceState(null, "", InboxPage.address);
    this.inbox.refresh();
  }

  /** @param {Api.JobRow} row */
  #toggle(row) {
    if (!this.#unfolded.delete(row.info.id)) this.#unfolded.set(row.info.id, new Unfolded(row));
  }

  draw() {
    const inbox = this.inbox.value;
    if (!inbox) return waitingFor(this.inbox);
    const { project, search } = this.#filter;
    const schedules = (this.#schedules.value ?? []).filter(
      ({ name, what, directory, repo }) =>
        (!project || `${directory ?? repo}/`.startsWith(`${project}/`)) &&
        `${name} ${what}`.toLowerCase().includes(search.toLowerCase()),
    );
    const choose = h(
      "select.narrow-only",
      {
        "aria-label": "Project",
        value: project,
        onchange: typed((to) => location.assign(this.#address({ project: to }))),
      },
      h("option", { value: "" }, "All projects"),
      inbox.projects.map(({ path }) => h("option", { value: path }, lastName(path))),
    );
    const heading = h("h1", {}, this.title(), project && h("span.muted", {}, ` in ${lastName(project)}`));
    const field = searchField("Search jobs", search, (text) => this.#search(text));
    return h(
      "div.inbox",
      {},
      this.#rail(inbox, schedules.length),
      h("div.lists", {}, h("div.column", {}, h("header", {}, heading, field, choose), this.#groups(inbox, schedules))),
    );
  }

  /** @param {Api.Inbox} inbox @param {number} schedules */
  #rail({ groups, projects }, schedules) {
    /** @param {"group" | "project"} kind @param {string} name @param {[import("../icons.js").Name, string]} looks @param {number} total */
    const entry = (kind, name, [symbol, label], total) => {
      const isChosen = this.#filter[kind] === name;
      const href = this.#address({ [kind]: isChosen ? "" : name });
      return h(
        "a",
        { key: `${kind} ${name}`, href, "aria-current": isChosen, title: kind === "project" ? name : undefined },
        icon(symbol),
        h("span.cut", {}, label),
        total > 0 && h("span.tally", {}, total.toLocaleString("en")),
      );
    };
    const totalOf = (/** @type {string} */ name) => groups.find((group) => group.name === name)?.total ?? schedules;
    const names = projects.map(({ path }) => lastName(path));
    /** @param {string} path Two folders of one name are told apart by their parents. */
    const labelOf = (path) =>
      names.indexOf(lastName(path)) === names.lastIndexOf(lastName(path))
        ? lastName(path)
        : path.split("/").slice(-2).join("/");
    return h(
      "nav.rail",
      { "aria-label": "Filters" },
      entry("group", "", ["inbox", "Everything"], 0),
      Object.entries(GROUPS).map(([name, looks]) => entry("group", name, looks, totalOf(name))),
      projects.length > 0 &&
        h(
          "div.projects",
          {},
          h("h2", {}, "Projects"),
          projects.map(({ path, needing }) => entry("project", path, ["folder", labelOf(path)], needing)),
        ),
    );
  }

  /** @param {Api.Inbox} inbox @param {Api.ScheduleInfo[]} schedules */
  #groups(inbox, schedules) {
    const { group: only, search, project } = this.#filter;
    const groups = inbox.groups.filter(({ name, rows }) => rows.length && (!only || name === only));
    /** @param {string} title @param {Api.ScheduleInfo[]} some */
    const timed = (title, some) =>
      some.length > 0 &&
      (!only || only === "schedules") &&
      h(
        "section.group",
        { key: title, "aria-label": title },
        title !== this.title() && h("header", {}, h("h2", {}, title), h("span.tally", {}, some.length)),
        h("ul.rows.card", {}, some.map(scheduleRow)),
      );
    const urgent = groups.filter(({ name }) => NEEDING.includes(name)).map((group) => this.#group(group));
    const troubled = timed("Schedules that are held up", schedules.filter(isTroubled));
    const rest = groups.filter(({ name }) => !NEEDING.includes(name)).map((group) => this.#group(group));
    const sound = schedules.filter((schedule) => !isTroubled(schedule));
    const parts = [...urgent, troubled, ...rest, timed("Schedules", sound)].filter(Boolean);
    if (parts.length) {
      const isCalm = !only && !search && !urgent.length && !troubled;
      return [isCalm && h("p.calm", {}, icon("ended", "good"), "Nothing needs you."), parts];
    }
    if (search) return empty("search", "No job matches", "Try a title, folder, branch, pull request or id.");
    if (only || project) return empty(GROUPS[only]?.[0] ?? "folder", "Nothing here");
    const start = h("a.button.primary", { href: "#/new" }, "Start a job");
    return empty("inbox", "No jobs yet", "Hand one over and walk away. What needs you will be listed here.", start);
  }

  /** @param {Api.Group} group */
  #group({ name, total, rows }) {
    const archiveAll = async () => {
      for (const row of rows) await act(row, { verb: "archive" });
    };
    const showMore = () => {
      this.#shown += PAGE;
      this.inbox.refresh();
    };
    const more = this.#filter.group
      ? button("Show more", showMore, { class: "more" })
      : h("a.more", { href: this.#address({ group: name }) }, `Show all ${total.toLocaleString("en")}`);
    const canSweep = name === "review" && this.#filter.group && rows.length > 1;
    return h(
      "section.group",
      { key: name, "aria-label": GROUPS[name][1] },
      h(
        "header",
        {},
        this.#filter.group
          ? h("span.muted", {}, count(total, "job"))
          : [h("h2", {}, GROUPS[name][1]), h("span.tally", {}, total.toLocaleString("en"))],
        h("span.gap"),
        canSweep &&
          actionButton(`Archive these ${count(rows.length, "job")}`, name, archiveAll, { kind: "quiet small" }),
      ),
      h(
        "div.card",
        {},
        h(
          "ul.rows",
          {},
          rows.map((row) => this.#row(row, name)),
        ),
        total > rows.length && more,
      ),
    );
  }

  /** @param {Api.JobRow} row @param {string} group */
  #row(row, group) {
    const { info } = row;
    const unfolded = this.#unfolded.get(info.id);
    const unfold = () => {
      this.#toggle(row);
      redraw();
    };
    const canArchive = hasEnded(info) && (row.archived || NEEDING.includes(group));
    const verb = row.archived ? "unarchive" : "archive";
    const onfocusin = () => {
      InboxPage.#place = findAll("li.job").findIndex(({ id }) => id === info.id);
    };
    // Browsers have no `onfocusin` property.
    const mount = (/** @type {Element} */ element) => element.addEventListener("focusin", onfocusin);
    return h(
      "li.job",
      { key: info.id, id: info.id, mount },
      h(
        "div.row",
        {},
        group === "review" ? h("span.state-icon", {}, icon("review", "good")) : stateIcon(row),
        h(
          "div.about",
          {},
          h("a.title.cut", { href: jobLink(info.id, group === "review" ? "changes" : "") }, info.title),
          h("p.cut", {}, h("span.project", {}, lastName(row.project)), situation(row)),
        ),
        h(
          "div.signs",
          {},
          progressBar(info),
          pullBadge(row.pull),
          row.work === "unmerged" && info.state === "done" && h("span.badge", {}, icon("branch"), "Not merged"),
          group !== "ended" && checkBadge(row.check),
        ),
        h(
          "div.figures",
          {},
          when(info.time.updated),
          h("span", {}, dollars(info.totalCost, info.totalUnpriced)),
          canArchive && jobButton(row.archived ? "Unarchive" : "Archive", row, { verb }, { kind: "small" }),
        ),
        iconButton("right", unfolded ? "Fold" : "Unfold", unfold, { "aria-expanded": Boolean(unfolded) }),
      ),
      (unfolded || reportOn(row)?.error) && h("div.unfolded", {}, report(row), unfolded?.draw()),
    );
  }
}
