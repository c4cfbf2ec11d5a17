-- A journal of format 1, with one completed run and one that waits. Every release must open it.
PRAGMA application_id = 1400140404;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE entries (slot INTEGER PRIMARY KEY, body TEXT NOT NULL, crc INTEGER NOT NULL);
INSERT INTO "entries" VALUES(4294967297,'["done","r/4d82e20b45e21481/faf48a433bd4a744","model","mock","billing",1798885846.7462795,1798885846.7463872,false,false,{"input_tokens":3,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true}]
[{"role":"system","content":"Help."},{"role":"user","content":"Hello"}]
{"message":{"role":"assistant","content":"Hi."},"usage":{"input_tokens":3,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true},"finish_reason":"stop","model":"mock","response_id":""}',852319918);
INSERT INTO "entries" VALUES(8589934593,'["done","r/be62f90bfa566ae6/c2ad60f098ac5133","model","mock","billing",1798885846.7660365,1798885846.7661655,false,false,{"input_tokens":6,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true}]
[{"role":"user","content":"Refund A1"}]
{"message":{"role":"assistant","parts":[{"type":"tool_call","name":"refund","arguments":{"order":"A1"},"id":"call_1_0"}]},"usage":{"input_tokens":6,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true},"finish_reason":"tool_calls","model":"mock","response_id":""}',472238562);
CREATE TABLE messages (
        slot INTEGER PRIMARY KEY, run TEXT NOT NULL, user TEXT, body TEXT NOT NULL, crc INTEGER NOT NULL);
INSERT INTO "messages" VALUES(4294967296,'first','u','{"role":"user","content":"Hello"}',3786526304);
INSERT INTO "messages" VALUES(4294967297,'first','u','{"role":"assistant","content":"Hi.","name":"billing"}',3718390547);
CREATE TABLE runs (
        key INTEGER PRIMARY KEY AUTOINCREMENT, epoch INTEGER NOT NULL, status TEXT NOT NULL,
        updated REAL NOT NULL, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL, thread TEXT, user TEXT,
        parent TEXT, body TEXT NOT NULL, crc INTEGER NOT NULL);
INSERT INTO "runs" VALUES(1,1,'completed',1.79888584674999976158e+09,'first','billing','t','u',NULL,'{"id":"first","name":"billing","input":"Hello","definition":{"billing.prompt":"64072b4ac813","billing.model":"ff50e7b9ea23","billing.settings":"df85725c297c","billing.output_type":"df75a12623cb","billing.tools.refund":"688c7950015b","billing.tools.refund.approval":"9341a415eec8"},"thread":"t","user":"u","labels":{},"status":"completed","pending":[],"output":"Hi.","result":{"role":"assistant","content":"Hi.","name":"billing"},"usage":{"input_tokens":3,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true},"history_length":0,"created":1798885846.7341778,"updated":1798885846.7499998}',3430590055);
INSERT INTO "runs" VALUES(2,1,'waiting',1.79888584676734590529e+09,'second','billing','t','u',NULL,'{"id":"second","name":"billing","input":"Refund A1","definition":{"billing.prompt":"64072b4ac813","billing.model":"ff50e7b9ea23","billing.settings":"df85725c297c","billing.output_type":"df75a12623cb","billing.tools.refund":"688c7950015b","billing.tools.refund.approval":"9341a415eec8"},"thread":"t","user":"u","labels":{},"status":"waiting","pending":[{"id":"qd8a6f5e8200f","kind":"approval","prompt":"Approve refund({\"order\":\"A1\"})?","data":null,"tool":"refund","arguments":{"order":"A1"},"path":"billing/refund","address":"r/be62f90bfa566ae6/11ebb9f69b6aac30/f605f04bcd52ecb9"}],"usage":{"input_tokens":6,"output_tokens":1,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true},"history_length":2,"created":1798885846.7540576,"updated":1798885846.767346}',3850401798);
CREATE TABLE threads (
        key INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, holder INTEGER,
        length INTEGER NOT NULL);
INSERT INTO "threads" VALUES(1,'t',2,2);
CREATE INDEX runs_by_status ON runs (status);
CREATE INDEX runs_by_thread ON runs (thread) WHERE thread IS NOT NULL;
CREATE INDEX runs_by_user ON runs (user) WHERE user IS NOT NULL;
CREATE INDEX runs_by_parent ON runs (parent) WHERE parent IS NOT NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('threads',1);
INSERT INTO "sqlite_sequence" VALUES('runs',2);
COMMIT;
