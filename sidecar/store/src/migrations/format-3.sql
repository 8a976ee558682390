-- What the user has allowed for a root without further dialogs.
CREATE TABLE permissions (
    root   BLOB NOT NULL,       -- its path
    record TEXT NOT NULL,       -- JSON
    PRIMARY KEY (root, record)
) STRICT, WITHOUT ROWID;

-- What echo and the editor wrote while a command ran, so that it is not attributed to that command.
CREATE TABLE writes (
    id   INTEGER PRIMARY KEY AUTOINCREMENT,
    path BLOB NOT NULL,
    kind INTEGER NOT NULL,      -- 0 a file, 1 a deletion, 2 a directory or a link, 3 either end of a move
    hash BLOB                   -- the SHA-256 of a file
) STRICT;
