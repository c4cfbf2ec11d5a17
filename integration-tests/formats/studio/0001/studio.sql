PRAGMA application_id = 0;
PRAGMA user_version = 0;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
CREATE TABLE agent_pins (
	version_id TEXT NOT NULL, 
	agent_version_id TEXT NOT NULL, 
	CONSTRAINT pk_agent_pins PRIMARY KEY (version_id, agent_version_id), 
	CONSTRAINT fk_agent_pins_agent_version_id FOREIGN KEY(agent_version_id) REFERENCES agent_versions (id) ON DELETE CASCADE, 
	CONSTRAINT fk_agent_pins_version_id FOREIGN KEY(version_id) REFERENCES workflow_versions (id) ON DELETE CASCADE
);
INSERT INTO "agent_pins" VALUES('ver_2fc5cb6f91c0e88c','ver_553152db7cc4fdd2');
INSERT INTO "agent_pins" VALUES('ver_32cc6bb55a028e16','ver_52fc9307828c1e44');
CREATE TABLE agent_versions (
	id TEXT NOT NULL, 
	project_id TEXT NOT NULL, 
	agent_id TEXT NOT NULL, 
	number INTEGER, 
	hash TEXT NOT NULL, 
	definition JSON NOT NULL, 
	created_by TEXT NOT NULL, 
	note TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	CONSTRAINT pk_agent_versions PRIMARY KEY (id), 
	CONSTRAINT fk_agent_versions_agent_id FOREIGN KEY(agent_id) REFERENCES agents (id) ON DELETE CASCADE, 
	CONSTRAINT fk_agent_versions_project_id FOREIGN KEY(project_id) REFERENCES projects (id) ON DELETE CASCADE, 
	CONSTRAINT uq_agent_versions_agent_id_hash UNIQUE (agent_id, hash), 
	CONSTRAINT uq_agent_versions_agent_id_number UNIQUE (agent_id, number)
);
INSERT INTO "agent_versions" VALUES('ver_553152db7cc4fdd2','prj_c71a5feabdaa279a','agt_c7038b3b5bc234e0',1,'38597eaa4357c91ff31f64420921ea76','{"prompt": "Reply."}','owner','Imported.',1.7988984925463476181e+09);
INSERT INTO "agent_versions" VALUES('ver_52fc9307828c1e44','prj_c71a5feabdaa279a','agt_c7038b3b5bc234e0',2,'7e2ae44ccf306d06aa318d095f7efe40','{"prompt": "Reply briefly."}','owner','Shorter',1.79889849366088795659e+09);
CREATE TABLE agents (
	id TEXT NOT NULL, 
	project_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	version INTEGER, 
	published TEXT, 
	removed BOOLEAN NOT NULL, 
	created DOUBLE NOT NULL, 
	updated DOUBLE NOT NULL, 
	CONSTRAINT pk_agents PRIMARY KEY (id), 
	CONSTRAINT fk_agents_project_id FOREIGN KEY(project_id) REFERENCES projects (id) ON DELETE CASCADE, 
	CONSTRAINT uq_agents_project_id_name UNIQUE (project_id, name)
);
INSERT INTO "agents" VALUES('agt_c7038b3b5bc234e0','prj_c71a5feabdaa279a','clerk',2,'511731c242d0c7da99db320bd76aabda',0,1.79889849223603820798e+09,1.79889849366097259522e+09);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE case_results (
	evaluation TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	repeat INTEGER NOT NULL, 
	measurement_id TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	status TEXT NOT NULL, 
	score DOUBLE, 
	CONSTRAINT pk_case_results PRIMARY KEY (evaluation, position, repeat), 
	CONSTRAINT fk_case_results_measurement_id FOREIGN KEY(measurement_id) REFERENCES measurements (id) ON DELETE CASCADE
);
INSERT INTO "case_results" VALUES('eval_ce06c4049eb73555',1,0,'eval_ce06c4049eb73555','3b98e3c88e9e','passed',1.0);
INSERT INTO "case_results" VALUES('eval_ce06c4049eb73555',2,0,'eval_ce06c4049eb73555','129ca177d2d3','failed',0.0);
CREATE TABLE dataset_cases (
	dataset_id TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	words TEXT NOT NULL, 
	data JSON NOT NULL, 
	CONSTRAINT pk_dataset_cases PRIMARY KEY (dataset_id, version, position), 
	CONSTRAINT fk_dataset_cases_dataset_id FOREIGN KEY(dataset_id) REFERENCES datasets (id) ON DELETE CASCADE, 
	CONSTRAINT uq_dataset_cases_dataset_id_version_key UNIQUE (dataset_id, version, "key")
);
INSERT INTO "dataset_cases" VALUES('ds_8b0999b5c45079a9',0,1,'3b98e3c88e9e','3b98e3c88e9e
yes
yes','{"key": "3b98e3c88e9e", "input": "yes", "expected": "yes"}');
INSERT INTO "dataset_cases" VALUES('ds_8b0999b5c45079a9',0,2,'129ca177d2d3','129ca177d2d3
no
yes','{"key": "129ca177d2d3", "input": "no", "expected": "yes"}');
INSERT INTO "dataset_cases" VALUES('ds_8b0999b5c45079a9',1,1,'3b98e3c88e9e','3b98e3c88e9e
yes
yes','{"key": "3b98e3c88e9e", "input": "yes", "expected": "yes"}');
INSERT INTO "dataset_cases" VALUES('ds_8b0999b5c45079a9',1,2,'129ca177d2d3','129ca177d2d3
no
yes','{"key": "129ca177d2d3", "input": "no", "expected": "yes"}');
CREATE TABLE dataset_versions (
	id TEXT NOT NULL, 
	dataset_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	hash TEXT NOT NULL, 
	cases INTEGER NOT NULL, 
	splits JSON NOT NULL, 
	created_by TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	CONSTRAINT pk_dataset_versions PRIMARY KEY (id), 
	CONSTRAINT fk_dataset_versions_dataset_id FOREIGN KEY(dataset_id) REFERENCES datasets (id) ON DELETE CASCADE, 
	CONSTRAINT uq_dataset_versions_dataset_id_hash UNIQUE (dataset_id, hash), 
	CONSTRAINT uq_dataset_versions_dataset_id_number UNIQUE (dataset_id, number)
);
INSERT INTO "dataset_versions" VALUES('dsv_1f19986344fa2094','ds_8b0999b5c45079a9',1,'deb309789142975b',2,'{"train": 1, "validation": 0, "held_out": 1}','owner',1.79889849409311079978e+09);
CREATE TABLE datasets (
	id TEXT NOT NULL, 
	project_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	description TEXT NOT NULL, 
	cases INTEGER NOT NULL, 
	last_position INTEGER NOT NULL, 
	version INTEGER, 
	edited BOOLEAN NOT NULL, 
	bundle TEXT, 
	created DOUBLE NOT NULL, 
	updated DOUBLE NOT NULL, 
	CONSTRAINT pk_datasets PRIMARY KEY (id), 
	CONSTRAINT fk_datasets_project_id FOREIGN KEY(project_id) REFERENCES projects (id) ON DELETE CASCADE
);
INSERT INTO "datasets" VALUES('ds_8b0999b5c45079a9','prj_c71a5feabdaa279a','words','',2,2,1,0,NULL,1.79889849397841644282e+09,1.79889849399596548078e+09);
CREATE TABLE drafts (
	project_id TEXT NOT NULL, 
	data JSON NOT NULL, 
	text JSON NOT NULL, 
	grants JSON NOT NULL, 
	issues JSON NOT NULL, 
	CONSTRAINT pk_drafts PRIMARY KEY (project_id), 
	CONSTRAINT fk_drafts_project_id FOREIGN KEY(project_id) REFERENCES projects (id) ON DELETE CASCADE
);
INSERT INTO "drafts" VALUES('prj_c71a5feabdaa279a','{"api_version": "stretto/v1", "metadata": {"name": "desk"}, "agents": {"clerk": {"prompt": "Reply briefly."}}, "workflows": {"reply": {"pattern": "single", "agents": {"agent": "clerk"}}, "pay": {"pattern": "graph", "graph": {"nodes": {"paid": {"tool": "refund", "arguments": {"order": "{{ input }}"}}}}}}}','"api_version: stretto/v1\nmetadata: {name: desk}\nagents:\n  clerk: {prompt: Reply.} # a comment that drafts keep\nworkflows:\n  reply: {pattern: single, agents: {agent: clerk}}\n  pay:\n    pattern: graph\n    graph:\n      nodes:\n        paid: {tool: refund, arguments: {order: \"{{ input }}\"}}\n"','[]','[]');
CREATE TABLE erasures (
	project_id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	CONSTRAINT pk_erasures PRIMARY KEY (project_id, kind, name)
);
CREATE TABLE evaluator_revisions (
	id TEXT NOT NULL, 
	evaluator_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	hash TEXT NOT NULL, 
	config JSON NOT NULL, 
	created_by TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	CONSTRAINT pk_evaluator_revisions PRIMARY KEY (id), 
	CONSTRAINT fk_evaluator_revisions_evaluator_id FOREIGN KEY(evaluator_id) REFERENCES evaluators (id) ON DELETE CASCADE, 
	CONSTRAINT uq_evaluator_revisions_evaluator_id_number UNIQUE (evaluator_id, number)
);
INSERT INTO "evaluator_revisions" VALUES('rev_2232ba2df49650c2','evr_6b20184bf66ce967',1,'de7b3272d1b98c89','{"text": [], "ignore_case": true}','owner',1.79889849405328321454e+09);
CREATE TABLE evaluators (
	id TEXT NOT NULL, 
	project_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	description TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	config JSON NOT NULL, 
	bundle TEXT, 
	created DOUBLE NOT NULL, 
	updated DOUBLE NOT NULL, 
	CONSTRAINT pk_evaluators PRIMARY KEY (id), 
	CONSTRAINT fk_evaluators_project_id FOREIGN KEY(project_id) REFERENCES projects (id) ON DELETE CASCADE
);
INSERT INTO "evaluators" VALUES('evr_6b20184bf66ce967','prj_c71a5feabdaa279a','has it','','contains',1,'{"text": [], "ignore_case": true}',NULL,1.79889849404917359348e+09,1.79889849404917454714e+09);
CREATE TABLE jobs (
	seq INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	kind TEXT NOT NULL, 
	subject_id TEXT NOT NULL, 
	taken BOOLEAN NOT NULL, 
	created DOUBLE NOT NULL
);
INSERT INTO "jobs" VALUES(3,'evaluation','eval_ce06c4049eb73555',1,1.79889849410678863525e+09);
CREATE TABLE measurement_pins (
	measurement_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	workflow_version_id TEXT, 
	dataset_version_id TEXT, 
	evaluator_revision_id TEXT, 
	CONSTRAINT pk_measurement_pins PRIMARY KEY (measurement_id, number), 
	CONSTRAINT fk_measurement_pins_dataset_version_id FOREIGN KEY(dataset_version_id) REFERENCES dataset_versions (id) DEFERRABLE INITIALLY DEFERRED, 
	CONSTRAINT fk_measurement_pins_evaluator_revision_id FOREIGN KEY(evaluator_revision_id) REFERENCES evaluator_revisions (id) DEFERRABLE INITIALLY DEFERRED, 
	CONSTRAINT fk_measurement_pins_measurement_id FOREIGN KEY(measurement_id) REFERENCES measurements (id) ON DELETE CASCADE, 
	CONSTRAINT fk_measurement_pins_workflow_version_id FOREIGN KEY(workflow_version_id) REFERENCES workflow_versions (id) DEFERRABLE INITIALLY DEFERRED
);
INSERT INTO "measurement_pins" VALUES('eval_ce06c4049eb73555',0,'ver_32cc6bb55a028e16',NULL,NULL);
INSERT INTO "measurement_pins" VALUES('eval_ce06c4049eb73555',1,NULL,NULL,'rev_2232ba2df49650c2');
INSERT INTO "measurement_pins" VALUES('eval_ce06c4049eb73555',2,NULL,'dsv_1f19986344fa2094',NULL);
CREATE TABLE measurements (
	id TEXT NOT NULL, 
	project_id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	status TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	epoch INTEGER NOT NULL, 
	workflow_id TEXT NOT NULL, 
	dataset_id TEXT NOT NULL, 
	simulated BOOLEAN NOT NULL, 
	pins JSON NOT NULL, 
	progress JSON NOT NULL, 
	summary JSON NOT NULL, 
	promotion JSON, 
	request JSON NOT NULL, 
	given JSON NOT NULL, 
	key_id TEXT, 
	created_by TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	started DOUBLE, 
	ended DOUBLE, 
	CONSTRAINT pk_measurements PRIMARY KEY (id), 
	CONSTRAINT fk_measurements_project_id FOREIGN KEY(project_id) REFERENCES projects (id) ON DELETE CASCADE
);
INSERT INTO "measurements" VALUES('eval_ce06c4049eb73555','prj_c71a5feabdaa279a','evaluation','reply on words','completed','',1,'wf_db3680093e949cd6','ds_8b0999b5c45079a9',0,'{"workflow": {"id": "wf_db3680093e949cd6", "name": "reply", "version_id": "ver_32cc6bb55a028e16", "version": 2, "hash": "8b090a90496bc585db8264188383363d"}, "dataset": {"id": "ds_8b0999b5c45079a9", "name": "words", "version_id": "dsv_1f19986344fa2094", "version": 1, "hash": "deb309789142975b", "cases": 2}, "evaluators": [{"id": "evr_6b20184bf66ce967", "name": "has it", "kind": "contains", "revision_id": "rev_2232ba2df49650c2", "revision": 1, "hash": "de7b3272d1b98c89"}]}','{"done": 2, "total": 2, "passed": 1, "failed": 1, "errors": 0, "skipped": 0, "current": ""}','{"spent": {"runs": 2, "calls": 2, "tokens": 15, "cost": 0.0, "seconds": 0.057191043999409885, "helper_tokens": 0}, "metrics": {"passed": 1, "failed": 1, "errors": 0, "skipped": 0, "pass_rate": 0.5, "score": 0.5, "score_interval": [0.09453120573423074, 0.9054687942657692], "evaluator_scores": {"has it": 0.5}, "cost": 0.0, "tokens": 7.5, "seconds": 0.034098108500074886, "seconds_p95": 0.03430995000053372, "calls": 2, "reused_calls": 0, "unpriced": []}}',NULL,'{"name": null, "workflow": "reply", "version": null, "draft": false, "dataset": "ds_8b0999b5c45079a9", "dataset_version": null, "evaluators": ["evr_6b20184bf66ce967"], "bundle": null, "evaluation": null, "repeats": 1, "concurrency": 8, "timeout": 600, "allow_tools": [], "tool_results": {}, "ceilings": {"runs": null, "tokens": null, "cost": null, "seconds": null}, "simulate": false, "split": null, "reuse": false}','{"providers": {}}','owner','owner',1.79889849410955476763e+09,1.79889849412404298784e+09,1.79889849423109126095e+09);
CREATE TABLE members (
	project_id TEXT NOT NULL, 
	user_id TEXT NOT NULL, 
	role TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	CONSTRAINT pk_members PRIMARY KEY (project_id, user_id), 
	CONSTRAINT fk_members_project_id FOREIGN KEY(project_id) REFERENCES projects (id) ON DELETE CASCADE, 
	CONSTRAINT fk_members_user_id FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE
);
INSERT INTO "members" VALUES('prj_c71a5feabdaa279a','usr_ff6abfb29622c29e','editor',1.79889849354387354853e+09);
CREATE TABLE projects (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	description TEXT NOT NULL, 
	file TEXT, 
	created DOUBLE NOT NULL, 
	CONSTRAINT pk_projects PRIMARY KEY (id), 
	CONSTRAINT uq_projects_file UNIQUE (file)
);
INSERT INTO "projects" VALUES('default','Default','',NULL,1.79889849211098337171e+09);
INSERT INTO "projects" VALUES('prj_c71a5feabdaa279a','desk','',NULL,1.79889849221613049509e+09);
CREATE TABLE run_agents (
	run_id TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	shelf TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	CONSTRAINT pk_run_agents PRIMARY KEY (run_id, agent), 
	CONSTRAINT fk_run_agents_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "run_agents" VALUES('run_8fbb0d915050ca8e','clerk','prj_c71a5feabdaa279a',1.79889849370726680752e+09);
CREATE TABLE run_feed (
	id INTEGER NOT NULL, 
	cursor BIGINT NOT NULL, 
	revision BIGINT NOT NULL, 
	CONSTRAINT pk_run_feed PRIMARY KEY (id)
);
INSERT INTO "run_feed" VALUES(1,1798898493888983,4);
CREATE TABLE run_questions (
	run_id TEXT NOT NULL, 
	id TEXT NOT NULL, 
	project_id TEXT NOT NULL, 
	state TEXT NOT NULL, 
	question JSON NOT NULL, 
	asked DOUBLE NOT NULL, 
	answer JSON, 
	decision TEXT, 
	answered_by TEXT, 
	answered DOUBLE, 
	CONSTRAINT pk_run_questions PRIMARY KEY (run_id, id), 
	CONSTRAINT fk_run_questions_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "run_questions" VALUES('run_1dd11552928f13de','q5b58c51b4fb8','prj_c71a5feabdaa279a','open','{"id": "q5b58c51b4fb8", "kind": "approval", "prompt": "Approve refund({\"order\":\"A1\"})?", "data": null, "tool": "refund", "arguments": {"order": "A1"}, "path": "pay/refund", "address": "r/c2ed367fa4f79859/447bb041cbbcc9f8/11ebb9f69b6aac30/f605f04bcd52ecb9"}',1.79889849388843631747e+09,NULL,NULL,NULL,NULL);
CREATE TABLE run_requests (
	run_id TEXT NOT NULL, 
	data JSON NOT NULL, 
	CONSTRAINT pk_run_requests PRIMARY KEY (run_id), 
	CONSTRAINT fk_run_requests_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "run_requests" VALUES('run_8fbb0d915050ca8e','{"format": 1, "input": "A1", "thread": null, "user": null, "shown_user": null, "edit": null, "launch": null, "limits": {"budget": null, "max_seconds": 21600.0, "max_steps": 100000, "max_model_calls": 20000, "max_tool_calls": 20000}, "hash": "8b090a90496bc585db8264188383363d", "models": {"clerk": "mock:echo"}, "engine": "stretto-patterns 0.1.0", "sent": null}');
INSERT INTO "run_requests" VALUES('run_1dd11552928f13de','{"format": 1, "input": "A1", "thread": null, "user": null, "shown_user": null, "edit": null, "launch": null, "limits": {"budget": null, "max_seconds": 21600.0, "max_steps": 100000, "max_model_calls": 20000, "max_tool_calls": 20000}, "hash": "bac6aa11c9dea6869ce08dbf0bde5764", "models": {}, "engine": "stretto-patterns 0.1.0", "sent": null}');
CREATE TABLE run_signals (
	run_id TEXT NOT NULL, 
	watched DOUBLE NOT NULL, 
	progress JSON, 
	CONSTRAINT pk_run_signals PRIMARY KEY (run_id), 
	CONSTRAINT fk_run_signals_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
CREATE TABLE runs (
	id TEXT NOT NULL, 
	project_id TEXT NOT NULL, 
	shelf TEXT NOT NULL, 
	evaluation_id TEXT, 
	workflow TEXT NOT NULL, 
	workflow_id TEXT, 
	version_id TEXT, 
	version INTEGER, 
	source TEXT NOT NULL, 
	simulated BOOLEAN NOT NULL, 
	title TEXT NOT NULL, 
	search BLOB NOT NULL, 
	thread TEXT, 
	line TEXT, 
	turn BIGINT, 
	fork_of TEXT, 
	retry_of TEXT, 
	origin TEXT, 
	created_by TEXT, 
	key_id TEXT, 
	idempotency_key TEXT, 
	status TEXT NOT NULL, 
	managed BOOLEAN NOT NULL, 
	cancelling BOOLEAN NOT NULL, 
	mirrored DOUBLE, 
	resumes DOUBLE, 
	error TEXT, 
	counted BIGINT NOT NULL, 
	step_count BIGINT NOT NULL, 
	calls BIGINT NOT NULL, 
	input_tokens BIGINT NOT NULL, 
	output_tokens BIGINT NOT NULL, 
	unpriced_calls BIGINT NOT NULL, 
	cost DOUBLE NOT NULL, 
	revision BIGINT NOT NULL, 
	created DOUBLE NOT NULL, 
	started DOUBLE, 
	ended DOUBLE, 
	CONSTRAINT pk_runs PRIMARY KEY (id), 
	CONSTRAINT fk_runs_project_id FOREIGN KEY(project_id) REFERENCES projects (id) ON DELETE CASCADE, 
	CONSTRAINT fk_runs_version_id FOREIGN KEY(version_id) REFERENCES workflow_versions (id)
);
INSERT INTO "runs" VALUES('run_8fbb0d915050ca8e','prj_c71a5feabdaa279a','prj_c71a5feabdaa279a',NULL,'reply','wf_db3680093e949cd6','ver_32cc6bb55a028e16',2,'api',0,'A1',CAST('a1' AS BLOB),NULL,NULL,1,NULL,NULL,NULL,'owner','owner',NULL,'completed',0,0,1.79889849378663229948e+09,NULL,NULL,1,1,1,4,3,0,0.0,2,1.79889849370726680752e+09,1.79889849376699090003e+09,1.79889849378663229948e+09);
INSERT INTO "runs" VALUES('run_1dd11552928f13de','prj_c71a5feabdaa279a','prj_c71a5feabdaa279a',NULL,'pay','wf_a222094153212b7c','ver_b6f6a1f1f239807d',1,'api',0,'A1',CAST('a1' AS BLOB),NULL,NULL,3,NULL,NULL,NULL,'owner','owner',NULL,'waiting',0,0,1.79889849388843631747e+09,NULL,NULL,0,0,0,0,0,0,0.0,4,1.79889849385619616508e+09,1.79889849387822890278e+09,NULL);
CREATE TABLE sessions (
	token_hash TEXT NOT NULL, 
	user_id TEXT, 
	key_id TEXT, 
	ticket BOOLEAN NOT NULL, 
	expires DOUBLE NOT NULL, 
	CONSTRAINT pk_sessions PRIMARY KEY (token_hash), 
	CONSTRAINT fk_sessions_user_id FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE
);
CREATE TABLE sign_in_attempts (
	subject TEXT NOT NULL, 
	attempts INTEGER NOT NULL, 
	expires DOUBLE NOT NULL, 
	CONSTRAINT pk_sign_in_attempts PRIMARY KEY (subject)
);
CREATE TABLE spend (
	project_id TEXT NOT NULL, 
	seconds INTEGER NOT NULL, 
	start BIGINT NOT NULL, 
	workflow TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	model TEXT NOT NULL, 
	calls BIGINT NOT NULL, 
	input_tokens BIGINT NOT NULL, 
	output_tokens BIGINT NOT NULL, 
	unpriced_calls BIGINT NOT NULL, 
	cost DOUBLE NOT NULL, 
	CONSTRAINT pk_spend PRIMARY KEY (project_id, seconds, start, workflow, agent, model), 
	CONSTRAINT fk_spend_project_id FOREIGN KEY(project_id) REFERENCES projects (id) ON DELETE CASCADE
);
INSERT INTO "spend" VALUES('prj_c71a5feabdaa279a',3600,1798898400,'reply','clerk','mock:echo',1,4,3,0,0.0);
INSERT INTO "spend" VALUES('prj_c71a5feabdaa279a',86400,1798848000,'reply','clerk','mock:echo',1,4,3,0,0.0);
CREATE TABLE threads (
	project_id TEXT NOT NULL, 
	simulated BOOLEAN NOT NULL, 
	name TEXT NOT NULL, 
	title TEXT, 
	run_id TEXT NOT NULL, 
	workflow TEXT NOT NULL, 
	workflow_id TEXT, 
	updated DOUBLE NOT NULL, 
	CONSTRAINT pk_threads PRIMARY KEY (project_id, simulated, name), 
	CONSTRAINT fk_threads_project_id FOREIGN KEY(project_id) REFERENCES projects (id) ON DELETE CASCADE
);
CREATE TABLE users (
	id TEXT NOT NULL, 
	email TEXT NOT NULL, 
	name TEXT NOT NULL, 
	admin BOOLEAN NOT NULL, 
	password_hash TEXT, 
	identity TEXT, 
	created DOUBLE NOT NULL, 
	CONSTRAINT pk_users PRIMARY KEY (id), 
	CONSTRAINT uq_users_email UNIQUE (email), 
	CONSTRAINT uq_users_identity UNIQUE (identity)
);
INSERT INTO "users" VALUES('usr_ff6abfb29622c29e','editor@example.com','editor',0,'$argon2id$v=19$m=65536,t=3,p=4$aPsMHB085Uo1w9SFMruGpg$tdMKvptN6j32Hg9PxkfnDAKWoOXpx1VcJXdg/xkqG28',NULL,1.79889849350667810441e+09);
CREATE TABLE workflow_versions (
	id TEXT NOT NULL, 
	project_id TEXT NOT NULL, 
	workflow_id TEXT NOT NULL, 
	number INTEGER, 
	hash TEXT NOT NULL, 
	name TEXT NOT NULL, 
	blueprint JSON NOT NULL, 
	text JSON NOT NULL, 
	layout JSON NOT NULL, 
	agent_versions JSON NOT NULL, 
	created_by TEXT NOT NULL, 
	note TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	CONSTRAINT pk_workflow_versions PRIMARY KEY (id), 
	CONSTRAINT fk_workflow_versions_project_id FOREIGN KEY(project_id) REFERENCES projects (id) ON DELETE CASCADE, 
	CONSTRAINT fk_workflow_versions_workflow_id FOREIGN KEY(workflow_id) REFERENCES workflows (id) ON DELETE CASCADE, 
	CONSTRAINT uq_workflow_versions_workflow_id_hash UNIQUE (workflow_id, hash), 
	CONSTRAINT uq_workflow_versions_workflow_id_number UNIQUE (workflow_id, number)
);
INSERT INTO "workflow_versions" VALUES('ver_2fc5cb6f91c0e88c','prj_c71a5feabdaa279a','wf_db3680093e949cd6',1,'7f69352083b279634a1a32640c249b0e','reply','{"api_version": "stretto/v1", "metadata": {"name": "desk"}, "agents": {"clerk": {"prompt": "Reply."}}, "workflows": {"reply": {"pattern": "single", "agents": {"agent": "clerk"}}}}','"api_version: stretto/v1\nmetadata: {name: desk}\nagents:\n  clerk: {prompt: Reply.} # a comment that drafts keep\nworkflows:\n  reply: {pattern: single, agents: {agent: clerk}}\n"','{}','{"clerk": 1}','owner','Imported.',1.79889849255570054061e+09);
INSERT INTO "workflow_versions" VALUES('ver_b6f6a1f1f239807d','prj_c71a5feabdaa279a','wf_a222094153212b7c',1,'bac6aa11c9dea6869ce08dbf0bde5764','pay','{"api_version": "stretto/v1", "metadata": {"name": "desk"}, "agents": {}, "workflows": {"pay": {"pattern": "graph", "graph": {"nodes": {"paid": {"tool": "refund", "arguments": {"order": "{{ input }}"}}}}}}}','"api_version: stretto/v1\nmetadata: {name: desk}\nagents: {}\nworkflows:\n  pay:\n    pattern: graph\n    graph:\n      nodes:\n        paid: {tool: refund, arguments: {order: \"{{ input }}\"}}\n"','{}','{}','owner','Imported.',1.79889849258103299133e+09);
INSERT INTO "workflow_versions" VALUES('ver_32cc6bb55a028e16','prj_c71a5feabdaa279a','wf_db3680093e949cd6',2,'8b090a90496bc585db8264188383363d','reply','{"api_version": "stretto/v1", "metadata": {"name": "desk"}, "agents": {"clerk": {"prompt": "Reply briefly."}}, "workflows": {"reply": {"pattern": "single", "agents": {"agent": "clerk"}}}}','"api_version: stretto/v1\nmetadata: {name: desk}\nagents:\n  clerk: {prompt: Reply briefly.} # a comment that drafts keep\nworkflows:\n  reply: {pattern: single, agents: {agent: clerk}}\n"','{}','{"clerk": 2}','owner','Shorter',1.79889849366133332255e+09);
CREATE TABLE workflows (
	id TEXT NOT NULL, 
	project_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	version INTEGER, 
	published TEXT, 
	removed BOOLEAN NOT NULL, 
	text JSON NOT NULL, 
	entries JSON NOT NULL, 
	layout JSON NOT NULL, 
	created DOUBLE NOT NULL, 
	updated DOUBLE NOT NULL, 
	CONSTRAINT pk_workflows PRIMARY KEY (id), 
	CONSTRAINT fk_workflows_project_id FOREIGN KEY(project_id) REFERENCES projects (id) ON DELETE CASCADE, 
	CONSTRAINT uq_workflows_project_id_name UNIQUE (project_id, name)
);
INSERT INTO "workflows" VALUES('wf_db3680093e949cd6','prj_c71a5feabdaa279a','reply',2,'8b090a90496bc585db8264188383363d',0,'"api_version: stretto/v1\nmetadata: {name: desk}\nagents:\n  clerk: {prompt: Reply briefly.} # a comment that drafts keep\nworkflows:\n  reply: {pattern: single, agents: {agent: clerk}}\n"','[["", "api_version"], ["", "metadata"], ["agents", "clerk"], ["workflows", "reply"]]','{}',1.7988984922433364391e+09,1.79889849366506528855e+09);
INSERT INTO "workflows" VALUES('wf_a222094153212b7c','prj_c71a5feabdaa279a','pay',1,'bac6aa11c9dea6869ce08dbf0bde5764',0,'""','[]','{}',1.79889849224589443207e+09,1.79889849258118128777e+09);
CREATE INDEX ix_jobs_taken_seq ON jobs (taken, seq);
CREATE INDEX ix_sign_in_attempts_expires ON sign_in_attempts (expires);
CREATE INDEX ix_datasets_project_id_created_id ON datasets (project_id, created, id);
CREATE INDEX ix_evaluators_project_id_created_id ON evaluators (project_id, created, id);
CREATE INDEX ix_measurements_project_id_kind_created_id ON measurements (project_id, kind, created, id);
CREATE INDEX ix_members_user_id ON members (user_id);
CREATE INDEX ix_sessions_expires ON sessions (expires);
CREATE INDEX ix_sessions_user_id ON sessions (user_id);
CREATE INDEX ix_spend_seconds_start ON spend (seconds, start);
CREATE INDEX ix_threads_project_id_updated_run_id ON threads (project_id, updated, run_id);
CREATE INDEX ix_agent_versions_project_id ON agent_versions (project_id);
CREATE INDEX ix_case_results_evaluation_key ON case_results (evaluation, "key");
CREATE INDEX ix_case_results_evaluation_status_position_repeat ON case_results (evaluation, status, position, repeat);
CREATE INDEX ix_case_results_measurement_id ON case_results (measurement_id);
CREATE INDEX ix_workflow_versions_project_id ON workflow_versions (project_id);
CREATE INDEX ix_agent_pins_agent_version_id ON agent_pins (agent_version_id);
CREATE INDEX ix_measurement_pins_dataset_version_id ON measurement_pins (dataset_version_id);
CREATE INDEX ix_measurement_pins_evaluator_revision_id ON measurement_pins (evaluator_revision_id);
CREATE INDEX ix_measurement_pins_workflow_version_id ON measurement_pins (workflow_version_id);
CREATE INDEX ix_runs_cancelling ON runs (id) WHERE cancelling;
CREATE INDEX ix_runs_fork_of ON runs (fork_of) WHERE fork_of IS NOT NULL;
CREATE INDEX ix_runs_line_ended_turn ON runs (line, ended, turn) WHERE line IS NOT NULL;
CREATE INDEX ix_runs_origin ON runs (origin) WHERE origin IS NOT NULL;
CREATE UNIQUE INDEX ix_runs_project_id_idempotency_key ON runs (project_id, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX ix_runs_project_id_revision ON runs (project_id, revision);
CREATE INDEX ix_runs_retry_of ON runs (retry_of) WHERE retry_of IS NOT NULL;
CREATE INDEX ix_runs_revision ON runs (revision);
CREATE INDEX ix_runs_shelf_created_id ON runs (shelf, created, id);
CREATE INDEX ix_runs_shelf_search ON runs (shelf, search);
CREATE INDEX ix_runs_shelf_simulated_created_id ON runs (shelf, simulated, created, id);
CREATE INDEX ix_runs_shelf_source_created_id ON runs (shelf, source, created, id);
CREATE INDEX ix_runs_shelf_status_created_id ON runs (shelf, status, created, id);
CREATE INDEX ix_runs_shelf_workflow_created_id ON runs (shelf, workflow, created, id);
CREATE INDEX ix_runs_status_id ON runs (status, id);
CREATE INDEX ix_runs_thread_shelf_created_id ON runs (thread, shelf, created, id) WHERE thread IS NOT NULL;
CREATE INDEX ix_runs_version_id_shelf_created_id ON runs (version_id, shelf, created, id) WHERE version_id IS NOT NULL;
CREATE INDEX ix_runs_workflow_id_shelf_created_id ON runs (workflow_id, shelf, created, id) WHERE workflow_id IS NOT NULL;
CREATE INDEX ix_run_agents_shelf_agent_created_run_id ON run_agents (shelf, agent, created, run_id);
CREATE INDEX ix_run_questions_project_id_state_asked_run_id_id ON run_questions (project_id, state, asked, run_id, id);
CREATE INDEX ix_run_questions_state_asked_run_id_id ON run_questions (state, asked, run_id, id);
CREATE INDEX ix_run_signals_watched ON run_signals (watched);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('jobs',3);
COMMIT;
