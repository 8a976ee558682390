CREATE TABLE sessions (
    id        TEXT PRIMARY KEY,
    workspace TEXT NOT NULL,     -- fingerprint of the roots
    title     TEXT NOT NULL,
    archived  INTEGER NOT NULL,
    updated   INTEGER NOT NULL,  -- milliseconds since 1970
    state     TEXT NOT NULL      -- JSON
) STRICT;
CREATE INDEX sessions_by_workspace ON sessions (workspace, updated);

CREATE TABLE prompts (
    id        INTEGER PRIMARY KEY,
    workspace TEXT NOT NULL,
    text      TEXT NOT NULL
) STRICT;
CREATE INDEX prompts_by_workspace ON prompts (workspace, id);

CREATE TABLE runs (
    id      TEXT PRIMARY KEY,
    updated INTEGER NOT NULL,
    state   TEXT NOT NULL        -- JSON
) STRICT;

CREATE TABLE jobs (
    position INTEGER PRIMARY KEY,
    id       TEXT NOT NULL UNIQUE,
    state    TEXT NOT NULL       -- JSON
) STRICT;

CREATE TABLE reports (
    position INTEGER PRIMARY KEY,
    id       TEXT NOT NULL UNIQUE,
    state    TEXT NOT NULL       -- JSON
) STRICT;

CREATE TABLE journal (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL,
    turn    INTEGER NOT NULL,
    state   INTEGER NOT NULL,    -- 0 pending, 1 applied, 2 undone
    size    INTEGER NOT NULL,    -- of both contents
    step    TEXT NOT NULL,       -- JSON
    before  BLOB NOT NULL,
    after   BLOB NOT NULL
) STRICT;
CREATE INDEX journal_by_turn ON journal (session, turn);

-- The sum of journal.size, so that checking the limit does not read the table.
CREATE TABLE journal_total (size INTEGER NOT NULL) STRICT;
INSERT INTO journal_total VALUES (0);
CREATE TRIGGER journal_added AFTER INSERT ON journal
    BEGIN UPDATE journal_total SET size = size + new.size; END;
CREATE TRIGGER journal_changed AFTER UPDATE OF size ON journal
    BEGIN UPDATE journal_total SET size = size + new.size - old.size; END;
CREATE TRIGGER journal_removed AFTER DELETE ON journal
    BEGIN UPDATE journal_total SET size = size - old.size; END;
