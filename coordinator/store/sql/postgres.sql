-- name: has_version
SELECT count(to_regclass('muster_version'));

-- name: version
SELECT version FROM muster_version;

-- name: clear_version
CREATE TABLE IF NOT EXISTS muster_version (version BIGINT NOT NULL);
DELETE FROM muster_version;

-- name: set_version
INSERT INTO muster_version VALUES (?1);

-- name: still_here
SELECT 1;

-- name: take_lead
SELECT pg_try_advisory_lock(7470, 1);

-- name: depose_silent_leader
SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND granted AND classid = 7470 AND objid = 1
  AND datname = current_database() AND wait_event_type = 'Client'
  AND state_change < now() - interval '5 seconds';

-- name: begin
BEGIN;

-- name: read_events
-- All rows travel before the first is read, so the server ends the page, at 512 KiB.
SELECT body, several FROM (
  SELECT position, body, several, sum(length(body)) OVER (ORDER BY position) - length(body) AS start
  FROM events WHERE run = ?1 AND position > ?2 AND position - 32768 <= ?2
) AS page WHERE start < 524288 ORDER BY position;

-- name: events_with
SELECT body, several FROM events
WHERE run = ?1 AND position(CAST(?2 AS bytea) IN body) > 0 ORDER BY events.position;
