PRAGMA application_id = 1400140404;
PRAGMA user_version = 2;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
CREATE TABLE changes (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);
INSERT INTO "changes" VALUES(1798898088820007,'waiting');
CREATE TABLE entries (slot INTEGER PRIMARY KEY, body TEXT NOT NULL, crc INTEGER NOT NULL, hides INTEGER);
INSERT INTO "entries" VALUES(4294967297,'["done","r/245632a627b42bad/39cb63fdb35564be","step","context","billing",1798898088.8148406,1798898088.8149815,false,false,null]

{"version":1,"first":0,"new":["[handbook, inferred] The depot closes at five."],"shown":[[[0,1]],[]]}',1195421935,NULL);
INSERT INTO "entries" VALUES(4294967298,'["done","r/245632a627b42bad/cf27d6001e34681d","model","mock","billing",1798898088.8187022,1798898088.8189273,false,false,{"input_tokens":17,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":1.9e-05,"calls":1,"estimated":true}]
[{"role":"system","content":"Resolve the ticket."},{"role":"user","content":"Hi"}]
{"message":{"role":"assistant","parts":[{"type":"tool_call","name":"refund","arguments":{"order":"A1"},"id":"call_0_0"}]},"usage":{"input_tokens":17,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":1.9e-05,"calls":1,"estimated":true},"finish_reason":"tool_calls","model":"mock","response_id":""}',3286017207,NULL);
CREATE TABLE messages (
        slot INTEGER PRIMARY KEY, run TEXT NOT NULL, user TEXT, body TEXT NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE runs (
        key INTEGER PRIMARY KEY AUTOINCREMENT, epoch INTEGER NOT NULL, status TEXT NOT NULL,
        updated REAL NOT NULL, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL, thread TEXT, user TEXT,
        parent TEXT, body TEXT NOT NULL, crc INTEGER NOT NULL);
INSERT INTO "runs" VALUES(1,1,'waiting',1.79889808882028317451e+09,'waiting','billing',NULL,NULL,NULL,'{"id":"waiting","name":"billing","input":"Hi","definition":{"billing.prompt":"257059c30aa3","billing.model":"ff50e7b9ea23","billing.settings":"df85725c297c","billing.output_type":"df75a12623cb","billing.tools.refund":"688c7950015b","billing.tools.refund.approval":"9341a415eec8"},"labels":{},"status":"waiting","pending":[{"id":"q247cb84ee3b4","kind":"approval","prompt":"Approve refund({\"order\":\"A1\"})?","data":null,"tool":"refund","arguments":{"order":"A1"},"path":"billing/refund","address":"r/245632a627b42bad/11ebb9f69b6aac30/f605f04bcd52ecb9"}],"usage":{"input_tokens":17,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":1.9e-05,"calls":1,"estimated":true},"created":1798898088.7957475,"updated":1798898088.8202832}',1147465826);
CREATE TABLE threads (
        key INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, holder INTEGER,
        length INTEGER NOT NULL);
CREATE INDEX runs_by_status ON runs (status);
CREATE INDEX runs_by_thread ON runs (thread) WHERE thread IS NOT NULL;
CREATE INDEX runs_by_user ON runs (user) WHERE user IS NOT NULL;
CREATE INDEX runs_by_parent ON runs (parent) WHERE parent IS NOT NULL;
CREATE INDEX entries_by_hidden ON entries (hides) WHERE hides IS NOT NULL;
CREATE TRIGGER run_created AFTER INSERT ON runs BEGIN
            INSERT OR REPLACE INTO changes VALUES (max(
    coalesce((SELECT max(number) FROM changes), 0) + 1,
    CAST((julianday('now') - 2440587.5) * 86400e6 AS INTEGER)), new.id); END;
CREATE TRIGGER run_changed AFTER UPDATE OF body ON runs BEGIN
            INSERT OR REPLACE INTO changes VALUES (max(
    coalesce((SELECT max(number) FROM changes), 0) + 1,
    CAST((julianday('now') - 2440587.5) * 86400e6 AS INTEGER)), new.id); END;
CREATE TRIGGER run_deleted AFTER DELETE ON runs BEGIN
            INSERT OR REPLACE INTO changes VALUES (max(
    coalesce((SELECT max(number) FROM changes), 0) + 1,
    CAST((julianday('now') - 2440587.5) * 86400e6 AS INTEGER)), old.id); END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',1);
COMMIT;
