PRAGMA application_id = 1400140370;
PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
CREATE TABLE responses (id TEXT PRIMARY KEY, key_id TEXT, previous TEXT, created REAL, input BLOB, response BLOB);
INSERT INTO "responses" VALUES('resp_bd52965038044bd8f8dd44a9cc1bb07d','owner',NULL,1.79889809200870704648e+09,CAST('[{"type":"message","role":"user","content":"Where is A1?"}]' AS BLOB),CAST('{"id":"resp_bd52965038044bd8f8dd44a9cc1bb07d","store":true,"previous_response_id":null,"object":"response","created_at":1798898092,"status":"completed","model":"desk","output":[{"id":"msg_stretto0f5fefefc8e35323fca2067136827009","type":"message","role":"assistant","content":[{"type":"output_text","text":"It ships today.","annotations":[],"logprobs":[]}],"status":"completed"}],"error":null,"incomplete_details":null,"usage":{"input_tokens":3,"output_tokens":4,"total_tokens":7,"input_tokens_details":{"cached_tokens":0,"cache_write_tokens":0},"output_tokens_details":{"reasoning_tokens":0}},"tools":[],"tool_choice":"auto","parallel_tool_calls":true,"max_output_tokens":null,"metadata":null,"reasoning":null,"temperature":null,"text":null,"top_p":null,"user":null,"instructions":null}' AS BLOB));
CREATE INDEX responses_by_age ON responses (created);
COMMIT;
