PRAGMA application_id = 0;
PRAGMA user_version = 1;
PRAGMA journal_mode = delete;
BEGIN TRANSACTION;
CREATE TABLE tools (
    user TEXT, id TEXT, name TEXT, need TEXT, spec TEXT, version INTEGER, proofs TEXT,
    PRIMARY KEY (user, id)
);
INSERT INTO "tools" VALUES('ann','d477cb8d40a56e462d573042','double','1a99ed5e0744dd8d9aaded17','{"name":"double","description":"Twice n.","parameters":{"type":"object","properties":{"n":{"type":"integer"}}},"code":"return args[''n''] * 2","examples":[{"args":{"n":1},"expected":2}]}',1,'95ebaec15f66f5379beed050');
COMMIT;
