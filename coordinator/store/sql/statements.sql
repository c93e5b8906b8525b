-- name: commit
COMMIT;

-- name: rollback
ROLLBACK;

-- name: create_run
INSERT INTO runs (project, event, ref, commit_sha, base_sha, change, trusted, embedded,
                  submitted_at, updated_at, status, spec, summary, request)
VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?9, 'running', ?10, ?11, ?12)
RETURNING id;

-- name: run_of_request
SELECT id FROM runs WHERE request = ?1 AND request <> '';

-- name: update_run
UPDATE runs SET status = ?1, summary = ?2, updated_at = ?3 WHERE id = ?4;

-- name: get_run
SELECT id, summary FROM runs WHERE id = ?1 AND status <> 'expired';

-- name: list_runs
SELECT id, summary FROM runs WHERE id < ?1 AND (?2 = '' OR project = ?2) AND status <> 'expired'
ORDER BY id DESC LIMIT ?3;

-- name: unfinished_runs
SELECT id, summary FROM runs WHERE status = 'running' AND embedded = 0 ORDER BY id;

-- name: unfinished_embedded_runs
-- An embedded run ends long before so many more have begun.
SELECT id, summary FROM runs
WHERE id > (SELECT max(id) FROM runs) - 1000 AND status = 'running' AND embedded = 1 ORDER BY id;

-- name: runs_of_main
SELECT id, summary FROM runs
WHERE project = ?1 AND event = 'push' AND ref = ?4 AND trusted = 1
  AND status <> 'expired' AND (?3 = '' OR commit_sha <> ?3)
ORDER BY commit_sha <> '' AND commit_sha = ?2 DESC, id DESC LIMIT 200;

-- name: add_events
INSERT INTO events (run, position, body, several) VALUES (?1, ?2, ?3, 1);

-- name: last_position
SELECT coalesce(max(position), 0) FROM events WHERE run = ?1;

-- name: find_series
INSERT INTO series (project, suite, model, simulated, matrix, main) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
ON CONFLICT (project, suite, model, simulated, matrix, main) DO UPDATE SET main = excluded.main
RETURNING id;

-- name: series_of
SELECT id FROM series
WHERE project = ?1 AND suite = ?2 AND model = ?3 AND simulated = ?4 AND matrix = ?5 AND main = ?6;

-- name: rank_of
SELECT coalesce(min(id), ?3) FROM runs
WHERE project = ?1 AND commit_sha = ?2 AND ?2 <> '' AND event = 'push' AND ref = ?4;

-- name: record_result
-- Runs of main may end in any order.
INSERT INTO history AS old (series, test, seconds, recent, passed, failed, skipped, flaky,
                            since_flake, good_rank, good_commit, bad_rank, bad_commit, failed_at,
                            polluted, gpu_memory_bytes, needs_whole_gpu)
VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, 0, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16)
ON CONFLICT (series, test) DO UPDATE SET
  seconds = (old.seconds + excluded.seconds) / 2,
  recent = substr(old.recent, length(old.recent) / 20 + 1) || excluded.recent,
  passed = old.passed + excluded.passed,
  failed = old.failed + excluded.failed,
  skipped = old.skipped + excluded.skipped,
  flaky = old.flaky + excluded.flaky,
  since_flake = (old.since_flake + 1) * (1 - excluded.flaky),
  failed_at = CASE WHEN excluded.failed_at = '' THEN old.failed_at ELSE excluded.failed_at END,
  polluted = CASE WHEN excluded.failed = 0 THEN old.polluted ELSE excluded.polluted END,
  gpu_memory_bytes = CASE WHEN excluded.gpu_memory_bytes = 0
    THEN old.gpu_memory_bytes ELSE excluded.gpu_memory_bytes END,
  needs_whole_gpu = CASE WHEN old.needs_whole_gpu = 0 THEN excluded.needs_whole_gpu ELSE 1 END,
  good_rank = CASE WHEN excluded.good_rank > old.good_rank
    THEN excluded.good_rank ELSE old.good_rank END,
  good_commit = CASE WHEN excluded.good_rank > old.good_rank
    THEN excluded.good_commit ELSE old.good_commit END,
  bad_rank = CASE WHEN (excluded.good_rank > 0 AND excluded.good_rank >= old.bad_rank)
      OR (excluded.bad_rank > 0 AND excluded.bad_rank >= old.good_rank
          AND (old.bad_rank = 0 OR excluded.bad_rank < old.bad_rank))
    THEN excluded.bad_rank ELSE old.bad_rank END,
  bad_commit = CASE WHEN (excluded.good_rank > 0 AND excluded.good_rank >= old.bad_rank)
      OR (excluded.bad_rank > 0 AND excluded.bad_rank >= old.good_rank
          AND (old.bad_rank = 0 OR excluded.bad_rank < old.bad_rank))
    THEN excluded.bad_commit ELSE old.bad_commit END;

