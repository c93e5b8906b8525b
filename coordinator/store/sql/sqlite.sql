-- name: configure
PRAGMA synchronous = FULL;
-- Up to 16 MiB, for the inner pages of a large history.
PRAGMA cache_size = -16384;

-- name: use_wal
PRAGMA journal_mode = WAL;

-- name: version
PRAGMA user_version;

-- name: begin
BEGIN IMMEDIATE;

-- name: read_events
SELECT body, several FROM events WHERE run = ?1 AND position > ?2 ORDER BY position;

-- name: events_with
SELECT body, several FROM events WHERE run = ?1 AND instr(body, ?2) > 0 ORDER BY position;

-- name: back_up
VACUUM INTO ?1;
