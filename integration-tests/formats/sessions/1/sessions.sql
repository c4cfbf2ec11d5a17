PRAGMA application_id = 0;
PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
CREATE TABLE items (seq INTEGER PRIMARY KEY, session TEXT NOT NULL, id TEXT NOT NULL, data TEXT NOT NULL, UNIQUE (session, id));
INSERT INTO "items" VALUES(1,'chat-c6149ca144f150126481b805','2ff70a2afb9fe7ec','{"content": "Order A1 is late.", "source": "clerk", "trust_level": "inferred", "sensitivity": "internal", "timestamp": 1798898090.0207746, "freshness": 1.0, "id": "2ff70a2afb9fe7ec"}');
COMMIT;
