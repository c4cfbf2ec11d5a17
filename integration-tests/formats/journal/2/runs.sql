PRAGMA application_id = 1400140404;
PRAGMA user_version = 2;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
CREATE TABLE changes (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);
INSERT INTO "changes" VALUES(1798898084695990,'done');
INSERT INTO "changes" VALUES(1798898084741011,'waiting');
CREATE TABLE entries (slot INTEGER PRIMARY KEY, body TEXT NOT NULL, crc INTEGER NOT NULL, hides INTEGER);
INSERT INTO "entries" VALUES(4294967297,'["done","r/4f60a270b478efe8/d7e02bb0b51d2771","model","mock","greeter",1798898084.6855965,1798898084.6858733,false,false,{"input_tokens":2,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":8e-06,"calls":1,"estimated":true}]
[{"role":"user","content":"Hello"}]
{"message":{"role":"assistant","content":"Olá, Ann."},"usage":{"input_tokens":2,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":8e-06,"calls":1,"estimated":true},"finish_reason":"stop","model":"mock","response_id":""}',3949676861,NULL);
INSERT INTO "entries" VALUES(8589934593,'["done","r/be62f90bfa566ae6/4c4847c9abe4e28e","model","mock","billing",1798898084.7197318,1798898084.719937,false,false,{"input_tokens":11,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":1.3e-05,"calls":1,"estimated":true}]
[{"role":"user","content":"Refund A1"}]
{"message":{"role":"assistant","parts":[{"type":"tool_call","name":"refund","arguments":{"order":"A1"},"id":"call_0_0"}]},"usage":{"input_tokens":11,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":1.3e-05,"calls":1,"estimated":true},"finish_reason":"tool_calls","model":"mock","response_id":""}',1289653294,NULL);
CREATE TABLE messages (
        slot INTEGER PRIMARY KEY, run TEXT NOT NULL, user TEXT, body TEXT NOT NULL, crc INTEGER NOT NULL);
INSERT INTO "messages" VALUES(4294967296,'done','ann','{"role":"user","content":"Hello"}',3786526304);
INSERT INTO "messages" VALUES(4294967297,'done','ann','{"role":"assistant","content":"Olá, Ann.","name":"greeter"}',812543418);
CREATE TABLE runs (
        key INTEGER PRIMARY KEY AUTOINCREMENT, epoch INTEGER NOT NULL, status TEXT NOT NULL,
        updated REAL NOT NULL, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL, thread TEXT, user TEXT,
        parent TEXT, body TEXT NOT NULL, crc INTEGER NOT NULL);
INSERT INTO "runs" VALUES(1,1,'completed',1.79889808469566941256e+09,'done','greeter','chat','ann',NULL,'{"id":"done","name":"greeter","input":"Hello","definition":{"greeter.prompt":"e0056144ae1e","greeter.model":"ff50e7b9ea23","greeter.settings":"df85725c297c","greeter.output_type":"df75a12623cb"},"thread":"chat","user":"ann","labels":{"team":"desk"},"status":"completed","pending":[],"output":"Olá, Ann.","result":{"role":"assistant","content":"Olá, Ann.","name":"greeter"},"usage":{"input_tokens":2,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":8e-06,"calls":1,"estimated":true},"history_length":0,"created":1798898084.6558216,"updated":1798898084.6956694}',2549885492);
INSERT INTO "runs" VALUES(2,1,'waiting',1.79889808473128056526e+09,'waiting','billing','chat',NULL,NULL,'{"id":"waiting","name":"billing","input":"Refund A1","definition":{"billing.prompt":"257059c30aa3","billing.model":"ff50e7b9ea23","billing.settings":"df85725c297c","billing.output_type":"df75a12623cb","billing.tools.refund":"688c7950015b","billing.tools.refund.approval":"9341a415eec8"},"thread":"chat","labels":{},"status":"waiting","pending":[{"id":"q310ae7815260","kind":"approval","prompt":"Approve refund({\"order\":\"A1\"})?","data":null,"tool":"refund","arguments":{"order":"A1"},"path":"billing/refund","address":"r/be62f90bfa566ae6/11ebb9f69b6aac30/f605f04bcd52ecb9"}],"usage":{"input_tokens":11,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":1.3e-05,"calls":1,"estimated":true},"history_length":2,"created":1798898084.71064,"updated":1798898084.7312806}',2020561604);
CREATE TABLE threads (
        key INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, holder INTEGER,
        length INTEGER NOT NULL);
INSERT INTO "threads" VALUES(1,'chat',2,2);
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
INSERT INTO "sqlite_sequence" VALUES('threads',1);
INSERT INTO "sqlite_sequence" VALUES('runs',2);
COMMIT;
