"""Serves Granite 3.3 on a CPU as OpenAI's API does, with tool calls, JSON schemas and embeddings.

    python scripts/serve_granite.py MODEL_FOLDER EMBEDDING_FOLDER

OpenVINO batches the requests and shares their prefixes. docs/local-models.md has the set-up.
"""

import argparse
import json
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from queue import Queue
from typing import Any
from uuid import uuid4

import numpy
import openvino
import openvino_genai as genai
from transformers import AutoTokenizer

Json = dict[str, Any]
TEMPLATE = Path(__file__).with_name("granite.jinja").read_text("utf-8")
TOOL_CALL = "<|tool_call|>"
MOST_TOKENS = 500  # a small model may otherwise repeat itself for thousands
EMBEDDING_SIZE = 1536  # what clients expect of OpenAI. Padding with zeros changes no similarity.


@dataclass
class Generation:
    prompt: list[int]
    config: genai.GenerationConfig
    tokens: Future[list[int]] = field(default_factory=Future)


class Batcher(threading.Thread):
    """The one thread that runs the model. Each step advances all the requests that are open."""

    def __init__(self, folder: str) -> None:
        super().__init__(daemon=True)
        scheduler = genai.SchedulerConfig()
        scheduler.cache_size, scheduler.enable_prefix_caching = 8, True  # gigabytes
        scheduler.max_num_batched_tokens = 128
        speed = {"DYNAMIC_QUANTIZATION_GROUP_SIZE": 128, "INFERENCE_PRECISION_HINT": "f32"}
        speed |= {"ENABLE_CPU_PINNING": False}
        self.pipeline = genai.ContinuousBatchingPipeline(folder, scheduler, "CPU", speed)
        self.waiting: Queue[Generation] = Queue()

    def run(self) -> None:
        running: list[tuple[genai.GenerationHandle, Generation]] = []
        numbers = count()
        while True:
            while not (running and self.waiting.empty()):
                new = self.waiting.get()
                prompt = openvino.Tensor(numpy.array([new.prompt]))
                running.append((self.pipeline.add_request(next(numbers), prompt, new.config), new))
            self.pipeline.step()
            for handle, generation in list(running):
                if handle.get_status() != genai.GenerationStatus.RUNNING:
                    running.remove((handle, generation))
                    generation.tokens.set_result(handle.read_all()[0].generated_ids)


class Granite:
    def __init__(self, folder: str) -> None:
        self.tokenizer: Any = AutoTokenizer.from_pretrained(folder)
        # Any other model keeps its own template, and can chat but not call tools.
        self.template = TEMPLATE if TOOL_CALL in self.tokenizer.get_vocab() else None
        self.name = "granite" if self.template else Path(folder).name
        self.batcher = Batcher(folder)
        self.batcher.start()
        self.known: dict[str, Generation] = {}

    def chat(self, request: Json) -> tuple[Json, str, Json]:
        """The message, why it ended, and the tokens used."""
        tools = request.get("tools") if request.get("tool_choice") != "none" else None
        messages = [one | {"content": text_of(one)} for one in request["messages"]]
        text = self.tokenizer.apply_chat_template(
            messages,
            tools,
            chat_template=self.template,
            add_generation_prompt=True,
            tokenize=False,
            enable_thinking=False,
        )
        if must_call := request.get("tool_choice") not in (None, "auto", "none"):
            text += TOOL_CALL
        prompt, config = self.tokenizer.encode(text), config_for(request, must_call=must_call)
        generation = new = Generation(prompt, config)
        if not config.do_sample:  # the same request would get the same reply
            generation = self.known.setdefault(json.dumps(request), new)
        if generation is new:
            self.batcher.waiting.put(new)
        tokens = generation.tokens.result()
        reply = self.tokenizer.decode(tokens).removesuffix(self.tokenizer.eos_token)
        usage = {"prompt_tokens": len(prompt), "completion_tokens": len(tokens)}
        usage["total_tokens"] = len(prompt) + len(tokens)
        if tools and (calls := calls_in(reply)):
            return {"role": "assistant", "content": None, "tool_calls": calls}, "tool_calls", usage
        if tools and not must_call and reply.startswith(f"{TOOL_CALL}[{{"):
            return self.chat(request | {"tool_choice": "required"})  # a call, but a malformed one
        stop = "length" if len(tokens) >= config.max_new_tokens else "stop"
        return {"role": "assistant", "content": reply.replace(TOOL_CALL, "")}, stop, usage


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content)


