"""Serves an ONNX sentence encoder as an OpenAI-compatible embeddings endpoint."""

import base64
import json
import secrets
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray
from tokenizers import Tokenizer

from sk_magics.base.errors import SkError
from sk_magics.models.local import hub
from sk_magics.models.local.cores import usable_cores

_WEIGHTS = "onnx/model.onnx"
_WINDOW_TOKENS = 254  # with its two end marks, the length that MiniLM's authors embed
_BATCH_TOKENS = 1024


class Encoder:
    """Turns texts of any length into unit vectors."""

    def __init__(self, repo: str) -> None:
        # The optional file is asked for first, so that cached weights mean that the hub has nothing more to give.
        pooling = (hub.cached if hub.cached(repo, _WEIGHTS) else hub.find)(repo, "1_Pooling/config.json")
        if not (weights := hub.find(repo, _WEIGHTS)):
            raise SkError(
                f"{repo} cannot embed here: it has no {_WEIGHTS}. Name a repository that has one, or a GGUF file."
            )
        self._first_token_only = bool(pooling and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token"))
        tokenizer = Tokenizer.from_file(hub.fetch(repo, "tokenizer.json"))
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = usable_cores()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # idle threads leave the cores alone
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])

    def embed(self, texts: list[str]) -> tuple[NDArray[np.float32], int]:
        """One row for each text, and the number of tokens read. A long text is the mean of its windows."""
        windows = [
            (row, window) for row, text in enumerate(self._tokenizer.encode_batch(texts)) for window in _split(text.ids)
        ]
        sums: dict[int, Any] = dict.fromkeys(range(len(texts)), 0)
        # Windows of one length need no padding, so a text's vector does not depend on what it is sent with.
        windows.sort(key=lambda each: len(each[1]))
        for length, group in groupby(windows, key=lambda each: len(each[1])):
            alike, size = list(group), _BATCH_TOKENS // length
            for start in range(0, len(alike), size):
                rows, ids = zip(*alike[start : start + size], strict=True)
                for row, vector in zip(rows, self._run(np.array(ids, np.int64)), strict=True):
                    sums[row] += vector * length
        vectors = np.array(list(sums.values()), "<f4")
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), sum(len(window) for _, window in windows)

    def _run(self, ids: NDArray[np.int64]) -> Any:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {each.name: inputs[each.name] for each in self._session.get_inputs()})[0]
        return states[:, 0] if self._first_token_only else states.mean(axis=1)


def _split(ids: list[int]) -> list[list[int]]:
    first, *body, last = ids
    return [[first, *body[start : start + _WINDOW_TOKENS], last] for start in range(0, len(body) or 1, _WINDOW_TOKENS)]


def listen(encoder: Encoder, api_key: str) -> tuple[object, dict[str, Any]]:
    """Start the endpoint on a free loopback port."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            if not secrets.compare_digest(self.headers.get("Authorization", "").encode(), f"Bearer {api_key}".encode()):
                self.close_connection = True
                return self._reply(HTTPStatus.UNAUTHORIZED, {"error": {"message": "Wrong API key"}})
            try:
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                return self._reply(HTTPStatus.OK, _answer(encoder, request))
            except Exception as error:
                return self._reply(HTTPStatus.BAD_REQUEST, {"error": {"message": f"Cannot embed this: {error}"}})

        def _reply(self, status: HTTPStatus, body: dict[str, Any]) -> None:
            data = json.dumps(body).encode()
            self.send_response_only(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server, {"base_url": f"http://127.0.0.1:{server.server_port}/v1"}


def _answer(encoder: Encoder, request: dict[str, Any]) -> dict[str, Any]:
    texts = request["input"]
    vectors, tokens = encoder.embed([texts] if isinstance(texts, str) else texts)
    packed = request.get("encoding_format") == "base64"
    rows = [base64.b64encode(vector.tobytes()).decode() for vector in vectors] if packed else vectors.tolist()
    return {
        "object": "list",
        "model": request.get("model"),
        "data": [{"object": "embedding", "index": index, "embedding": row} for index, row in enumerate(rows)],
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }
