CREATE TABLE meta (revision INTEGER NOT NULL);
INSERT INTO meta VALUES (0);

-- Apart from `jobs`, whose rows are rewritten at every run.
CREATE TABLE definitions (
    job TEXT PRIMARY KEY,
    author TEXT,
    created_at REAL NOT NULL,
    definition TEXT NOT NULL
);

CREATE TABLE jobs (
    name TEXT PRIMARY KEY,
    -- Copied from the definition, for claims.
    queue TEXT NOT NULL,
    concurrency INTEGER,
    rate_starts INTEGER,
    rate_period REAL,
    upstream TEXT,
    paused INTEGER NOT NULL DEFAULT 0,
    cursor TEXT,
    seen TEXT NOT NULL DEFAULT '{}',
    -- The job's first ready run, so that a claim passes over a job at its limit in one step.
    head_rank INTEGER,
    head_at REAL,
    head_id INTEGER,
    -- Runs kept, by stage.
    delayed INTEGER NOT NULL DEFAULT 0,
    retrying INTEGER NOT NULL DEFAULT 0,
    blocked INTEGER NOT NULL DEFAULT 0,
    ready INTEGER NOT NULL DEFAULT 0,
    running INTEGER NOT NULL DEFAULT 0,
    succeeded INTEGER NOT NULL DEFAULT 0,
    failed INTEGER NOT NULL DEFAULT 0,
    cancelled INTEGER NOT NULL DEFAULT 0,
    skipped INTEGER NOT NULL DEFAULT 0,
    successes INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    streak INTEGER NOT NULL DEFAULT 0,
    last_success_at REAL,
    last_run TEXT
) WITHOUT ROWID;
CREATE INDEX jobs_by_head ON jobs (queue, head_rank, head_at, head_id) WHERE head_id IS NOT NULL;

-- No AUTOINCREMENT, which costs a page write for each enqueue. Ids stay unique as the newest run is never pruned.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    job TEXT NOT NULL,
    stage TEXT NOT NULL,
    origin TEXT NOT NULL,
    key TEXT,
    rank INTEGER NOT NULL,  -- minus the priority, so that one ascending order serves
    created_at REAL NOT NULL,
    due_at REAL NOT NULL,
    ready_at REAL NOT NULL,
    attempt INTEGER NOT NULL DEFAULT 0,
    starts INTEGER NOT NULL DEFAULT 0,
    solo INTEGER NOT NULL DEFAULT 0,
    cancelling INTEGER NOT NULL DEFAULT 0,
    owner TEXT,
    started_at REAL,
    finished_at REAL,
    cpu REAL,
    memory INTEGER,
    done REAL,
    total REAL,
    reason TEXT,
    error TEXT,
    result TEXT,
    args TEXT,  -- NULL when they are in `long_args`
    spare BLOB  -- Holds room in the page until the first claim, so that the row can grow without splitting it.
);
-- The three stages that nearly every run passes have an index each, whose keys are short and whose edits are at an end.
CREATE INDEX runs_ready ON runs (job, due_at) WHERE stage = 'ready';
CREATE INDEX runs_running ON runs (job, due_at) WHERE stage = 'running';
CREATE INDEX runs_succeeded ON runs (job, due_at) WHERE stage = 'succeeded';
CREATE INDEX runs_other ON runs (stage, job, due_at) WHERE stage != 'ready' AND stage != 'running' AND stage != 'succeeded';
CREATE INDEX runs_in_turn ON runs (job, rank, ready_at) WHERE stage = 'ready';
CREATE INDEX runs_timed ON runs (ready_at) WHERE stage = 'delayed' OR stage = 'retrying';
CREATE INDEX runs_by_key ON runs (key, stage, job, due_at) WHERE key IS NOT NULL;
CREATE INDEX runs_waiting ON runs (job) WHERE (origin = 'slot' OR origin = 'after') AND starts = 0 AND finished_at IS NULL;

-- Apart, since SQLite rewrites a whole row at each change of stage.
CREATE TABLE long_args (run_id INTEGER PRIMARY KEY, args TEXT NOT NULL);

-- Single enqueues land here, which writes one page where `runs` with its indexes and counts would take five. Every
-- other write to runs first moves them over, and reads look at both tables.
CREATE TABLE inbox (
    id INTEGER PRIMARY KEY,
    job TEXT NOT NULL,
    stage TEXT NOT NULL,
    rank INTEGER NOT NULL,
    created_at REAL NOT NULL,
    due_at REAL NOT NULL,
    args TEXT NOT NULL
);

CREATE TABLE attempts (
    run_id INTEGER NOT NULL,
    starts INTEGER NOT NULL,
    attempt INTEGER NOT NULL,
    started_at REAL,
    finished_at REAL NOT NULL,
    reason TEXT,
    error TEXT,
    cpu REAL,
    memory INTEGER,
    PRIMARY KEY (run_id, starts)
);

CREATE TABLE outputs (
    run_id INTEGER NOT NULL,
    starts INTEGER NOT NULL,
    head BLOB NOT NULL,
    tail BLOB NOT NULL,
    size INTEGER NOT NULL,
    PRIMARY KEY (run_id, starts)
);

CREATE TABLE events (
    job TEXT NOT NULL,
    run_id INTEGER,
    at REAL NOT NULL,
    kind TEXT NOT NULL,
    by TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX events_by_subject ON events (run_id, job);

CREATE TABLE totals (
    length INTEGER NOT NULL,
    overall INTEGER NOT NULL,  -- of all jobs together, with an empty `job`
    start INTEGER NOT NULL,
    job TEXT NOT NULL,
    kind TEXT NOT NULL,
    bucket INTEGER NOT NULL,
    count INTEGER NOT NULL,
    seconds REAL NOT NULL,
    PRIMARY KEY (length, overall, start, job, kind, bucket)
) WITHOUT ROWID;

-- A total counts in six rows of `totals`, so totals gather here until their hour is over. Reads look at both tables.
CREATE TABLE new_totals (start, job, kind, bucket, count, seconds, PRIMARY KEY (start, job, kind, bucket)) WITHOUT ROWID;

-- Recent starts of jobs with a rate limit.
CREATE TABLE rate_log (
    job TEXT NOT NULL,
    at REAL NOT NULL,
    run_id INTEGER NOT NULL,
    starts INTEGER NOT NULL,
    PRIMARY KEY (job, at, run_id, starts)
) WITHOUT ROWID;

CREATE TABLE receipts (receipt TEXT PRIMARY KEY, run_id INTEGER NOT NULL, at REAL NOT NULL) WITHOUT ROWID;
CREATE INDEX receipts_by_age ON receipts (at);

CREATE TABLE memos (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE owners (id TEXT PRIMARY KEY, seen_at REAL NOT NULL, owner TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE served (owner TEXT NOT NULL, job TEXT NOT NULL, PRIMARY KEY (owner, job)) WITHOUT ROWID;
