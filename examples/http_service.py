"""A chat service with a memory for each user. agent.toml says how to reach it."""

import json
import os
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from openai import OpenAI

PROMPT = "You are a personal assistant. Answer briefly. Earlier messages from the user, in order:"
client = OpenAI()
memories: defaultdict[str, list[str]] = defaultdict(list)


class Chat(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        memory, text = memories[request["user"]], request["message"]
        system = "\n- ".join([PROMPT, *memory])
        reply = client.chat.completions.create(
            model=os.environ.get("BOT_MODEL", "gpt-6-luna"),
            messages=[{"role": "system", "content": system}, {"role": "user", "content": text}],
        )
        memory.append(text)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        answer = {"text": reply.choices[0].message.content}
        self.wfile.write(json.dumps({"answer": answer}).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["BOT_PORT"])), Chat).serve_forever()
