-- A change is one `ChangeSet`, or one command. Its steps are stored before any file is touched.
CREATE TABLE changes (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    session  TEXT NOT NULL,
    turn     INTEGER NOT NULL,
    state    INTEGER NOT NULL,  -- 0 applying, 1 complete, 2 a command that has not ended
    record   TEXT NOT NULL      -- JSON
) STRICT;
CREATE INDEX changes_by_session ON changes (session, turn);
CREATE INDEX changes_being_applied ON changes (id) WHERE state = 0;

CREATE TABLE steps (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    change  INTEGER NOT NULL,
    batch   INTEGER NOT NULL,
    subject INTEGER,            -- in an undo, redo or revert, an earlier step of the same file
    record  TEXT NOT NULL,      -- JSON
    before  BLOB NOT NULL,      -- the SHA-256 of a content
    after   BLOB NOT NULL
) STRICT;
CREATE INDEX steps_by_change ON steps (change);
CREATE INDEX steps_by_before ON steps (before);
CREATE INDEX steps_by_after ON steps (after);

-- What the user has kept in a review.
CREATE TABLE kept (
    step INTEGER NOT NULL,
    line INTEGER NOT NULL,      -- the first line of a region, or -1 for the whole step
    PRIMARY KEY (step, line)
) STRICT, WITHOUT ROWID;

-- A content is a sequence of chunks. The empty content has none.
CREATE TABLE contents (
    hash     BLOB NOT NULL,
    position INTEGER NOT NULL,
    chunk    BLOB NOT NULL,
    PRIMARY KEY (hash, position)
) STRICT, WITHOUT ROWID;
CREATE INDEX contents_by_chunk ON contents (chunk);

CREATE TABLE chunks (
    hash BLOB NOT NULL UNIQUE,
    data BLOB NOT NULL          -- Zstandard
) STRICT;

-- The newest turn of each session that was dropped to keep the history within its limit.
CREATE TABLE dropped_turns (
    session TEXT PRIMARY KEY,
    turn    INTEGER NOT NULL
) STRICT;

-- The approximate size of the history, so that checking the limit reads no table. A step counts 512 bytes with its
-- index entries.
CREATE TABLE history_total (size INTEGER NOT NULL) STRICT;
INSERT INTO history_total VALUES (0);
CREATE TRIGGER chunk_added AFTER INSERT ON chunks
    BEGIN UPDATE history_total SET size = size + length(new.data); END;
CREATE TRIGGER chunk_removed AFTER DELETE ON chunks
    BEGIN UPDATE history_total SET size = size - length(old.data); END;
CREATE TRIGGER step_added AFTER INSERT ON steps
    BEGIN UPDATE history_total SET size = size + 512; END;

-- A row is deleted with the last row that refers to it.
CREATE TRIGGER change_removed AFTER DELETE ON changes
    BEGIN DELETE FROM steps WHERE change = old.id; END;
CREATE TRIGGER step_removed AFTER DELETE ON steps BEGIN
    UPDATE history_total SET size = size - 512;
    DELETE FROM kept WHERE step = old.id;
    DELETE FROM contents WHERE hash IN (old.before, old.after)
        AND NOT EXISTS (SELECT 1 FROM steps WHERE before = contents.hash)
        AND NOT EXISTS (SELECT 1 FROM steps WHERE after = contents.hash);
END;
CREATE TRIGGER step_changed AFTER UPDATE OF after ON steps BEGIN
    DELETE FROM contents WHERE hash = old.after
        AND NOT EXISTS (SELECT 1 FROM steps WHERE before = old.after)
        AND NOT EXISTS (SELECT 1 FROM steps WHERE after = old.after);
END;
CREATE TRIGGER content_removed AFTER DELETE ON contents BEGIN
    DELETE FROM chunks WHERE hash = old.chunk AND NOT EXISTS (SELECT 1 FROM contents WHERE chunk = old.chunk);
END;

-- Finds the chats of directories that have been renamed.
ALTER TABLE sessions ADD COLUMN identity TEXT;
CREATE INDEX sessions_by_identity ON sessions (identity);
