-- The columns are those of the body.
CREATE TABLE record_lists (
  project TEXT NOT NULL,
  leg TEXT NOT NULL,
  scope TEXT NOT NULL,
  model TEXT NOT NULL,
  run INTEGER NOT NULL,
  expires INTEGER NOT NULL,
  body BLOB NOT NULL,  -- muster.v1.RecordList, in Zstandard
  PRIMARY KEY (project, leg, scope, model)
);
CREATE INDEX record_lists_by_age ON record_lists (expires);