-- name: read_history
-- A commit at which it has also failed is no good one.
SELECT test, seconds, recent, flaky, since_flake,
       CASE WHEN good_rank = bad_rank THEN '' ELSE good_commit END, bad_commit, failed_at, polluted,
       gpu_memory_bytes, needs_whole_gpu
FROM history WHERE series = ?1;

-- name: similar_series
-- Main reads only what main recorded.
SELECT id FROM series
WHERE project = ?1 AND suite = ?2 AND simulated = ?4 AND main >= ?6
  AND EXISTS (SELECT 1 FROM history WHERE history.series = series.id)
ORDER BY model = ?3 DESC, (model = 'cpu') = (?3 = 'cpu') DESC, matrix = ?5 DESC, main DESC, id DESC
LIMIT 1;

-- name: read_times
-- A test that is skipped there may well run elsewhere.
SELECT test, seconds FROM history WHERE series = ?1 AND passed + failed > 0;

-- name: read_records
SELECT test, suite, model, simulated, matrix, main, passed, failed, skipped, flaky, seconds, recent,
       CASE WHEN good_rank = bad_rank THEN '' ELSE good_commit END, bad_commit
FROM series JOIN history ON series.id = history.series
WHERE project = ?1 AND test >= ?2 AND test <= ?3
ORDER BY test, suite, model, simulated, matrix, main;

-- name: write_baseline
INSERT INTO baselines (series, need, rank, commit_sha, body) VALUES (?1, ?2, ?3, ?4, ?5)
ON CONFLICT (series, need, rank) DO UPDATE SET body = excluded.body;

-- name: baseline_at_commit
SELECT body, rank FROM baselines WHERE series = ?1 AND need = ?2 AND commit_sha = ?3 ORDER BY rank DESC LIMIT 1;

-- name: baseline_at_abbreviation
SELECT body, rank FROM baselines WHERE series = ?1 AND need = ?2 AND rank = (
  SELECT max(rank) FROM baselines
  WHERE series = ?1 AND need = ?2 AND length(commit_sha) >= 7 AND length(?3) >= 7
    AND (substr(commit_sha, 1, length(?3)) = ?3 OR substr(?3, 1, length(commit_sha)) = commit_sha));

-- name: baseline_before
SELECT body, rank FROM baselines WHERE series = ?1 AND need = ?2 AND rank < ?3
ORDER BY rank DESC LIMIT 1;

-- name: get_spec
SELECT spec FROM runs WHERE id = ?1;

-- name: read_usage
SELECT pool, main, other FROM usage WHERE day = ?1;

-- name: write_usage
INSERT INTO usage (day, pool, main, other) VALUES (?1, ?2, ?3, ?4)
ON CONFLICT (day, pool) DO UPDATE SET main = excluded.main, other = excluded.other;

-- name: begin_term
INSERT INTO leader AS old (one, term, run_token_key) VALUES (1, ?1, ?2)
ON CONFLICT (one) DO UPDATE
SET term = CASE WHEN excluded.term > old.term THEN excluded.term ELSE old.term + 1 END
RETURNING term, run_token_key;

