
-- Counts changes to what the work loop knows, so that a summary of the board can be cached until the next.
CREATE TABLE board_changes (count INTEGER NOT NULL) STRICT;
INSERT INTO board_changes VALUES (abs(random() / 2));

CREATE TRIGGER attempt_added AFTER INSERT ON attempts BEGIN UPDATE board_changes SET count = count + 1; END;
CREATE TRIGGER attempt_changed AFTER UPDATE ON attempts BEGIN UPDATE board_changes SET count = count + 1; END;
CREATE TRIGGER attempt_removed AFTER DELETE ON attempts BEGIN UPDATE board_changes SET count = count + 1; END;
CREATE TRIGGER record_added AFTER INSERT ON task_records BEGIN UPDATE board_changes SET count = count + 1; END;
CREATE TRIGGER record_changed AFTER UPDATE ON task_records BEGIN UPDATE board_changes SET count = count + 1; END;
CREATE TRIGGER record_removed AFTER DELETE ON task_records BEGIN UPDATE board_changes SET count = count + 1; END;
CREATE TRIGGER work_state_set AFTER INSERT ON state WHEN new.key GLOB 'work.*'
BEGIN UPDATE board_changes SET count = count + 1; END;
CREATE TRIGGER work_state_cleared AFTER DELETE ON state WHEN old.key GLOB 'work.*'
BEGIN UPDATE board_changes SET count = count + 1; END;
