-- The commit at which it last failed, on any branch; or that run, if it named no commit.
ALTER TABLE history ADD COLUMN failed_at TEXT NOT NULL DEFAULT '';
-- These three are as in muster.v1.RunEvent.Result.
ALTER TABLE history ADD COLUMN polluted INTEGER NOT NULL DEFAULT 0;
ALTER TABLE history ADD COLUMN gpu_memory_bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE history ADD COLUMN needs_whole_gpu INTEGER NOT NULL DEFAULT 0;
