PRAGMA application_id = 1400140404;
PRAGMA user_version = 2;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
CREATE TABLE changes (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);
INSERT INTO "changes" VALUES(1798898493785986,'run_8fbb0d915050ca8e');
INSERT INTO "changes" VALUES(1798898493888983,'run_1dd11552928f13de');
INSERT INTO "changes" VALUES(1798898494211009,'eval_ce06c4049eb73555.8cb2ba125f0d811bc7.0');
INSERT INTO "changes" VALUES(1798898494211010,'eval_ce06c4049eb73555.8cb2ba24e96e5d5e05.0');
CREATE TABLE entries (slot INTEGER PRIMARY KEY, body TEXT NOT NULL, crc INTEGER NOT NULL, hides INTEGER);
INSERT INTO "entries" VALUES(4294967297,'["done","r/c91085f0ee592a5a/71591ee6c03315ea/5eb2a94037c75bdd","model","mock:echo","reply/clerk",1798898493.7840073,1798898493.7846205,false,false,{"input_tokens":4,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true}]
[{"role":"system","content":"Reply briefly."},{"role":"user","content":"A1"}]
{"message":{"role":"assistant","content":"[mock] A1"},"usage":{"input_tokens":4,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true},"finish_reason":"stop","model":"mock:echo","response_id":""}',918753976,NULL);
INSERT INTO "entries" VALUES(12884901889,'["done","r/7aa1707eb79052a8/691478e397aade47/644dea80a4acdf52","model","mock:echo","reply/clerk",1798898494.200199,1798898494.200481,false,false,{"input_tokens":5,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true}]
[{"role":"system","content":"Reply briefly."},{"role":"user","content":"yes"}]
{"message":{"role":"assistant","content":"[mock] yes"},"usage":{"input_tokens":5,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true},"finish_reason":"stop","model":"mock:echo","response_id":""}',913190643,NULL);
INSERT INTO "entries" VALUES(17179869185,'["done","r/94d66368dd13a5a1/ae119bdbb703b1fc/c2d2b67dc0ce0292","model","mock:echo","reply/clerk",1798898494.2007675,1798898494.2009027,false,false,{"input_tokens":4,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true}]
[{"role":"system","content":"Reply briefly."},{"role":"user","content":"no"}]
{"message":{"role":"assistant","content":"[mock] no"},"usage":{"input_tokens":4,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true},"finish_reason":"stop","model":"mock:echo","response_id":""}',2991508880,NULL);
CREATE TABLE messages (
        slot INTEGER PRIMARY KEY, run TEXT NOT NULL, user TEXT, body TEXT NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE runs (
        key INTEGER PRIMARY KEY AUTOINCREMENT, epoch INTEGER NOT NULL, status TEXT NOT NULL,
        updated REAL NOT NULL, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL, thread TEXT, user TEXT,
        parent TEXT, body TEXT NOT NULL, crc INTEGER NOT NULL);
INSERT INTO "runs" VALUES(1,1,'completed',1.79889849378663229948e+09,'run_8fbb0d915050ca8e','reply',NULL,NULL,NULL,'{"id":"run_8fbb0d915050ca8e","name":"reply","input":"A1","definition":{"reply.pattern":"74442265e84f","reply.members":"163d08c889e0","clerk.prompt":"c42fda7d69bc","clerk.model":"ac6ba5c28248","clerk.settings":"df85725c297c","clerk.output_type":"df75a12623cb"},"labels":{"stretto.project":"prj_c71a5feabdaa279a","stretto.key":"owner","stretto.server":{"mode":"real"}},"status":"completed","pending":[],"output":"[mock] A1","result":{"messages":[{"role":"assistant","content":"[mock] A1","name":"clerk"}],"metadata":{"stages":1,"stage_names":["clerk"],"pattern_type":"pipeline"},"duration_seconds":0.0027657869995891815,"parsed_by":null},"usage":{"input_tokens":4,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true},"created":1798898493.766991,"updated":1798898493.7866323}',3094990546);
INSERT INTO "runs" VALUES(2,1,'waiting',1.79889849388843631747e+09,'run_1dd11552928f13de','pay',NULL,NULL,NULL,'{"id":"run_1dd11552928f13de","name":"pay","input":"A1","definition":{"pay.pattern":"40849d036acd","pay.nodes":"bdbb85b2d375","pay.state":"debf8cd73702","pay.keys":"a004a4779e23","pay.interrupts":"f48212d320c4","pay.edges":"0a1d650f67ca","pay.nodes.paid":"1b762d1fbad4","pay.nodes.paid.tools.refund":"688c7950015b","pay.nodes.paid.tools.refund.approval":"9341a415eec8","pay.output":"e0056144ae1e","pay.nodes.paid.rules":"14e50b082646"},"labels":{"stretto.project":"prj_c71a5feabdaa279a","stretto.key":"owner","stretto.server":{"mode":"real"}},"status":"waiting","pending":[{"id":"q5b58c51b4fb8","kind":"approval","prompt":"Approve refund({\"order\":\"A1\"})?","data":null,"tool":"refund","arguments":{"order":"A1"},"path":"pay/refund","address":"r/c2ed367fa4f79859/447bb041cbbcc9f8/11ebb9f69b6aac30/f605f04bcd52ecb9"}],"usage":{"input_tokens":0,"output_tokens":0,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":0,"estimated":false},"created":1798898493.878229,"updated":1798898493.8884363}',454553413);
INSERT INTO "runs" VALUES(3,1,'completed',1.79889849420935797694e+09,'eval_ce06c4049eb73555.8cb2ba125f0d811bc7.0','reply',NULL,NULL,NULL,'{"id":"eval_ce06c4049eb73555.8cb2ba125f0d811bc7.0","name":"reply","input":"yes","definition":{"reply.pattern":"74442265e84f","reply.members":"163d08c889e0","clerk.prompt":"c42fda7d69bc","clerk.model":"ac6ba5c28248","clerk.settings":"df85725c297c","clerk.output_type":"df75a12623cb"},"labels":{"stretto.project":"prj_c71a5feabdaa279a","stretto.server":{"mode":"real"},"stretto.key":"owner","stretto.evaluation":"eval_ce06c4049eb73555","stretto.case":"3b98e3c88e9e"},"status":"completed","pending":[],"output":"[mock] yes","result":{"messages":[{"role":"assistant","content":"[mock] yes","name":"clerk"}],"metadata":{"stages":1,"stage_names":["clerk"],"pattern_type":"pipeline"},"duration_seconds":0.00919634300043981,"parsed_by":null},"usage":{"input_tokens":5,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true},"created":1798898494.1783214,"updated":1798898494.209358}',1064799986);
INSERT INTO "runs" VALUES(4,1,'completed',1.79889849420954942701e+09,'eval_ce06c4049eb73555.8cb2ba24e96e5d5e05.0','reply',NULL,NULL,NULL,'{"id":"eval_ce06c4049eb73555.8cb2ba24e96e5d5e05.0","name":"reply","input":"no","definition":{"reply.pattern":"74442265e84f","reply.members":"163d08c889e0","clerk.prompt":"c42fda7d69bc","clerk.model":"ac6ba5c28248","clerk.settings":"df85725c297c","clerk.output_type":"df75a12623cb"},"labels":{"stretto.project":"prj_c71a5feabdaa279a","stretto.server":{"mode":"real"},"stretto.key":"owner","stretto.evaluation":"eval_ce06c4049eb73555","stretto.case":"129ca177d2d3"},"status":"completed","pending":[],"output":"[mock] no","result":{"messages":[{"role":"assistant","content":"[mock] no","name":"clerk"}],"metadata":{"stages":1,"stage_names":["clerk"],"pattern_type":"pipeline"},"duration_seconds":0.008845229998769355,"parsed_by":null},"usage":{"input_tokens":4,"output_tokens":3,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":1,"estimated":true},"created":1798898494.1787632,"updated":1798898494.2095494}',6049739);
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
INSERT INTO "sqlite_sequence" VALUES('runs',4);
COMMIT;
