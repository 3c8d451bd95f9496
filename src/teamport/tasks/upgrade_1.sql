-- From format 1 to 2. Only SQLite stores have had format 1.

ALTER TABLE tasks ADD COLUMN account TEXT;
ALTER TABLE tasks ADD COLUMN turn INTEGER;
ALTER TABLE tasks ADD COLUMN worker TEXT;
UPDATE tasks SET turn = number, worker = json_extract(record, '$$.worker');
DROP INDEX tasks_by_conversation;
CREATE UNIQUE INDEX tasks_by_turn ON tasks (conversation, turn) WHERE conversation IS NOT NULL;
CREATE INDEX tasks_working ON tasks (account) WHERE status = 'working';

ALTER TABLE payloads RENAME TO numbered_payloads;
CREATE TABLE payloads (
    task TEXT NOT NULL,
    name TEXT NOT NULL CHECK (name IN ('arguments', 'output')),
    value BLOB NOT NULL,
    PRIMARY KEY (task, name)
);
INSERT INTO payloads SELECT id, name, value FROM numbered_payloads JOIN tasks ON task = number;
DROP TABLE numbered_payloads;