def config_for(request: Json, *, must_call: bool) -> genai.GenerationConfig:
    """It takes the likeliest token, as the model's own settings say, unless asked to sample."""
    config = genai.GenerationConfig()
    asked = request.get("max_completion_tokens") or request.get("max_tokens") or MOST_TOKENS
    config.max_new_tokens = min(asked, MOST_TOKENS)
    if temperature := request.get("temperature"):
        config.do_sample, config.temperature = True, temperature
        config.top_p, config.rng_seed = request.get("top_p", 1), uuid4().int % 2**32
    shape = request.get("response_format") or {"type": "text"}
    if must_call or shape["type"] != "text":
        asked_for = shape.get("json_schema", {}).get("schema", {"type": "object"})
        schema = json.dumps(schema_of_calls(request) if must_call else asked_for)
        config.structured_output_config = genai.StructuredOutputConfig(json_schema=schema)
    return config


def schema_of_calls(request: Json) -> Json:
    """A list of calls to the tool that `tool_choice` names, or else to any of them."""
    choice = request["tool_choice"]
    calls: list[Json] = []
    definitions: Json = {}
    for function in (tool["function"] for tool in request["tools"]):
        if isinstance(choice, str) or choice["function"]["name"] == function["name"]:
            keys = {"name": {"const": function["name"]}, "arguments": function["parameters"]}
            calls.append({"type": "object", "properties": keys, "required": list(keys)})
            definitions |= function["parameters"].get("$defs", {})
    return {"type": "array", "minItems": 1, "items": {"anyOf": calls}, "$defs": definitions}


def calls_in(reply: str) -> list[Json]:
    """From `<|tool_call|>[{"name": "save", "arguments": {...}}]`. Bad JSON stays text."""
    written = reply.split(TOOL_CALL)[-1].strip()
    calls = []
    try:
        for index, call in enumerate(json.JSONDecoder().raw_decode(written)[0]):
            function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
            name = f"call_{uuid4().hex[:8]}"
            calls.append({"index": index, "id": name, "type": "function", "function": function})
    except (ValueError, KeyError, TypeError):
        return []
    return calls


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, model: str, embedding_model: str) -> None:
        self.granite, self.embedding_turn = Granite(model), threading.Lock()
        mean = genai.TextEmbeddingPipeline.PoolingType.MEAN
        self.embedder = genai.TextEmbeddingPipeline(
            embedding_model, "CPU", pooling_type=mean, max_length=256
        )
        super().__init__(("127.0.0.1", port), Handler)


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/embeddings"):
            self.embed(request)
        elif self.path.endswith("/chat/completions"):
            self.chat(request)
        else:
            self.send_error(404)

    def embed(self, request: Json) -> None:
        texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
        with self.server.embedding_turn:
            vectors = self.server.embedder.embed_documents(texts)
        data = []
        for index, vector in enumerate(vectors):
            padded = [*vector, *[0.0] * (EMBEDDING_SIZE - len(vector))]
            data.append({"object": "embedding", "index": index, "embedding": padded})
        self.send("application/json", json.dumps({"object": "list", "data": data}))

    def chat(self, request: Json) -> None:
        message, stop, usage = self.server.granite.chat(request)
        body = {"id": uuid4().hex, "created": int(time.time()), "usage": usage}
        body["model"] = self.server.granite.name
        choice = {"index": 0, "finish_reason": stop}
        if request.get("stream"):  # of one chunk
            body |= {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
            self.send("text/event-stream", f"data: {json.dumps(body)}\n\ndata: [DONE]\n\n")
        else:
            body |= {"object": "chat.completion", "choices": [choice | {"message": message}]}
            self.send("application/json", json.dumps(body))

    def send(self, kind: str, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("embedding_model")
    parser.add_argument("--port", type=int, default=8080)
    given = parser.parse_args()
    with Server(given.port, given.model, given.embedding_model) as server:
        print(f"listening on http://127.0.0.1:{given.port}/v1", flush=True)
        server.serve_forever()
