"""The three wire protocols from the server's side: what each reads, refuses and sends."""

import re
from dataclasses import dataclass, field

PROTOCOLS = ("openai", "anthropic", "gemini")
ENDED = {"openai": "stop", "anthropic": "end_turn", "gemini": "STOP"}
CUT_OFF = {"openai": "length", "anthropic": "max_tokens", "gemini": "MAX_TOKENS"}
REFUSED = {"openai": "content_filter", "anthropic": "refusal", "gemini": "SAFETY"}
_ANTHROPIC_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}
_FIELDS = {
    "openai": "model messages max_tokens max_completion_tokens temperature top_p seed stop n "
    "response_format reasoning_effort prompt_cache_options prompt_cache_key service_tier",
    "anthropic": "model messages system max_tokens output_config thinking cache_control "
    "service_tier speed",
    "gemini": "contents systemInstruction generationConfig safetySettings serviceTier",
}


@dataclass
class Response:
    body: object  # bytes are sent as they are, anything else as JSON
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Call:
    """One request as it arrived. `blocks` is the system text, `marks` its cache breakpoints."""

    protocol: str
    model: str
    key: str
    headers: dict
    body: dict
    blocks: list
    marks: list
    user: str
    schema: dict | None
    history: list = field(default_factory=list)  # (role, text) of the messages before the last
    history_marks: list = field(default_factory=list)
    at: float = 0.0
    answered: bool = False  # with a 200 that the server made itself

    @property
    def system(self):
        return "".join(self.blocks)

    @property
    def said(self):
        return [text for _, text in self.history]


def _parts(content):
    return [{"text": content}] if isinstance(content, str) else content or []


def _is_marked(part):
    return "cache_control" in part or "prompt_cache_breakpoint" in part


def read_call(path, headers, body):
    """None for a path that no provider serves."""
    key = headers.get("authorization", "").removeprefix("Bearer").strip()
    model = body.get("model", "")
    if path == "/v1/chat/completions":
        protocol, user = "openai", body["messages"][-1]["content"]
        system = [
            p for m in body["messages"] if m["role"] == "system" for p in _parts(m["content"])
        ]
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    elif path == "/v1/messages":
        protocol, user = "anthropic", body["messages"][-1]["content"]
        system = _parts(body.get("system"))
        schema = body.get("output_config", {}).get("format", {}).get("schema")
    elif route := re.fullmatch(r"/v1(?:beta)?/models/(.+):generateContent", path):
        protocol, user, model = "gemini", body["contents"][-1]["parts"], route[1]
        key = headers.get("x-goog-api-key", "")
        system = body.get("systemInstruction", {}).get("parts", [])
        schema = body.get("generationConfig", {}).get("responseJsonSchema")
    else:
        return None
    marks = [i for i, part in enumerate(system) if _is_marked(part)]
    history, history_marks = [], []
    for message in body.get("messages", body.get("contents"))[:-1]:
        if message["role"] != "system":
            parts = message.get("parts") or _parts(message["content"])
            if any(map(_is_marked, parts)):
                history_marks.append(len(history))
            history.append((message["role"], "".join(part["text"] for part in parts)))
    blocks, user = [p["text"] for p in system], "".join(p["text"] for p in _parts(user))
    return Call(
        protocol, model, key, headers, body, blocks, marks, user, schema, history, history_marks
    )


def error(protocol, status, message="something went wrong", headers=None, **fields):
    """An error in the protocol's envelope; `fields` go into its error object."""
    if protocol == "gemini":
        name = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
        usual = {"code": status, "status": name.get(status, "UNAVAILABLE")}
    elif protocol == "anthropic":
        other = "api_error" if status >= 500 else "invalid_request_error"
        usual = {"type": _ANTHROPIC_TYPES.get(status, other)}
    else:
        kind = {429: "rate_limit_error"}.get(status, "invalid_request_error")
        usual = {"type": "server_error" if status >= 500 else kind, "param": None, "code": None}
    envelope = {"type": "error"} if protocol == "anthropic" else {}
    return Response(
        envelope | {"error": usual | {"message": message} | fields}, status, headers or {}
    )


def bad_key(protocol, key):
    if protocol == "gemini":
        details = [
            {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}
        ]
        return error(protocol, 400, f"API key not valid: {key}", details=details)
    return error(protocol, 401, f"Incorrect API key provided: {key}")


