PRAGMA application_id = 1400140404;
PRAGMA user_version = 2;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
CREATE TABLE changes (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);
INSERT INTO "changes" VALUES(1798898088717010,'waiting');
CREATE TABLE entries (slot INTEGER PRIMARY KEY, body TEXT NOT NULL, crc INTEGER NOT NULL, hides INTEGER);
CREATE TABLE messages (
        slot INTEGER PRIMARY KEY, run TEXT NOT NULL, user TEXT, body TEXT NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE runs (
        key INTEGER PRIMARY KEY AUTOINCREMENT, epoch INTEGER NOT NULL, status TEXT NOT NULL,
        updated REAL NOT NULL, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL, thread TEXT, user TEXT,
        parent TEXT, body TEXT NOT NULL, crc INTEGER NOT NULL);
INSERT INTO "runs" VALUES(1,1,'waiting',1.79889808871209836002e+09,'waiting','pay',NULL,NULL,NULL,'{"id":"waiting","name":"pay","input":"A1","definition":{"pay.pattern":"40849d036acd","pay.nodes":"bdbb85b2d375","pay.state":"debf8cd73702","pay.keys":"a004a4779e23","pay.interrupts":"f48212d320c4","pay.edges":"0a1d650f67ca","pay.nodes.paid":"1b762d1fbad4","pay.nodes.paid.tools.refund":"688c7950015b","pay.nodes.paid.tools.refund.approval":"9341a415eec8","pay.output":"e0056144ae1e","pay.nodes.paid.rules":"14e50b082646"},"labels":{"stretto.launch":{"file":"/SAMPLE/desk.yaml","workflow":"pay","mode":"real","models":{"model":null,"base_url":null,"price":null},"budget":2.0,"step_model":null,"directory":"/SAMPLE","environment":{},"blueprint":{"api_version":"stretto/v1","metadata":{"name":"desk"},"tools":{"refund":{"python":"shop.py:refund","approval":true}},"agents":{"clerk":{"prompt":"Reply."}},"workflows":{"reply":{"pattern":"single","agents":{"agent":"clerk"}},"pay":{"pattern":"graph","graph":{"nodes":{"paid":{"tool":"refund","arguments":{"order":"{{ input }}"}}}}}}},"adapter":"stretto","version":1}},"status":"waiting","pending":[{"id":"qea8a284841ee","kind":"approval","prompt":"Approve refund({\"order\":\"A1\"})?","data":null,"tool":"refund","arguments":{"order":"A1"},"path":"pay/refund","address":"r/c2ed367fa4f79859/447bb041cbbcc9f8/11ebb9f69b6aac30/f605f04bcd52ecb9"}],"usage":{"input_tokens":0,"output_tokens":0,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0,"cost":0.0,"calls":0,"estimated":false},"created":1798898088.7030356,"updated":1798898088.7120984}',2514821386);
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
