-- Format 2, for SQLite and PostgreSQL. A change here needs a new FORMAT_VERSION and an upgrade.

-- `record` is the task, as JSON. The other columns repeat what queries need.
CREATE TABLE tasks (
    number $serial PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    team TEXT NOT NULL,
    caller TEXT NOT NULL,
    account TEXT,
    conversation TEXT,
    turn INTEGER,
    status TEXT NOT NULL,
    worker TEXT,
    call_key TEXT,
    idempotency_key TEXT,
    has_artifacts INTEGER NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX tasks_by_caller ON tasks (caller, number);
CREATE INDEX tasks_by_status ON tasks (caller, status, number) WHERE status != 'completed';
CREATE INDEX tasks_with_artifacts ON tasks (caller, number) WHERE has_artifacts = 1;
CREATE INDEX tasks_working ON tasks (account) WHERE status = 'working';
CREATE INDEX tasks_by_expiry ON tasks (expires_at);
CREATE INDEX tasks_by_call ON tasks (call_key) WHERE call_key IS NOT NULL;
CREATE UNIQUE INDEX tasks_by_turn ON tasks (conversation, turn) WHERE conversation IS NOT NULL;
CREATE UNIQUE INDEX tasks_by_idempotency_key ON tasks (idempotency_key)
    WHERE idempotency_key IS NOT NULL;

-- All that is left of a task that has expired, so that its id can say so.
CREATE TABLE expired (
    id TEXT PRIMARY KEY,
    caller TEXT NOT NULL
);

-- Apart from the task, which is rewritten at each change: these may be megabytes.
CREATE TABLE payloads (
    task TEXT NOT NULL,
    name TEXT NOT NULL CHECK (name IN ('arguments', 'output')),
    value $bytes NOT NULL,
    PRIMARY KEY (task, name)
);

CREATE TABLE ledger (
    number $serial PRIMARY KEY,
    task TEXT NOT NULL,
    key TEXT NOT NULL,
    record TEXT NOT NULL,
    UNIQUE (task, key)
);

CREATE TABLE sessions (
    number $serial PRIMARY KEY,
    team TEXT NOT NULL,
    "user" TEXT NOT NULL,
    id TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    UNIQUE (team, "user", id)
);

CREATE TABLE events (
    session BIGINT NOT NULL,
    position INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (session, position)
);

-- An empty `session` means all of that user's sessions; an empty `user` too, all users'.
CREATE TABLE state (
    team TEXT NOT NULL,
    "user" TEXT NOT NULL,
    session TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (team, "user", session, key)
);

-- An empty `session` means all of that user's sessions.
CREATE TABLE artifacts (
    team TEXT NOT NULL,
    "user" TEXT NOT NULL,
    session TEXT NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    record TEXT NOT NULL,
    data $bytes NOT NULL,
    PRIMARY KEY (team, "user", session, name, version)
);

CREATE TABLE secrets (
    name TEXT PRIMARY KEY,
    value $bytes NOT NULL
);
