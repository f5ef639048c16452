// Written by `python -m tests.support.web_types`.
declare namespace Api {
  interface Action {
    id?: string;
    stamp?: string;
    verb?: "suspend" | "resume" | "abort" | "undo" | "redo" | "merge" | "settle" | "archive" | "unarchive" | "delete";
    model?: string | null;
    budget?: Budget | null;
    reload?: boolean;
    trust?: boolean;
    clear?: Array<"until" | "budget" | "protect">;
    into?: string | null;
    insist?: boolean;
  }
  interface Ask {
    id: string;
    sessionID: string;
    asker: string;
    kind: "permission" | "question" | "unknown";
    title: string;
    detail: string;
    patch: Array<FilePatch>;
    needs: Array<Need>;
    questions: Array<Question>;
  }
  interface Budget {
    cost?: number | null;
    tokens?: number | null;
    steps?: number | null;
    seconds?: number | null;
  }
  interface CacheTokens {
    read: number;
    write: number;
  }
  interface Call {
    id: string;
    kind: "call";
    tool: string;
    title: string;
    status: "pending" | "running" | "completed" | "failed";
    arguments: string;
    output: string;
    patch: Array<FilePatch>;
    seconds: number | null;
    recoveries: number;
    sessionID: string | null;
  }
  interface ChangedFile {
    file: string;
    status: "added" | "deleted" | "modified" | "renamed";
    oldName: string | null;
  }
  interface CheckResult {
    command: string;
    result: "passed" | "failed" | "not_run";
    exit: number | null;
  }
  interface Choice {
    name: string;
    description: string;
  }
  interface FileList {
    total: number;
    files: Array<ListedFile>;
    gaps: Array<string>;
    hasEarlier: boolean;
  }
  interface FilePatch {
    name: string;
    hunks: Array<Hunk>;
  }
  interface FileView {
    kind: "text" | "binary" | "huge";
    hunks: Array<Hunk>;
    hasMore: boolean;
    sizes: [number | null, number | null];
    remark: string;
    writers: Array<Writer>;
  }
  interface Gauge {
    code: string;
    limit: number;
    used: number;
  }
  interface Group {
    name: "asking" | "stopped" | "review" | "running" | "ended" | "pulls";
    total: number;
    rows: Array<JobRow>;
  }
  interface Hunk {
    heading: string;
    lines: Array<Line>;
    writers: Array<Writer>;
  }
  interface Inbox {
    groups: Array<Group>;
    projects: Array<ProjectCount>;
    queue: Array<[string, "asking" | "stopped" | "review" | "running" | "ended"]>;
  }
  interface JobRow {
    info: SessionInfo;
    project: string;
    work: "in_place" | "unmerged" | "merged" | "discarded";
    check: CheckResult | null;
    pull: PullRequest | null;
    playbook: string | null;
    gist: string;
    archived: boolean;
    stamp: string;
  }
  interface JobTable {
    total: number;
    counts: Record<string, number>;
    rows: Array<JobRow>;
  }
  interface JobView {
    row: JobRow;
    ancestors: Array<Named>;
    children: number;
    queued: Array<Queued>;
    gauges: Array<Gauge>;
    stuck: JobRow | null;
    checkOutput: string;
    beganOn: string | null;
    asks: Array<Ask>;
    answer: string;
    workflowUrl: string | null;
  }
  interface Lane {
    sessionID: string;
    title: string;
    moments: Array<Moment>;
    leftOut: number;
  }
  interface Line {
    kind: "same" | "added" | "removed" | "remark";
    old: number | null;
    new: number | null;
    pieces: Array<[string, string]>;
  }
  interface ListedFile {
    key: string;
    name: string;
    oldName: string | null;
    status: "added" | "deleted" | "modified" | "renamed";
    isBinary: boolean;
    additions: number;
    deletions: number;
    version: string;
  }
  interface ModelRef {
    providerID: string;
    modelID: string;
    variant: string | null;
  }
  interface Moment {
    sessionID: string;
    kind: "model" | "tool" | "failure" | "retry" | "recovery";
    start: number;
    end: number | null;
    title: string;
    messageID: string;
  }
  interface Named {
    id: string;
    title: string;
  }
  interface Need {
    permission: string;
    pattern: string;
    reason: string;
    always: string | null;
  }
  interface Obstacle {
    text: string;
    conflicts: Array<string>;
    byHand: string;
    branches: Array<string>;
  }
  interface Offer {
    directory: string;
    isGit: boolean;
    agents: Array<Choice>;
    models: Array<string>;
    defaultModel: string | null;
    commands: Array<Choice>;
    playbooks: Array<string>;
    untrusted: Array<string>;
  }
  interface Option {
    label: string;
    description: string;
  }
  interface Outcome {
    isRepeat: boolean;
    notes: Array<string>;
    obstacle: Obstacle | null;
  }
  interface Progress {
    queued: number;
    running: number;
    done: number;
    failed: number;
    landed: number;
    phase: string;
  }
  interface ProjectCount {
    path: string;
    needing: number;
  }
  interface PullRequest {
    number: number;
    url: string;
    state: "open" | "closed" | "merged";
    last_head: string;
  }
  interface Pulse {
    trees: Record<string, boolean>;
    hasWorker: boolean;
  }
  interface Question {
    question: string;
    header: string;
    options: Array<Option>;
    multiple: boolean;
  }
  interface Queued {
    id: string;
    text: string;
    delivery: "steer" | "follow_up";
  }
  interface Recap {
    files: Array<ChangedFile>;
    filesComplete: boolean;
    check: CheckResult | null;
    changedCheck: Array<string>;
    changedTests: Array<string>;
    openTodos: Array<string>;
    subagents: Array<Unfinished>;
    unasked: Array<string>;
    undone: boolean;
  }
  interface RunInfo {
    time: number;
    times: number;
    manual: boolean;
    state: "running" | "suspended" | "waiting" | "done" | "failed" | "aborted" | "queued" | "starting" | "skipped" | "missed" | "not_started" | "deleted";
    reason: string;
    reasonCode: string;
    sessionID: string | null;
    cost: number;
    unpriced: boolean;
    branch: string | null;
    note: string;
  }
  interface Said {
    id: string;
    kind: "prompt" | "words" | "reasoning" | "aside" | "warning";
    text: string;
  }
  interface ScheduleInfo {
    name: string;
    what: string;
    directory: string | null;
    repo: string | null;
    host: string | null;
    created: number;
    cron: string | null;
    timeZone: string | null;
    every: number | null;
    overlap: "skip" | "queue" | "allow" | "abort";
    missed: "once" | "skip" | "all";
    pauseAfter: number;
    budget: Budget;
    paused: boolean;
    reason: string;
    nextRun: number | null;
    failures: number;
    runs: Array<RunInfo>;
  }
  interface SessionInfo {
    id: string;
    parentID: string | null;
    rootID: string;
    title: string;
    agent: string;
    model: ModelRef;
    state: "running" | "suspended" | "waiting" | "done" | "failed" | "aborted";
    reason: string;
    reasonCode: string;
    notice: string;
    steps: number;
    cost: number;
    totalCost: number;
    unpriced: boolean;
    totalUnpriced: boolean;
    tokens: Tokens;
    contextUsed: number;
    contextWindow: number | null;
    undoneFrom: string | null;
    todos: Array<Todo>;
    pending: Array<string>;
    directory: string;
    direct: boolean;
    host: string;
    repo: string | null;
    branch: string | null;
    pullRequest: string | null;
    progress: Progress | null;
    sleeps: Array<Sleep>;
    slug: string;
    projectID: string;
    version: string;
    time: SessionTime;
    recap: Recap | null;
  }
  interface SessionTime {
    created: number;
    updated: number;
  }
  interface Sleep {
    callID: string;
    what: string;
    since: number;
    nextLook: number | null;
    event: string;
  }
  interface Started {
    id: string;
    notes: Array<string>;
  }
  interface Timeline {
    total: number;
    lanes: Array<Lane>;
  }
  interface Todo {
    content: string;
    status: "pending" | "in_progress" | "completed" | "cancelled";
    priority: "high" | "medium" | "low";
  }
  interface Tokens {
    input: number;
    output: number;
    reasoning: number;
    cache: CacheTokens;
  }
  interface Transcript {
    turns: Array<Turn>;
    position: number;
    hasEarlier: boolean | null;
  }
  interface Turn {
    id: string;
    step: number;
    time: number;
    items: Array<Said | Call>;
  }
  interface Unfinished {
    id: string;
    title: string;
    state: "running" | "suspended" | "waiting" | "done" | "failed" | "aborted";
    reason: string;
    unmerged: boolean;
  }
  interface Writer {
    sessionID: string;
    messageID: string | null;
    callID: string;
    step: number;
    title: string;
  }
}
