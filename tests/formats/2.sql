BEGIN TRANSACTION;
CREATE TABLE artifacts (
    team TEXT NOT NULL,
    "user" TEXT NOT NULL,
    session TEXT NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    record TEXT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (team, "user", session, name, version)
);
INSERT INTO "artifacts" VALUES('formats','local','a2015a5c8243fccdeafce96609c1831d','ticket.txt',0,'{"version":0,"form":"text","mime_type":"text/plain","size":13,"display_name":null,"metadata":{},"created_at":1799056526.4450786}',X'5365617420646F6E6520E29C93');
CREATE TABLE events (
    session BIGINT NOT NULL,
    position INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (session, position)
);
INSERT INTO "events" VALUES(1,0,'{"content":{"parts":[{"text":"Remember me."}],"role":"user"},"custom_metadata":{"teamport:task":"0e8eb17f30236ccd9abc75927039e9b1"},"id":"c5e772c8-639b-4880-88f5-cc25e27e869c","invocation_id":"e-58b145ae-2301-4763-a355-42a13f4c49b7","author":"user","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":""},"timestamp":1799056526.2017212}');
INSERT INTO "events" VALUES(1,1,'{"content":{"parts":[{"text":"Remember me."}],"role":"model"},"finish_reason":"STOP","custom_metadata":{"teamport:task":"0e8eb17f30236ccd9abc75927039e9b1"},"usage_metadata":{"prompt_token_count":0},"id":"efc3b788-ed31-4ecf-9a7b-044f868b3a50","invocation_id":"e-58b145ae-2301-4763-a355-42a13f4c49b7","author":"desk","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":"desk@1"},"timestamp":1799056526.2978086}');
INSERT INTO "events" VALUES(2,0,'{"content":{"parts":[{"text":"{\"goal\":\"seat=open;\"}"}],"role":"user"},"id":"87facb61-1b28-43e2-9ce1-b76ec5a2506c","invocation_id":"e-b788fc9d-f6ab-4e1e-a804-a7b59dd272dd","author":"user","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":""},"timestamp":1799056526.3912287}');
INSERT INTO "events" VALUES(2,1,'{"content":{"parts":[{"text":"Which seat?"}],"role":"model"},"finish_reason":"STOP","usage_metadata":{"prompt_token_count":0},"id":"46726896-5834-4b65-a11b-b429c317dc2b","invocation_id":"e-b788fc9d-f6ab-4e1e-a804-a7b59dd272dd","author":"worker","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":"teamport@1/worker@task"},"isolation_scope":"teamport@1/worker@task","timestamp":1799056526.4054246}');
INSERT INTO "events" VALUES(3,0,'{"content":{"parts":[{"text":"{\"goal\":\"seat=done;\"}"}],"role":"user"},"id":"690093f5-1476-49a6-90d0-af69bafc7b82","invocation_id":"e-352c2458-fb4f-4f53-891f-8de572423de8","author":"user","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":""},"timestamp":1799056526.433215}');
INSERT INTO "events" VALUES(3,1,'{"content":{"parts":[{"function_call":{"id":"adk-9d995608-dfb3-41c4-bca4-b2085084828c","args":{"seat":"done"},"name":"book"}}],"role":"model"},"finish_reason":"STOP","usage_metadata":{"prompt_token_count":0},"id":"4189dbaf-0809-42db-9b3d-fe2a5ef375b4","invocation_id":"e-352c2458-fb4f-4f53-891f-8de572423de8","author":"worker","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":"teamport@1/worker@task"},"long_running_tool_ids":[],"isolation_scope":"teamport@1/worker@task","timestamp":1799056526.4400764}');
INSERT INTO "events" VALUES(3,2,'{"content":{"parts":[{"function_response":{"id":"adk-9d995608-dfb3-41c4-bca4-b2085084828c","name":"book","response":{"result":["done"]}}}],"role":"user"},"id":"9b68b4ba-09cd-4695-b202-c9449eea44e4","invocation_id":"e-352c2458-fb4f-4f53-891f-8de572423de8","author":"worker","actions":{"state_delta":{"user:seats":["done"]},"artifact_delta":{"ticket.txt":0},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":"teamport@1/worker@task"},"isolation_scope":"teamport@1/worker@task","timestamp":1799056526.4483054}');
INSERT INTO "events" VALUES(3,3,'{"content":{"parts":[{"function_call":{"id":"adk-fb9c0bfb-7eb4-4fd7-87bc-0d7a07f0aa00","args":{"result":"done"},"name":"finish_task"}}],"role":"model"},"finish_reason":"STOP","usage_metadata":{"prompt_token_count":0},"id":"d0648971-d222-4062-b42a-66da89f4c8be","invocation_id":"e-352c2458-fb4f-4f53-891f-8de572423de8","author":"worker","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":"teamport@1/worker@task"},"long_running_tool_ids":[],"isolation_scope":"teamport@1/worker@task","timestamp":1799056526.4521284}');
INSERT INTO "events" VALUES(3,4,'{"content":{"parts":[{"function_response":{"id":"adk-fb9c0bfb-7eb4-4fd7-87bc-0d7a07f0aa00","name":"finish_task","response":{"result":"Task completed."}}}],"role":"user"},"id":"c2f64633-9d83-411d-9bbe-7a12d96638d3","invocation_id":"e-352c2458-fb4f-4f53-891f-8de572423de8","author":"worker","actions":{"skip_summarization":true,"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"output":{"result":"done"},"node_info":{"path":"teamport@1/worker@task","output_for":["teamport@1/worker@task"]},"isolation_scope":"teamport@1/worker@task","timestamp":1799056526.4531484}');
INSERT INTO "events" VALUES(4,0,'{"content":{"parts":[{"text":"{\"goal\":\"seat=open;\"}"}],"role":"user"},"id":"dec5a055-ad1d-40ec-8760-d34b8f1572cd","invocation_id":"e-be71f697-045a-45e4-8702-f15c04f20fde","author":"user","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":""},"timestamp":1799056526.4594169}');
INSERT INTO "events" VALUES(4,1,'{"content":{"parts":[{"text":"Which seat?"}],"role":"model"},"finish_reason":"STOP","usage_metadata":{"prompt_token_count":0},"id":"41280b1f-c687-49bc-8dc6-25fc5eaaa566","invocation_id":"e-be71f697-045a-45e4-8702-f15c04f20fde","author":"worker","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":"teamport@1/worker@task"},"isolation_scope":"teamport@1/worker@task","timestamp":1799056526.4670613}');
INSERT INTO "events" VALUES(5,0,'{"content":{"parts":[{"text":"{\"goal\":\"seat=guarded;\"}"}],"role":"user"},"id":"f41a8e40-6c31-4e15-ac3a-8e6a2b6a9939","invocation_id":"e-c0f8c810-a508-48f7-b4fe-726b4a14714b","author":"user","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":""},"timestamp":1799056526.4736068}');
INSERT INTO "events" VALUES(5,1,'{"content":{"parts":[{"function_call":{"id":"adk-81dc1395-b3a7-4930-a198-e586ef4bbd3b","args":{"seat":"guarded"},"name":"book"}}],"role":"model"},"finish_reason":"STOP","usage_metadata":{"prompt_token_count":0},"id":"467b00ec-3c9b-4037-82cf-269fe4a345bf","invocation_id":"e-c0f8c810-a508-48f7-b4fe-726b4a14714b","author":"worker","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":"teamport@1/worker@task"},"long_running_tool_ids":[],"isolation_scope":"teamport@1/worker@task","timestamp":1799056526.4780462}');
INSERT INTO "events" VALUES(5,2,'{"content":{"parts":[{"function_call":{"id":"adk-17f3db32-fa58-4611-9319-e808705db5af","args":{"originalFunctionCall":{"id":"adk-81dc1395-b3a7-4930-a198-e586ef4bbd3b","args":{"seat":"guarded"},"name":"book"},"toolConfirmation":{"hint":"Please approve or reject the tool call book() by responding with a FunctionResponse with an expected ToolConfirmation payload.","confirmed":false}},"name":"adk_request_confirmation"}}],"role":"model"},"custom_metadata":{"teamport:arguments":{"adk-81dc1395-b3a7-4930-a198-e586ef4bbd3b":{"seat":"guarded"}}},"id":"c9509f34-4e1a-4e48-bad7-f9c312fcb758","invocation_id":"e-c0f8c810-a508-48f7-b4fe-726b4a14714b","author":"worker","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":"teamport@1/worker@task"},"long_running_tool_ids":["adk-17f3db32-fa58-4611-9319-e808705db5af"],"isolation_scope":"teamport@1/worker@task","timestamp":1799056526.481263}');
INSERT INTO "events" VALUES(5,3,'{"content":{"parts":[{"function_response":{"id":"adk-81dc1395-b3a7-4930-a198-e586ef4bbd3b","name":"book","response":{"error":"This tool call requires confirmation, please approve or reject."}}}],"role":"user"},"id":"0b8feeaf-efab-48e7-93d7-004924ab7c57","invocation_id":"e-c0f8c810-a508-48f7-b4fe-726b4a14714b","author":"worker","actions":{"skip_summarization":true,"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{"adk-81dc1395-b3a7-4930-a198-e586ef4bbd3b":{"hint":"Please approve or reject the tool call book() by responding with a FunctionResponse with an expected ToolConfirmation payload.","confirmed":false}}},"node_info":{"path":"teamport@1/worker@task"},"isolation_scope":"teamport@1/worker@task","timestamp":1799056526.481022}');
INSERT INTO "events" VALUES(6,0,'{"content":{"parts":[{"text":"{\"goal\":\"seat=interrupted;\"}"}],"role":"user"},"id":"3a5321f9-159b-4e59-8884-f708dbde2e0c","invocation_id":"e-48e850d1-cbfe-468d-95fc-f270b5a6f014","author":"user","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":""},"timestamp":1799056526.486424}');
INSERT INTO "events" VALUES(6,1,'{"content":{"parts":[{"function_call":{"id":"adk-9d058e91-3532-4ba4-a60d-5bf2af44b250","args":{"seat":"interrupted"},"name":"book"}}],"role":"model"},"finish_reason":"STOP","usage_metadata":{"prompt_token_count":0},"id":"e7bb8da0-907b-40e1-8f74-1505963bfdcb","invocation_id":"e-48e850d1-cbfe-468d-95fc-f270b5a6f014","author":"worker","actions":{"state_delta":{},"artifact_delta":{},"requested_auth_configs":{},"requested_tool_confirmations":{}},"node_info":{"path":"teamport@1/worker@task"},"long_running_tool_ids":[],"isolation_scope":"teamport@1/worker@task","timestamp":1799056526.4920678}');
CREATE TABLE expired (
    id TEXT PRIMARY KEY,
    caller TEXT NOT NULL
);
CREATE TABLE ledger (
    number INTEGER PRIMARY KEY,
    task TEXT NOT NULL,
    key TEXT NOT NULL,
    record TEXT NOT NULL,
    UNIQUE (task, key)
);
INSERT INTO "ledger" VALUES(1,'a2015a5c8243fccdeafce96609c1831d','4189dbaf-0809-42db-9b3d-fe2a5ef375b4/adk-9d995608-dfb3-41c4-bca4-b2085084828c','{"key":"4189dbaf-0809-42db-9b3d-fe2a5ef375b4/adk-9d995608-dfb3-41c4-bca4-b2085084828c","tool":"book","action":"book({\"seat\":\"done\"})","attempt":1,"is_finished":true,"result":["done"],"state_delta":{"user:seats":["done"]},"artifact_delta":{"ticket.txt":0},"ends_turn":null,"escalates":null,"transfers_to":null}');
INSERT INTO "ledger" VALUES(2,'d316f66296d074b3a0df7a8bfe46b728','e7bb8da0-907b-40e1-8f74-1505963bfdcb/adk-9d058e91-3532-4ba4-a60d-5bf2af44b250','{"key":"e7bb8da0-907b-40e1-8f74-1505963bfdcb/adk-9d058e91-3532-4ba4-a60d-5bf2af44b250","tool":"book","action":"book({\"seat\":\"interrupted\"})","attempt":1,"is_finished":false,"result":null,"state_delta":{},"artifact_delta":{},"ends_turn":null,"escalates":null,"transfers_to":null}');
CREATE TABLE payloads (
    task TEXT NOT NULL,
    name TEXT NOT NULL CHECK (name IN ('arguments', 'output')),
    value BLOB NOT NULL,
    PRIMARY KEY (task, name)
);
INSERT INTO "payloads" VALUES('0e8eb17f30236ccd9abc75927039e9b1','arguments',X'7B226D657373616765223A2252656D656D626572206D652E227D');
INSERT INTO "payloads" VALUES('0e8eb17f30236ccd9abc75927039e9b1','output',X'7B227265706C79223A2252656D656D626572206D652E222C226167656E74223A226465736B222C22636F6E766572736174696F6E5F6964223A223566346165313333373461623265323662366264613137346163333665656565222C2268616E646F666673223A5B5D7D');
INSERT INTO "payloads" VALUES('0b5ba084be98ff48d35094b70ae8eb65','arguments',X'7B22676F616C223A22736561743D6F70656E3B227D');
INSERT INTO "payloads" VALUES('a2015a5c8243fccdeafce96609c1831d','arguments',X'7B22676F616C223A22736561743D646F6E653B227D');
INSERT INTO "payloads" VALUES('a2015a5c8243fccdeafce96609c1831d','output',X'7B22726573756C74223A22646F6E65227D');
INSERT INTO "payloads" VALUES('9d716e3c823ae37c2d5bf6c91cb6d9d1','arguments',X'7B22676F616C223A22736561743D6F70656E3B227D');
INSERT INTO "payloads" VALUES('fae79e68dc91b4b89ce408715e3b11c4','arguments',X'7B22676F616C223A22736561743D677561726465643B227D');
INSERT INTO "payloads" VALUES('d316f66296d074b3a0df7a8bfe46b728','arguments',X'7B22676F616C223A22736561743D696E7465727275707465643B227D');
CREATE TABLE secrets (
    name TEXT PRIMARY KEY,
    value BLOB NOT NULL
);
INSERT INTO "secrets" VALUES('request_state',X'D605D770D3A8C42D57DE57E1807C0766C529A016CC55BFBB96AC002F794DC262');
CREATE TABLE sessions (
    number INTEGER PRIMARY KEY,
    team TEXT NOT NULL,
    "user" TEXT NOT NULL,
    id TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    UNIQUE (team, "user", id)
);
INSERT INTO "sessions" VALUES(1,'formats','local','5f4ae13374ab2e26b6bda174ac36eeee',1.79905652619642257693e+09);
INSERT INTO "sessions" VALUES(2,'formats','local','0b5ba084be98ff48d35094b70ae8eb65',1.79905652639008712765e+09);
INSERT INTO "sessions" VALUES(3,'formats','local','a2015a5c8243fccdeafce96609c1831d',1.79905652643225812906e+09);
INSERT INTO "sessions" VALUES(4,'formats','local','9d716e3c823ae37c2d5bf6c91cb6d9d1',1.79905652645854973793e+09);
INSERT INTO "sessions" VALUES(5,'formats','local','fae79e68dc91b4b89ce408715e3b11c4',1.79905652647255921358e+09);
INSERT INTO "sessions" VALUES(6,'formats','local','d316f66296d074b3a0df7a8bfe46b728',1.79905652648556280137e+09);
CREATE TABLE state (
    team TEXT NOT NULL,
    "user" TEXT NOT NULL,
    session TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (team, "user", session, key)
);
INSERT INTO "state" VALUES('formats','local','','user:seats','["done"]');
CREATE TABLE tasks (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    team TEXT NOT NULL,
    caller TEXT NOT NULL,
    account TEXT,
    conversation TEXT,
    turn INTEGER,
    status TEXT NOT NULL,
    worker TEXT,
    call_key TEXT,
    idempotency_key TEXT,
    has_artifacts INTEGER NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL,
    record TEXT NOT NULL
);
INSERT INTO "tasks" VALUES(1,'0e8eb17f30236ccd9abc75927039e9b1','formats','local',NULL,'5f4ae13374ab2e26b6bda174ac36eeee',1,'completed',NULL,NULL,NULL,0,1.79905652630015707015e+09,3.33350565263001556389e+10,'{"id":"0e8eb17f30236ccd9abc75927039e9b1","team":"formats","caller":"local","account":null,"tool":"chat_desk","agent":"desk","kind":"chat","contract":"1c17680e9d356794","conversation":"5f4ae13374ab2e26b6bda174ac36eeee","keep_seconds":31536000000.0,"created_at":1799056526.1828227,"updated_at":1799056526.300157,"status":"completed","question":null,"answers":[],"error":null,"artifacts":[],"usage":{"model_calls":1,"input_tokens":0,"output_tokens":0,"invalid_finishes":0,"running_seconds":0.10278856299999006},"steps":[],"trace":{},"worker":null,"crashes":0,"idempotency_key":null,"call_key":null,"attendant":null,"dropped":false}');
INSERT INTO "tasks" VALUES(2,'0b5ba084be98ff48d35094b70ae8eb65','formats','local',NULL,NULL,1,'cancelled',NULL,NULL,NULL,0,1.79905652642051911349e+09,3.33350565264205207826e+10,'{"id":"0b5ba084be98ff48d35094b70ae8eb65","team":"formats","caller":"local","account":null,"tool":"request_task_worker","agent":"worker","kind":"task","contract":"7a8cfda77524d59e","conversation":null,"keep_seconds":31536000000.0,"created_at":1799056526.3870213,"updated_at":1799056526.420519,"status":"cancelled","question":null,"answers":[],"error":null,"artifacts":[],"usage":{"model_calls":1,"input_tokens":0,"output_tokens":0,"invalid_finishes":0,"running_seconds":0.018165209000017057},"steps":[],"trace":{},"worker":null,"crashes":0,"idempotency_key":null,"call_key":null,"attendant":null,"dropped":false}');
INSERT INTO "tasks" VALUES(3,'a2015a5c8243fccdeafce96609c1831d','formats','local',NULL,NULL,1,'completed',NULL,NULL,NULL,1,1.79905652645554184915e+09,3.33350565264555435181e+10,'{"id":"a2015a5c8243fccdeafce96609c1831d","team":"formats","caller":"local","account":null,"tool":"request_task_worker","agent":"worker","kind":"task","contract":"7a8cfda77524d59e","conversation":null,"keep_seconds":31536000000.0,"created_at":1799056526.4314115,"updated_at":1799056526.4555418,"status":"completed","question":null,"answers":[],"error":null,"artifacts":[{"name":"ticket.txt","version":0,"mime_type":"text/plain","size":13}],"usage":{"model_calls":2,"input_tokens":0,"output_tokens":0,"invalid_finishes":0,"running_seconds":0.022265640999989955},"steps":[{"number":1,"at":1799056526.4434717,"kind":"tool","text":"worker calls book"}],"trace":{},"worker":null,"crashes":0,"idempotency_key":null,"call_key":null,"attendant":null,"dropped":false}');
INSERT INTO "tasks" VALUES(4,'9d716e3c823ae37c2d5bf6c91cb6d9d1','formats','local',NULL,NULL,1,'input_required',NULL,NULL,NULL,0,1.79905652646959733969e+09,3.33350565264695968621e+10,'{"id":"9d716e3c823ae37c2d5bf6c91cb6d9d1","team":"formats","caller":"local","account":null,"tool":"request_task_worker","agent":"worker","kind":"task","contract":"7a8cfda77524d59e","conversation":null,"keep_seconds":31536000000.0,"created_at":1799056526.4579425,"updated_at":1799056526.4695973,"status":"input_required","question":{"id":"q3609299bc5","kind":"text","message":"Which seat?","answer_schema":{"type":"string"},"action":null},"answers":[],"error":null,"artifacts":[],"usage":{"model_calls":1,"input_tokens":0,"output_tokens":0,"invalid_finishes":0,"running_seconds":0.010089300000004187},"steps":[],"trace":{},"worker":null,"crashes":0,"idempotency_key":null,"call_key":null,"attendant":null,"dropped":false}');
INSERT INTO "tasks" VALUES(5,'fae79e68dc91b4b89ce408715e3b11c4','formats','local',NULL,NULL,1,'input_required',NULL,NULL,NULL,0,1.79905652648335671428e+09,3.33350565264833564762e+10,'{"id":"fae79e68dc91b4b89ce408715e3b11c4","team":"formats","caller":"local","account":null,"tool":"request_task_worker","agent":"worker","kind":"task","contract":"7a8cfda77524d59e","conversation":null,"keep_seconds":31536000000.0,"created_at":1799056526.471938,"updated_at":1799056526.4833567,"status":"input_required","question":{"id":"qe624fe618f","kind":"approval","message":"Approve this call to book?","answer_schema":{"type":"boolean"},"action":"book({\"seat\":\"guarded\"})"},"answers":[],"error":null,"artifacts":[],"usage":{"model_calls":1,"input_tokens":0,"output_tokens":0,"invalid_finishes":0,"running_seconds":0.009900878999985707},"steps":[{"number":1,"at":1799056526.4801538,"kind":"tool","text":"worker calls book"}],"trace":{},"worker":null,"crashes":0,"idempotency_key":null,"call_key":null,"attendant":null,"dropped":false}');
INSERT INTO "tasks" VALUES(6,'d316f66296d074b3a0df7a8bfe46b728','formats','local',NULL,NULL,1,'working',NULL,NULL,NULL,0,1.79905652919287586209e+09,3.33350565291928749083e+10,'{"id":"d316f66296d074b3a0df7a8bfe46b728","team":"formats","caller":"local","account":null,"tool":"request_task_worker","agent":"worker","kind":"task","contract":"7a8cfda77524d59e","conversation":null,"keep_seconds":31536000000.0,"created_at":1799056526.4849758,"updated_at":1799056529.1928759,"status":"working","question":null,"answers":[],"error":null,"artifacts":[],"usage":{"model_calls":1,"input_tokens":0,"output_tokens":0,"invalid_finishes":0,"running_seconds":2.7067241170000216},"steps":[{"number":1,"at":1799056526.4941978,"kind":"tool","text":"worker calls book"}],"trace":{},"worker":null,"crashes":0,"idempotency_key":null,"call_key":null,"attendant":null,"dropped":false}');
CREATE INDEX tasks_by_caller ON tasks (caller, number);
CREATE INDEX tasks_by_status ON tasks (caller, status, number) WHERE status != 'completed';
CREATE INDEX tasks_with_artifacts ON tasks (caller, number) WHERE has_artifacts = 1;
CREATE INDEX tasks_working ON tasks (account) WHERE status = 'working';
CREATE INDEX tasks_by_expiry ON tasks (expires_at);
CREATE INDEX tasks_by_call ON tasks (call_key) WHERE call_key IS NOT NULL;
CREATE UNIQUE INDEX tasks_by_turn ON tasks (conversation, turn) WHERE conversation IS NOT NULL;
CREATE UNIQUE INDEX tasks_by_idempotency_key ON tasks (idempotency_key)
    WHERE idempotency_key IS NOT NULL;
COMMIT;
PRAGMA user_version = 2;