def completion(protocol, text, stop=None, model="", usage=None):
    """A reply. `usage` is (fresh input, cache read, cache write, visible output, thought)."""
    stop = ENDED[protocol] if stop is None else stop
    fresh, read, written, visible, thought = usage or (0,) * 5
    if protocol == "openai":
        message = {"role": "assistant", "content": text, "refusal": None}
        body = {
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": stop}],
        }
        counts = {
            "prompt_tokens": fresh + read + written,
            "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
            "completion_tokens": visible + thought,
            "total_tokens": fresh + read + written + visible + thought,
            "completion_tokens_details": {"reasoning_tokens": thought},
        }
    elif protocol == "anthropic":
        content = [{"type": "text", "text": text}] if text else []
        body = {"type": "message", "model": model, "content": content, "stop_reason": stop}
        counts = {
            "input_tokens": fresh,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "output_tokens": visible + thought,
            "output_tokens_details": {"thinking_tokens": thought},
        }
    else:
        content = {"role": "model"} | ({"parts": [{"text": text}]} if text else {})
        body = {"modelVersion": model, "candidates": [{"content": content, "finishReason": stop}]}
        counts = {
            "promptTokenCount": fresh + read + written,
            "cachedContentTokenCount": read,
            "candidatesTokenCount": visible,
            "thoughtsTokenCount": thought,
        }
    if usage:
        body["usageMetadata" if protocol == "gemini" else "usage"] = counts
    return Response(body)


def gpt_version(model):
    version = re.match(r"gpt-(\d+)(?:\.(\d+))?", model)
    return (int(version[1]), int(version[2] or 0)) if version else (0, 0)


def refusal(call):
    """The 400 with which the real service would meet this request, if any."""
    body, protocol = call.body, call.protocol
    known = _FIELDS[protocol].split()
    if call.headers.get("anthropic-version") == "2023-06-01" and call.model == "claude-sonnet-4-6":
        known += ["temperature", "top_p"]
    faults = [(name, "Unknown parameter") for name in body if name not in known]
    faults += [(name, "null is not allowed") for name, value in body.items() if value is None]
    if protocol == "openai":
        version = gpt_version(call.model)
        if version >= (5, 0):
            faults += [
                (n, "Unsupported parameter") for n in ("max_tokens", "top_p", "n") if n in body
            ]
            if body.get("temperature", 1) != 1:
                faults.append(("temperature", "Unsupported value"))
        is_marked = call.marks or call.history_marks or "prompt_cache_options" in body
        if version < (5, 6) and is_marked and not call.model.startswith("anthropic/"):
            faults.append(("prompt_cache_options", "Unsupported parameter"))
        if version != (0, 0) and {"max_tokens", "max_completion_tokens"} <= {*body}:
            faults.append(("max_tokens", "Cannot be set together with max_completion_tokens"))
    if protocol == "anthropic":
        if "max_tokens" not in body or "anthropic-version" not in call.headers:
            faults.append(("max_tokens and anthropic-version", "Required"))
        if not all(text.strip() for text in (*call.blocks, *call.said, call.user)):
            faults.append(("text", "Text content blocks must be non-empty"))
        if len(call.marks + call.history_marks) > 4:
            faults.append(("cache_control", "At most 4 blocks may be marked"))
    if protocol == "gemini":
        config = body.get("generationConfig", {})
        if call.schema and (
            "responseSchema" in config or config.get("responseMimeType") != "application/json"
        ):
            faults.append(("responseJsonSchema", "Needs the JSON type and no responseSchema"))
    if protocol != "openai" and body.get("messages", body.get("contents"))[-1]["role"] != "user":
        faults.append(("messages", "The conversation must end with a user turn"))
    roles = {"user", "model" if protocol == "gemini" else "assistant"}
    faults += [(role, "No such role") for role, _ in call.history if role not in roles]
    if call.schema and protocol != "gemini":
        faults += [("schema", fault) for fault in _schema_faults(protocol, call.schema)]
    for name, fault in faults:
        code = fault.lower().replace(" ", "_") if fault.startswith("Un") else None
        fields = {"param": name, "code": code} if protocol == "openai" else {}
        return error(protocol, 400, f"{fault}: '{name}'", **fields)
    return None


def _schema_faults(protocol, schema):
    if protocol == "anthropic" and {"minimum", "maximum"} & {*schema}:
        yield "minimum and maximum are not supported"
    if schema.get("type") == "object":
        if schema.get("additionalProperties") is not False:
            yield "additionalProperties must be false"
        if protocol == "openai" and {*schema.get("required", ())} != {*schema["properties"]}:
            yield "Every property must be required"
        for inner in schema["properties"].values():
            yield from _schema_faults(protocol, inner)
    if "items" in schema:
        yield from _schema_faults(protocol, schema["items"])
