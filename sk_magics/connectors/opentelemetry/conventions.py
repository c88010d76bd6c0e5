"""Our spans in the words of OpenTelemetry's GenAI conventions.

`facts` never holds what a user or a model wrote. All of that is in `content`, which is sent only when it is asked for.
"""

from typing import Any, TypeAlias

from sk_magics.base.text import to_text
from sk_magics.models.reply import Message
from sk_magics.tracing.span import Span

Attributes: TypeAlias = dict[str, Any]

_OPERATIONS = {
    "model": "chat",
    "embedding": "embeddings",
    "native": "execute_tool",
    "chat": "invoke_agent",
    "planning": "plan",
    "plan": "invoke_workflow",
    "semantic": "invoke_workflow",
    "map": "invoke_workflow",
}
_MEMORY_OPERATIONS = {"recall": "retrieval", "save": "upsert_memory", "reembed": "update_memory"}
_SETTINGS = ("temperature", "top_p", "top_k", "max_tokens", "seed", "frequency_penalty", "presence_penalty")


def operation(span: Span) -> str:
    return _MEMORY_OPERATIONS[span.details["action"]] if span.kind == "memory" else _OPERATIONS[span.kind]


def name(span: Span) -> str:
    subject = span.details.get("collection", span.name)
    return operation(span) if span.kind == "planning" else f"{operation(span)} {subject}"


def is_request(span: Span) -> bool:
    return span.kind in ("model", "embedding")


def facts(span: Span) -> Attributes:
    found: Attributes = {
        "gen_ai.operation.name": operation(span),
        "error.type": span.error and span.error.partition(":")[0],
        "sk_magics.kind": span.kind,
        "sk_magics.source": span.details.get("source"),
        "sk_magics.retries": len(span.details.get("retries", ())) or None,
    }
    if is_request(span):
        found["gen_ai.request.model"] = span.name
        if span.usage.requests:  # only here, since a viewer adds up the usage of every span that has one
            found["gen_ai.usage.input_tokens"] = span.usage.input_tokens
            found["gen_ai.usage.output_tokens"] = span.usage.output_tokens if span.kind == "model" else None
    elif span.kind == "native":
        found |= {"gen_ai.tool.name": span.name, "gen_ai.tool.type": "function"}
    elif span.kind == "memory":
        found |= {
            "gen_ai.data_source.id": span.details["collection"],
            "gen_ai.retrieval.top_k": span.inputs.get("limit"),
        }
    else:
        found["gen_ai.agent.name"] = span.name
    if span.kind == "model":
        found |= {f"gen_ai.request.{setting}": span.inputs.get(setting) for setting in _SETTINGS}
        found["gen_ai.output.type"] = "json" if "response_format" in span.inputs else None
        found["gen_ai.response.finish_reasons"] = [finish] if (finish := span.details.get("finish")) else None
    return _given(found)


def content(span: Span) -> Attributes:
    found: Attributes
    if span.kind == "model":
        reply = span.output and [{**_message(span.output), "finish_reason": span.details.get("finish", "stop")}]
        tools = [{"type": "function", **tool.get("function", {})} for tool in span.inputs.get("tools") or ()]
        found = {
            "gen_ai.input.messages": [_message(each) for each in span.inputs.get("messages", ())],
            "gen_ai.output.messages": reply,
            "gen_ai.tool.definitions": tools or None,
        }
    elif span.kind == "native":
        found = {"gen_ai.tool.call.arguments": span.inputs, "gen_ai.tool.call.result": span.output}
    elif "hits" in span.details:
        hits = [{"id": hit["key"], "score": hit["relevance"], "content": hit["text"]} for hit in span.details["hits"]]
        found = {"gen_ai.retrieval.query.text": span.inputs.get("query"), "gen_ai.retrieval.documents": hits}
    else:  # the conventions have no names for these, and Phoenix and Langfuse both read the following
        found = {"input.value": span.inputs or None, "output.value": span.output}
    return {key: to_text(value) for key, value in _given(found).items()}


def _message(message: Message) -> dict[str, Any]:
    text = message.get("content")
    if message.get("role") == "tool":
        parts = [{"type": "tool_call_response", "id": message.get("tool_call_id"), "response": text}]
    else:
        parts = [{"type": "text", "content": to_text(text)}] if text else []
    # A trace cuts a very long reply short, and leaves a note where the rest of its calls were.
    calls = (call for call in message.get("tool_calls") or () if isinstance(call, dict))
    parts += [{"type": "tool_call", "id": call.get("id"), **call.get("function", {})} for call in calls]
    return {"role": message.get("role", "assistant"), "parts": parts}


def _given(attributes: Attributes) -> Attributes:
    return {key: value for key, value in attributes.items() if value is not None}
