BEGIN TRANSACTION;
CREATE TABLE artifacts (
    team TEXT NOT NULL,
    user TEXT NOT NULL,
    session TEXT NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    record TEXT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (team, user, session, name, version)
);
INSERT INTO "artifacts" VALUES('formats','local','0183e6dd478accfd9c3f754aab4e26ed','ticket.txt',0,'{"version":0,"form":"text","mime_type":"text/plain","size":13,"display_name":null,"metadata":{},"created_at":1798907801.689455}',X'5365617420646F6E6520E29C93');
CREATE TABLE events (
    session INTEGER NOT NULL REFERENCES sessions (number),
    position INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (session, position)
);
INSERT INTO "events" VALUES(1,0,'{"content":{"parts":[{"text":"Remember me."}],"role":"user"},"custom_metadata":{"teamport:task":"ae3b898727955350b9ce5dba3c648790"},"id":"58d9546c-15be-4138-ab1d-13a5b5aba3d6","invocation_id":"e-04907c42-a754-44b5-bf91-6113662edc81","author":"user","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":""},"timestamp":1798907801.4361222}');
INSERT INTO "events" VALUES(1,1,'{"content":{"parts":[{"text":"Remember me."}],"role":"model"},"finish_reason":"STOP","custom_metadata":{"teamport:task":"ae3b898727955350b9ce5dba3c648790"},"usage_metadata":{"prompt_token_count":0},"id":"3d63beca-d346-4cd8-998a-d322f115ad88","invocation_id":"e-04907c42-a754-44b5-bf91-6113662edc81","author":"desk","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":"desk@1"},"timestamp":1798907801.5381}');
INSERT INTO "events" VALUES(2,0,'{"content":{"parts":[{"text":"{\"goal\":\"seat=open;\"}"}],"role":"user"},"id":"e58581a2-a867-48b7-add2-9d5a70c744f1","invocation_id":"e-a7552aab-59f4-4563-a3fe-9698d75f78ce","author":"user","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":""},"timestamp":1798907801.609986}');
INSERT INTO "events" VALUES(2,1,'{"content":{"parts":[{"text":"Which seat?"}],"role":"model"},"finish_reason":"STOP","usage_metadata":{"prompt_token_count":0},"id":"1f1d7a50-ab4c-4132-a842-f687e09d529f","invocation_id":"e-a7552aab-59f4-4563-a3fe-9698d75f78ce","author":"worker","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":"teamport@1/worker@task"},"isolation_scope":"teamport@1/worker@task","timestamp":1798907801.6191776}');
INSERT INTO "events" VALUES(3,0,'{"content":{"parts":[{"text":"{\"goal\":\"seat=done;\"}"}],"role":"user"},"id":"430d5c4d-4ac5-4ee4-ba2f-2da56f78d10a","invocation_id":"e-0ad54f9d-3796-43b5-a068-af6800420153","author":"user","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":""},"timestamp":1798907801.6598368}');
INSERT INTO "events" VALUES(3,1,'{"content":{"parts":[{"function_call":{"id":"adk-a9ab21b7-1a0e-4b6c-91c0-9607594144f1","args":{"seat":"done"},"name":"book"}}],"role":"model"},"finish_reason":"STOP","usage_metadata":{"prompt_token_count":0},"id":"28f1e6c8-0db5-484b-a349-0ca78f633202","invocation_id":"e-0ad54f9d-3796-43b5-a068-af6800420153","author":"worker","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":"teamport@1/worker@task"},"long_running_tool_ids":[],"isolation_scope":"teamport@1/worker@task","timestamp":1798907801.6705523}');
INSERT INTO "events" VALUES(3,2,'{"content":{"parts":[{"function_response":{"id":"adk-a9ab21b7-1a0e-4b6c-91c0-9607594144f1","name":"book","response":{"result":["done"]}}}],"role":"user"},"id":"291fc542-5d19-4564-b80e-184608deb487","invocation_id":"e-0ad54f9d-3796-43b5-a068-af6800420153","author":"worker","actions":{"state_delta":{"user:seats":["done"]},"artifact_delta":{"ticket.txt":0},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":"teamport@1/worker@task"},"isolation_scope":"teamport@1/worker@task","timestamp":1798907801.6997378}');
INSERT INTO "events" VALUES(3,3,'{"content":{"parts":[{"function_call":{"id":"adk-dc270b51-1594-4465-b97f-447d69d6e217","args":{"result":"done"},"name":"finish_task"}}],"role":"model"},"finish_reason":"STOP","usage_metadata":{"prompt_token_count":0},"id":"eb3b57b5-9ac1-4a32-b33f-62661bb8eb9d","invocation_id":"e-0ad54f9d-3796-43b5-a068-af6800420153","author":"worker","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":"teamport@1/worker@task"},"long_running_tool_ids":[],"isolation_scope":"teamport@1/worker@task","timestamp":1798907801.7147846}');
INSERT INTO "events" VALUES(3,4,'{"content":{"parts":[{"function_response":{"id":"adk-dc270b51-1594-4465-b97f-447d69d6e217","name":"finish_task","response":{"result":"Task completed."}}}],"role":"user"},"id":"4433891d-8004-4a93-a38a-e306d8e820a5","invocation_id":"e-0ad54f9d-3796-43b5-a068-af6800420153","author":"worker","actions":{"skip_summarization":true,"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"output":{"result":"done"},"node_info":{"path":"teamport@1/worker@task","output_for":["teamport@1/worker@task"]},"isolation_scope":"teamport@1/worker@task","timestamp":1798907801.7207315}');
INSERT INTO "events" VALUES(4,0,'{"content":{"parts":[{"text":"{\"goal\":\"seat=open;\"}"}],"role":"user"},"id":"f1497674-1fd6-43ce-aded-30fce40c67ff","invocation_id":"e-778dedf4-bf4c-4994-bc1c-e2e5f3a76371","author":"user","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":""},"timestamp":1798907801.7541327}');
INSERT INTO "events" VALUES(4,1,'{"content":{"parts":[{"text":"Which seat?"}],"role":"model"},"finish_reason":"STOP","usage_metadata":{"prompt_token_count":0},"id":"225a546b-f598-479c-9904-f53671f878b2","invocation_id":"e-778dedf4-bf4c-4994-bc1c-e2e5f3a76371","author":"worker","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":"teamport@1/worker@task"},"isolation_scope":"teamport@1/worker@task","timestamp":1798907801.7813895}');
INSERT INTO "events" VALUES(5,0,'{"content":{"parts":[{"text":"{\"goal\":\"seat=guarded;\"}"}],"role":"user"},"id":"98f1e70d-6d4f-4806-9c4e-b3b00fde084d","invocation_id":"e-5fc3031b-b9cc-4ed0-b4ca-a92190c63de7","author":"user","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":""},"timestamp":1798907801.813833}');
INSERT INTO "events" VALUES(5,1,'{"content":{"parts":[{"function_call":{"id":"adk-29149424-530d-4756-8879-71eec3c71eed","args":{"seat":"guarded"},"name":"book"}}],"role":"model"},"finish_reason":"STOP","usage_metadata":{"prompt_token_count":0},"id":"e36ad0c7-3c7a-406c-b40b-1fea5e111576","invocation_id":"e-5fc3031b-b9cc-4ed0-b4ca-a92190c63de7","author":"worker","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":"teamport@1/worker@task"},"long_running_tool_ids":[],"isolation_scope":"teamport@1/worker@task","timestamp":1798907801.8265982}');
INSERT INTO "events" VALUES(5,2,'{"content":{"parts":[{"function_call":{"id":"adk-3b202543-d184-4dc1-a35f-de3f374c1eb2","args":{"originalFunctionCall":{"id":"adk-29149424-530d-4756-8879-71eec3c71eed","args":{"seat":"guarded"},"name":"book"},"toolConfirmation":{"hint":"Please approve or reject the tool call book() by responding with a FunctionResponse with an expected ToolConfirmation payload.","confirmed":false}},"name":"adk_request_confirmation"}}],"role":"model"},"custom_metadata":{"teamport:arguments":{"adk-29149424-530d-4756-8879-71eec3c71eed":{"seat":"guarded"}}},"id":"ec78bc8d-30aa-4d3b-8a1b-27663f0c3f9a","invocation_id":"e-5fc3031b-b9cc-4ed0-b4ca-a92190c63de7","author":"worker","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":"teamport@1/worker@task"},"long_running_tool_ids":["adk-3b202543-d184-4dc1-a35f-de3f374c1eb2"],"isolation_scope":"teamport@1/worker@task","timestamp":1798907801.8449066}');
INSERT INTO "events" VALUES(5,3,'{"content":{"parts":[{"function_response":{"id":"adk-29149424-530d-4756-8879-71eec3c71eed","name":"book","response":{"error":"This tool call requires confirmation, please approve or reject."}}}],"role":"user"},"id":"9a802fad-1232-4a8c-a0d1-9cb43bbcdc74","invocation_id":"e-5fc3031b-b9cc-4ed0-b4ca-a92190c63de7","author":"worker","actions":{"skip_summarization":true,"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{"adk-29149424-530d-4756-8879-71eec3c71eed":{"hint":"Please approve or reject the tool call book() by responding with a FunctionResponse with an expected ToolConfirmation payload.","confirmed":false}}},"node_info":{"path":"teamport@1/worker@task"},"isolation_scope":"teamport@1/worker@task","timestamp":1798907801.840251}');
INSERT INTO "events" VALUES(6,0,'{"content":{"parts":[{"text":"{\"goal\":\"seat=interrupted;\"}"}],"role":"user"},"id":"23ce6f73-1b75-459a-8095-a931bb770927","invocation_id":"e-851311c5-43a3-44d6-908a-17b26b0dd32b","author":"user","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":""},"timestamp":1798907801.8648407}');
INSERT INTO "events" VALUES(6,1,'{"content":{"parts":[{"function_call":{"id":"adk-ba7e961d-7cad-4d26-b638-d4b96209373b","args":{"seat":"interrupted"},"name":"book"}}],"role":"model"},"finish_reason":"STOP","usage_metadata":{"prompt_token_count":0},"id":"e9491d1e-4ec4-4231-b51a-f3939c4b651e","invocation_id":"e-851311c5-43a3-44d6-908a-17b26b0dd32b","author":"worker","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":"teamport@1/worker@task"},"long_running_tool_ids":[],"isolation_scope":"teamport@1/worker@task","timestamp":1798907801.8827345}');
CREATE TABLE expired (
    id TEXT PRIMARY KEY,
    caller TEXT NOT NULL
) WITHOUT ROWID;
CREATE TABLE ledger (
    number INTEGER PRIMARY KEY,
    task TEXT NOT NULL,
    key TEXT NOT NULL,
    record TEXT NOT NULL,
    UNIQUE (task, key)
);
INSERT INTO "ledger" VALUES(1,'0183e6dd478accfd9c3f754aab4e26ed','28f1e6c8-0db5-484b-a349-0ca78f633202/adk-a9ab21b7-1a0e-4b6c-91c0-9607594144f1','{"key":"28f1e6c8-0db5-484b-a349-0ca78f633202/adk-a9ab21b7-1a0e-4b6c-91c0-9607594144f1","tool":"book","action":"book({\"seat\":\"done\"})","attempt":1,"is_finished":true,"result":["done"],"state_delta":{"user:seats":["done"]},"artifact_delta":{"ticket.txt":0},"ends_turn":null,"escalates":null,"transfers_to":null}');
INSERT INTO "ledger" VALUES(2,'eefee8189b6273cebfcffa775ad8aaa1','e9491d1e-4ec4-4231-b51a-f3939c4b651e/adk-ba7e961d-7cad-4d26-b638-d4b96209373b','{"key":"e9491d1e-4ec4-4231-b51a-f3939c4b651e/adk-ba7e961d-7cad-4d26-b638-d4b96209373b","tool":"book","action":"book({\"seat\":\"interrupted\"})","attempt":1,"is_finished":false,"result":null,"state_delta":{},"artifact_delta":{},"ends_turn":null,"escalates":null,"transfers_to":null}');
CREATE TABLE payloads (
    task INTEGER NOT NULL REFERENCES tasks (number),
    name TEXT NOT NULL CHECK (name IN ('arguments', 'output')),
    value BLOB NOT NULL,
    PRIMARY KEY (task, name)
);
INSERT INTO "payloads" VALUES(1,'arguments',X'7B226D657373616765223A2252656D656D626572206D652E227D');
INSERT INTO "payloads" VALUES(1,'output',X'7B227265706C79223A2252656D656D626572206D652E222C226167656E74223A226465736B222C22636F6E766572736174696F6E5F6964223A223861356562386564323837356432313634356433386431653439643739396138222C2268616E646F666673223A5B5D7D');
INSERT INTO "payloads" VALUES(2,'arguments',X'7B22676F616C223A22736561743D6F70656E3B227D');
INSERT INTO "payloads" VALUES(3,'arguments',X'7B22676F616C223A22736561743D646F6E653B227D');
INSERT INTO "payloads" VALUES(3,'output',X'7B22726573756C74223A22646F6E65227D');
INSERT INTO "payloads" VALUES(4,'arguments',X'7B22676F616C223A22736561743D6F70656E3B227D');
INSERT INTO "payloads" VALUES(5,'arguments',X'7B22676F616C223A22736561743D677561726465643B227D');
INSERT INTO "payloads" VALUES(6,'arguments',X'7B22676F616C223A22736561743D696E7465727275707465643B227D');
CREATE TABLE secrets (
    name TEXT PRIMARY KEY,
    value BLOB NOT NULL
);
INSERT INTO "secrets" VALUES('request_state',X'B32BC24795F61B1D07CBA16FD4602B039360E46E219728D59E50997A08EDA617');
CREATE TABLE sessions (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    team TEXT NOT NULL,
    user TEXT NOT NULL,
    id TEXT NOT NULL,
    created_at REAL NOT NULL,
    UNIQUE (team, user, id)
);
INSERT INTO "sessions" VALUES(1,'formats','local','8a5eb8ed2875d21645d38d1e49d799a8',1.79890780142856812479e+09);
INSERT INTO "sessions" VALUES(2,'formats','local','82c69bb2c7e21efe839fa20687445cee',1.79890780160851049425e+09);
INSERT INTO "sessions" VALUES(3,'formats','local','0183e6dd478accfd9c3f754aab4e26ed',1.79890780165836596492e+09);
INSERT INTO "sessions" VALUES(4,'formats','local','acc55d9bdd448dbcb87b66d6fe17adfa',1.79890780173848629001e+09);
INSERT INTO "sessions" VALUES(5,'formats','local','909fc2b4702478e11a2c2d48d7caedec',1.79890780180820703502e+09);
INSERT INTO "sessions" VALUES(6,'formats','local','eefee8189b6273cebfcffa775ad8aaa1',1.79890780185958743097e+09);
CREATE TABLE state (
    team TEXT NOT NULL,
    user TEXT NOT NULL,
    session TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (team, user, session, key)
);
INSERT INTO "state" VALUES('formats','local','','user:seats','["done"]');
CREATE TABLE tasks (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    team TEXT NOT NULL,
    caller TEXT NOT NULL,
    conversation TEXT,
    status TEXT NOT NULL,
    call_key TEXT,
    idempotency_key TEXT,
    has_artifacts INTEGER NOT NULL,
    updated_at REAL NOT NULL,
    expires_at REAL NOT NULL,
    record TEXT NOT NULL
);
INSERT INTO "tasks" VALUES(1,'ae3b898727955350b9ce5dba3c648790','formats','local','8a5eb8ed2875d21645d38d1e49d799a8','completed',NULL,NULL,0,1.798907801540738821e+09,3.33349078015407371527e+10,'{"id":"ae3b898727955350b9ce5dba3c648790","team":"formats","caller":"local","tool":"chat_desk","agent":"desk","kind":"chat","contract":"1c17680e9d356794","conversation":"8a5eb8ed2875d21645d38d1e49d799a8","keep_seconds":31536000000.0,"created_at":1798907801.417777,"updated_at":1798907801.5407388,"status":"completed","question":null,"answers":[],"error":null,"artifacts":[],"usage":{"model_calls":1,"invalid_finishes":0,"running_seconds":0.10688069300158531},"worker":null,"crashes":0,"idempotency_key":null,"call_key":null,"attendant":null,"dropped":false}');
INSERT INTO "tasks" VALUES(2,'82c69bb2c7e21efe839fa20687445cee','formats','local',NULL,'cancelled',NULL,NULL,0,1.79890780163877058023e+09,3.33349078016387710579e+10,'{"id":"82c69bb2c7e21efe839fa20687445cee","team":"formats","caller":"local","tool":"request_task_worker","agent":"worker","kind":"task","contract":"7a8cfda77524d59e","conversation":null,"keep_seconds":31536000000.0,"created_at":1798907801.6048243,"updated_at":1798907801.6387706,"status":"cancelled","question":null,"answers":[],"error":null,"artifacts":[],"usage":{"model_calls":1,"invalid_finishes":0,"running_seconds":0.013133447000654996},"worker":null,"crashes":0,"idempotency_key":null,"call_key":null,"attendant":null,"dropped":false}');
INSERT INTO "tasks" VALUES(3,'0183e6dd478accfd9c3f754aab4e26ed','formats','local',NULL,'completed',NULL,NULL,1,1.79890780172560358048e+09,3.33349078017256050116e+10,'{"id":"0183e6dd478accfd9c3f754aab4e26ed","team":"formats","caller":"local","tool":"request_task_worker","agent":"worker","kind":"task","contract":"7a8cfda77524d59e","conversation":null,"keep_seconds":31536000000.0,"created_at":1798907801.6575544,"updated_at":1798907801.7256036,"status":"completed","question":null,"answers":[],"error":null,"artifacts":[{"name":"ticket.txt","version":0,"mime_type":"text/plain","size":13}],"usage":{"model_calls":2,"invalid_finishes":0,"running_seconds":0.06505936199937423},"worker":null,"crashes":0,"idempotency_key":null,"call_key":null,"attendant":null,"dropped":false}');
INSERT INTO "tasks" VALUES(4,'acc55d9bdd448dbcb87b66d6fe17adfa','formats','local',NULL,'input_required',NULL,NULL,0,1.79890780178396821019e+09,3.33349078017839698783e+10,'{"id":"acc55d9bdd448dbcb87b66d6fe17adfa","team":"formats","caller":"local","tool":"request_task_worker","agent":"worker","kind":"task","contract":"7a8cfda77524d59e","conversation":null,"keep_seconds":31536000000.0,"created_at":1798907801.7373762,"updated_at":1798907801.7839682,"status":"input_required","question":{"id":"q24c2f83910","kind":"text","message":"Which seat?","answer_schema":{"type":"string"},"action":null},"answers":[],"error":null,"artifacts":[],"usage":{"model_calls":1,"invalid_finishes":0,"running_seconds":0.03031985600136977},"worker":null,"crashes":0,"idempotency_key":null,"call_key":null,"attendant":null,"dropped":false}');
INSERT INTO "tasks" VALUES(5,'909fc2b4702478e11a2c2d48d7caedec','formats','local',NULL,'input_required',NULL,NULL,0,1.79890780185199046135e+09,3.33349078018519897454e+10,'{"id":"909fc2b4702478e11a2c2d48d7caedec","team":"formats","caller":"local","tool":"request_task_worker","agent":"worker","kind":"task","contract":"7a8cfda77524d59e","conversation":null,"keep_seconds":31536000000.0,"created_at":1798907801.8073363,"updated_at":1798907801.8519905,"status":"input_required","question":{"id":"q3630a96cf4","kind":"approval","message":"Approve this call to book?","answer_schema":{"type":"boolean"},"action":"book({\"seat\":\"guarded\"})"},"answers":[],"error":null,"artifacts":[],"usage":{"model_calls":1,"invalid_finishes":0,"running_seconds":0.042709958001069026},"worker":null,"crashes":0,"idempotency_key":null,"call_key":null,"attendant":null,"dropped":false}');
INSERT INTO "tasks" VALUES(6,'eefee8189b6273cebfcffa775ad8aaa1','formats','local',NULL,'working',NULL,NULL,0,1.79890780457145214085e+09,3.33349078045714530935e+10,'{"id":"eefee8189b6273cebfcffa775ad8aaa1","team":"formats","caller":"local","tool":"request_task_worker","agent":"worker","kind":"task","contract":"7a8cfda77524d59e","conversation":null,"keep_seconds":31536000000.0,"created_at":1798907801.8588421,"updated_at":1798907804.5714521,"status":"working","question":null,"answers":[],"error":null,"artifacts":[],"usage":{"model_calls":1,"invalid_finishes":0,"running_seconds":2.7113257960008923},"worker":null,"crashes":0,"idempotency_key":null,"call_key":null,"attendant":null,"dropped":false}');
CREATE INDEX tasks_by_caller ON tasks (caller);
CREATE INDEX tasks_by_status ON tasks (caller, status) WHERE status != 'completed';
CREATE INDEX tasks_with_artifacts ON tasks (caller) WHERE has_artifacts = 1;
CREATE INDEX tasks_by_expiry ON tasks (expires_at);
CREATE INDEX tasks_by_call ON tasks (call_key) WHERE call_key IS NOT NULL;
CREATE INDEX tasks_by_conversation ON tasks (conversation) WHERE conversation IS NOT NULL;
CREATE UNIQUE INDEX tasks_by_idempotency_key ON tasks (idempotency_key)
    WHERE idempotency_key IS NOT NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('sessions',6);
COMMIT;
PRAGMA user_version = 1;