-- name: write_note
INSERT INTO leg_notes (run, leg, subject, body) VALUES (?1, ?2, ?3, ?4)
ON CONFLICT (run, leg, subject) DO UPDATE SET body = excluded.body;

-- name: read_notes
SELECT body FROM leg_notes WHERE run = ?1 ORDER BY leg, subject;

-- name: drop_notes
DELETE FROM leg_notes WHERE run = ?1;

-- name: write_worker
INSERT INTO workers (epoch, body) VALUES (?1, ?2)
ON CONFLICT (epoch) DO UPDATE SET body = excluded.body;

-- name: write_receipt
INSERT INTO receipts (epoch, report) VALUES (?1, ?2)
ON CONFLICT (epoch) DO UPDATE SET report = excluded.report;

-- name: read_workers
SELECT workers.epoch, body, coalesce(report, 0)
FROM workers LEFT JOIN receipts ON receipts.epoch = workers.epoch ORDER BY workers.epoch;

-- name: drop_worker
DELETE FROM workers WHERE epoch = ?1;

-- name: drop_receipt
DELETE FROM receipts WHERE epoch = ?1;

-- name: old_runs
-- An embedded run that is still running by then has been killed.
SELECT id FROM runs WHERE updated_at < ?1 AND embedded >= ?2 AND (status <> 'running' OR embedded = 1)
ORDER BY updated_at LIMIT 100;

-- name: hide_run
UPDATE runs SET status = 'expired', request = '' WHERE id = ?1;

-- name: drop_some_events
DELETE FROM events
WHERE run = ?1 AND position < (SELECT min(position) FROM events WHERE run = ?1) + 10000;

-- name: drop_run_without_events
DELETE FROM runs WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM events WHERE run = ?1);

-- name: drop_baselines
-- The latest of each leg stays, however old.
DELETE FROM baselines WHERE rank <= ?1 AND EXISTS (
  SELECT 1 FROM baselines AS newer
  WHERE newer.series = baselines.series AND newer.need = baselines.need
    AND newer.rank > baselines.rank);

-- name: drop_usage
DELETE FROM usage WHERE day < ?1;

-- name: import_past
INSERT INTO history (series, test, seconds, recent, passed, failed, skipped, flaky, since_flake,
                     good_rank, good_commit, bad_rank, bad_commit, failed_at, polluted,
                     gpu_memory_bytes, needs_whole_gpu)
VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17);

-- name: import_run
-- It only holds its id, which is its commit's rank.
INSERT INTO runs (id, project, event, ref, commit_sha, base_sha, change, trusted, embedded,
                  submitted_at, status, spec, summary)
VALUES (?1, ?2, 'push', ?3, ?4, '', '', 1, 0, 0, 'expired', '', '')
ON CONFLICT (id) DO NOTHING;

-- name: last_run
SELECT coalesce(max(id), 0) FROM runs;

-- name: export_series
SELECT id, project, suite, model, simulated, matrix, main FROM series;

-- name: export_pasts
SELECT test, seconds, recent, passed, failed, skipped, flaky, since_flake, good_rank, good_commit,
       bad_rank, bad_commit, failed_at, polluted, gpu_memory_bytes, needs_whole_gpu
FROM history WHERE series = ?1 ORDER BY test;

-- name: export_baselines
SELECT need, rank, body FROM baselines WHERE series = ?1 ORDER BY rank DESC, need;

-- name: read_record_lists
SELECT body FROM record_lists WHERE project = ?1 AND leg = ?2 AND scope = ?3;

-- name: all_record_lists
SELECT body FROM record_lists ORDER BY project, leg, scope, model;

-- name: write_record_list
-- Runs may end in any order.
INSERT INTO record_lists AS old (project, leg, scope, model, run, expires, body)
VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
ON CONFLICT (project, leg, scope, model) DO UPDATE
SET run = excluded.run, expires = excluded.expires, body = excluded.body
WHERE excluded.run >= old.run;

-- name: drop_record_lists
DELETE FROM record_lists WHERE expires < ?1;
