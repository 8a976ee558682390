-- The transcripts: one row for each prompt, text, tool call or notice.
CREATE TABLE entries (
    id       INTEGER PRIMARY KEY,
    session  TEXT NOT NULL,
    position INTEGER NOT NULL,
    turn     TEXT,              -- the agent's id of the turn that this entry started
    record   TEXT NOT NULL,     -- JSON
    UNIQUE (session, position)
) STRICT;
CREATE INDEX entries_that_start_turns ON entries (session, position) WHERE turn IS NOT NULL;

-- The text of the entries that a search covers.
CREATE VIEW messages AS
    SELECT id, record ->> 'text' AS text FROM entries WHERE record ->> 'kind' IN ('prompt', 'answer', 'plan');
-- Trigrams match within words, and in scripts that have no spaces.
CREATE VIRTUAL TABLE message_index USING fts5 (text, content = messages, content_rowid = id, tokenize = trigram);

-- The sum of the records' sizes, so that checking the limit reads no table.
CREATE TABLE entries_total (size INTEGER NOT NULL) STRICT;
INSERT INTO entries_total VALUES (0);
CREATE TRIGGER entry_added AFTER INSERT ON entries BEGIN
    UPDATE entries_total SET size = size + octet_length(new.record);
    INSERT INTO message_index (rowid, text) SELECT id, text FROM messages WHERE id = new.id;
END;
CREATE TRIGGER entry_removed BEFORE DELETE ON entries BEGIN
    UPDATE entries_total SET size = size - octet_length(old.record);
    INSERT INTO message_index (message_index, rowid, text) SELECT 'delete', id, text FROM messages WHERE id = old.id;
END;

-- A search reads the titles from here, without the sessions' states.
CREATE INDEX session_titles ON sessions (updated, title, workspace, identity, id);

-- The chat that a prompt was last sent in, so that it is deleted with that chat.
ALTER TABLE prompts ADD COLUMN session TEXT;

-- The model that a new chat starts with.
CREATE TABLE models (
    provider TEXT PRIMARY KEY,
    model    TEXT,
    effort   TEXT
) STRICT;
