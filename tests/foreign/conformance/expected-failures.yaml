# What teamport does not pass in @modelcontextprotocol/conformance, and why. An entry is a whole
# scenario, or scenario:check. tests/test_conformance.py fails if this list is too short or too long.
server:
  # teamport offers no prompts, completions, log messages or resource subscriptions, and declares
  # none of them. A task's steps are progress notifications.
  - prompts-list
  - prompts-get-simple
  - prompts-get-with-args
  - prompts-get-embedded-resource
  - prompts-get-with-image
  - input-required-result-non-tool-request
  - caching:sep-2549-prompts-list-caching-hints
  - completion-complete
  - logging-set-level
  - tools-call-with-logging
  - resources-subscribe
  - resources-unsubscribe

  # These read fixed test:// URIs. Resources here are a task's artifacts, whose URIs hold its id.
  - resources-read-text
  - resources-read-binary
  - resources-templates-read

  # An artifact is a resource link. Only a small image is also inline.
  - tools-call-audio
  - tools-call-embedded-resource
  - tools-call-mixed-content

  # Agents have their own models and files, so the server never asks for sampling or roots.
  - tools-call-sampling
  - input-required-result-basic-sampling
  - input-required-result-basic-list-roots
  - input-required-result-multiple-input-requests
  - input-required-result-capability-check

  # These expect a form under the key `user_name`. A form's key here is its question's id, so that
  # a late answer cannot be taken for the next question's.
  - input-required-result-basic-elicitation
  - input-required-result-ignore-extra-params

  # No tool needs a client capability: any client can follow a task with the plain tools.
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  - tasks-required-task-error

  # Published schemas keep to what every host accepts (docs/schemas.md): no $schema, $defs, root
  # combinators or x-mcp-header.
  - json-schema-2020-12
  - http-custom-header-server-validation

  # Streams cannot be resumed. The task outlives its stream, and wait_task finds it again.
  - server-sse-polling

  # This needs a tool that ends in a JSON-RPC error. An agent's failure is a result with isError.
  - tasks-lifecycle:sep-2663-tasks-get-status-failed

  # A task waits on one question at a time.
  - tasks-mrtr-input:tasks-mrtr-partial-fulfillment

  # This expects the first text block to be "Hello, sep-2243!". Here it is the result's JSON.
  - tasks-request-headers:tasks-headers-tolerate-mcp-method-on-tools-call
