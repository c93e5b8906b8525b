-- If it is 1, `body` is a muster.v1.WatchRunResponse of consecutive events, the last of which has
-- `position`.
ALTER TABLE events ADD COLUMN several INTEGER NOT NULL DEFAULT 0;
