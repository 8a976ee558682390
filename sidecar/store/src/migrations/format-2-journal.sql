-- Converts format 1's `journal`. The temporary table `hashes` has the hashes of each row's contents.

-- Each row becomes a change with one step. A row that was never confirmed may have been applied, so it stays undoable.
INSERT INTO changes
    SELECT id, session, turn, iif(state = 0 AND step ->> 'kind' = 'irreversible', 2, 1), '{"cause":"turn"}'
    FROM journal WHERE json_valid(step);
INSERT INTO steps
    SELECT id, id, 0, NULL, step, hashes.before, hashes.after
    FROM journal JOIN hashes USING (id) WHERE json_valid(step);

-- The rows that were undone get the undo that format 1 did not record, newest turn first.
CREATE TEMPORARY TABLE undos AS
    SELECT (SELECT max(id) FROM journal) + row_number() OVER (ORDER BY turn DESC) AS change,
           session, turn, json_group_array(id) AS steps
    FROM journal WHERE state = 2 AND json_valid(step) GROUP BY session, turn;
INSERT INTO changes
    SELECT change, session, turn, 1,
           json_object('cause', json_object('undo', json_object('steps', json(steps), 'regions', json_array())))
    FROM undos;
INSERT INTO steps
    SELECT NULL, change, 0, id,
           CASE step ->> 'kind'
               WHEN 'create' THEN json_set(step, '$.kind', 'delete')
               WHEN 'delete' THEN json_set(step, '$.kind', 'create')
               WHEN 'move' THEN json_set(step, '$.from', step -> 'to', '$.to', step -> 'from')
               ELSE step
           END,
           hashes.after, hashes.before
    FROM journal JOIN hashes USING (id) JOIN undos USING (session, turn)
    WHERE state = 2 AND json_valid(step) ORDER BY change, id DESC;

DROP TABLE undos;
DROP TABLE hashes;
DROP TABLE journal;
DROP TABLE journal_total;
