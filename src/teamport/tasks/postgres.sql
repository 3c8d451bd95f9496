-- What PostgreSQL needs beside schema.sql.

CREATE TABLE format (version INTEGER NOT NULL);
INSERT INTO format VALUES ($version);

-- Aborts a write unless the task is this worker's, and keeps it so until that write is done.
CREATE FUNCTION fence(task TEXT, holder TEXT) RETURNS void LANGUAGE plpgsql AS $$$$ BEGIN
    PERFORM FROM tasks WHERE id = task AND worker = holder FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'the task has another worker';
    END IF;
END $$$$;

-- Aborts a write whose first statement changed nothing.
CREATE FUNCTION require(has_changed BOOLEAN) RETURNS boolean LANGUAGE plpgsql AS $$$$ BEGIN
    IF NOT has_changed THEN
        RAISE no_data_found USING MESSAGE = 'a conditional write did not apply';
    END IF;
    RETURN true;
END $$$$;

-- A folder's store leaves these to ADK's own SQLite memory service.
CREATE TABLE memories (
    team TEXT NOT NULL,
    "user" TEXT NOT NULL,
    session TEXT NOT NULL,
    event TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (team, "user", session, event)
);
