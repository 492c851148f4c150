-- Version 1 of the laboratory's database. Rows are only ever added; triggers refuse anything else.
-- A message is stored as JSON, whose key "text" has its English wording.

CREATE TABLE laboratory (id TEXT NOT NULL);

-- Who did what, when and why. Every other row belongs to one event.
CREATE TABLE events (
    event_id INTEGER PRIMARY KEY,
    recorded TEXT NOT NULL,     -- local time with its offset from UTC
    user TEXT NOT NULL,
    software TEXT NOT NULL,
    product TEXT NOT NULL,
    action TEXT NOT NULL,
    description TEXT NOT NULL,  -- a message
    reason TEXT NOT NULL,
    path TEXT                   -- the file or folder that was rejected or migrated
);
CREATE INDEX events_by_action ON events (action, product);

-- The settings of each product. Its last row is in force.
CREATE TABLE products (
    settings_id INTEGER PRIMARY KEY,
    event_id INTEGER NOT NULL REFERENCES events,
    product TEXT NOT NULL,
    model_version INTEGER NOT NULL,
    model_sha256 TEXT NOT NULL,
    targets TEXT NOT NULL,         -- JSON: the decimals of each target, or null for classes
    specifications TEXT NOT NULL,  -- JSON: [low, high] or the allowed classes, by target
    options TEXT NOT NULL,         -- JSON: the reading options
    check_sample TEXT NOT NULL
);

-- The files of scans and of reference values. `path` is their copy, relative to the laboratory's folder.
CREATE TABLE files (
    file_id INTEGER PRIMARY KEY,
    event_id INTEGER NOT NULL REFERENCES events,
    product TEXT NOT NULL,
    name TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    path TEXT NOT NULL
);
CREATE INDEX files_by_content ON files (sha256);

CREATE TABLE scans (
    scan_id INTEGER PRIMARY KEY,
    settings_id INTEGER NOT NULL REFERENCES products,
    file_id INTEGER REFERENCES files,
    name TEXT NOT NULL,
    digest BLOB NOT NULL,      -- of the product, and the scan's own id, time and values
    label BLOB NOT NULL,       -- a digest of the product, and the scan's name and own time
    own_columns TEXT NOT NULL, -- JSON
    problem TEXT NOT NULL,     -- a message, if the scan could not be used
    spectrum BLOB              -- little-endian doubles, on the axis and in the quantity of the model
);
CREATE INDEX scans_by_digest ON scans (digest);
CREATE INDEX scans_by_label ON scans (label);
CREATE INDEX scans_by_file ON scans (file_id);

-- Each revision of each result.
CREATE TABLE results (
    entry_id INTEGER PRIMARY KEY,
    event_id INTEGER NOT NULL REFERENCES events,
    settings_id INTEGER NOT NULL REFERENCES products,
    result_id INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    product TEXT NOT NULL,
    time TEXT NOT NULL,        -- local, as 2025-01-31 14:05:00
    sample TEXT NOT NULL,
    n_scans INTEGER NOT NULL,
    status TEXT NOT NULL,
    reason TEXT NOT NULL,      -- a message
    specification TEXT NOT NULL,
    source_file TEXT NOT NULL,
    own_columns TEXT NOT NULL, -- JSON
    for_outbox INTEGER NOT NULL,
    UNIQUE (result_id, revision)
);
CREATE INDEX results_by_time ON results (time);
CREATE INDEX results_by_product ON results (product, time);
CREATE INDEX results_by_sample ON results (sample, product, time);
CREATE INDEX results_for_outbox ON results (product, entry_id) WHERE for_outbox;

CREATE VIEW current_results AS
SELECT * FROM results WHERE NOT EXISTS (
    SELECT 1 FROM results AS later WHERE later.result_id = results.result_id AND later.revision > results.revision
);

CREATE TABLE result_scans (
    entry_id INTEGER NOT NULL REFERENCES results,
    scan_id INTEGER NOT NULL REFERENCES scans,
    PRIMARY KEY (entry_id, scan_id)
) WITHOUT ROWID;
CREATE INDEX results_by_scan ON result_scans (scan_id);

CREATE TABLE predictions (
    entry_id INTEGER NOT NULL REFERENCES results,
    target TEXT NOT NULL,
    value,                     -- a number or a class
    lower REAL,
    upper REAL,
    PRIMARY KEY (entry_id, target)
) WITHOUT ROWID;

-- Each determination by the reference method.
CREATE TABLE reference_values (
    reference_id INTEGER PRIMARY KEY,
    event_id INTEGER NOT NULL REFERENCES events,
    file_id INTEGER REFERENCES files,
    result_id INTEGER NOT NULL,
    target TEXT NOT NULL,
    value NOT NULL
);
CREATE INDEX references_by_result ON reference_values (result_id);

CREATE TABLE withdrawn_references (
    reference_id INTEGER PRIMARY KEY REFERENCES reference_values,
    event_id INTEGER NOT NULL REFERENCES events
);

CREATE VIEW current_references AS
SELECT * FROM reference_values WHERE reference_id NOT IN (SELECT reference_id FROM withdrawn_references);

-- The files that were written to the outbox. Each has a product's entries up to `last_entry_id`.
CREATE TABLE deliveries (
    delivery_id INTEGER PRIMARY KEY,
    product TEXT NOT NULL,
    last_entry_id INTEGER NOT NULL REFERENCES results,
    name TEXT NOT NULL
);
CREATE INDEX deliveries_by_product ON deliveries (product, last_entry_id);
