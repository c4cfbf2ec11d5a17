PRAGMA application_id = 0;
PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
CREATE TABLE entries (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT NOT NULL, id TEXT NOT NULL, identity TEXT NOT NULL,
    kind TEXT NOT NULL, expires REAL, data TEXT NOT NULL, embedder TEXT, vector BLOB, UNIQUE (user, id)
);
INSERT INTO "entries" VALUES(1,'ann','98468ea62e5296f0','d01165d44a294b18bad19934','semantic',NULL,'{"content": "Allergic to peanuts", "memory_type": "semantic", "user": "ann", "source_agent": "", "confidence": 1.0, "reliability_score": 1.0, "sensitivity": "internal", "metadata": {}, "created_at": 1798898088.9996572, "id": "98468ea62e5296f0"}','embed',X'C1BA7E3F9BC8CB3D');
INSERT INTO "entries" VALUES(2,'(shared)','83bff5035f2d79ea','32399a295247d5e3a0cff786','procedural',NULL,'{"content": "", "memory_type": "procedural", "user": "(shared)", "source_agent": "", "confidence": 1.0, "reliability_score": 1.0, "sensitivity": "internal", "metadata": {}, "created_at": 1798898089.386778, "id": "83bff5035f2d79ea", "skill": {"trigger": "refund a customer", "steps": ["check", "pay"], "name": "refund a customer", "description": "", "tool_sequence": [], "expected_outcome": "", "success_examples": [], "version": 1}}','embed',X'000000000000803F');
INSERT INTO "entries" VALUES(3,'ann','46a63de5e3baa8aa','712822d2c16d920a2b360402','semantic',NULL,'{"content": "", "memory_type": "semantic", "structured_content": "pt", "user": "ann", "key": "language", "source_agent": "", "confidence": 1.0, "reliability_score": 1.0, "sensitivity": "internal", "metadata": {}, "created_at": 1798898089.4025247, "id": "46a63de5e3baa8aa"}','embed',X'000000000000803F');
CREATE TABLE sizes (user TEXT PRIMARY KEY, size INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO "sizes" VALUES('(shared)',1);
INSERT INTO "sizes" VALUES('ann',2);
CREATE TABLE writes (
    user TEXT NOT NULL, step TEXT NOT NULL, seq INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    PRIMARY KEY (user, step)
) WITHOUT ROWID;
CREATE INDEX in_order ON entries (user, seq);
CREATE INDEX by_identity ON entries (user, identity, seq);
CREATE INDEX by_expiry ON entries (user, expires) WHERE expires IS NOT NULL;
CREATE INDEX events ON entries (user, seq) WHERE kind = 'episodic';
CREATE INDEX by_entry ON writes (seq)
;
CREATE TRIGGER added AFTER INSERT ON entries BEGIN INSERT INTO sizes VALUES (new.user, 1) ON CONFLICT (user) DO UPDATE SET size = size + 1; END;
CREATE TRIGGER removed AFTER DELETE ON entries BEGIN UPDATE sizes SET size = size - 1 WHERE user = old.user; DELETE FROM sizes WHERE user = old.user AND size = 0; END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('entries',3);
COMMIT;
