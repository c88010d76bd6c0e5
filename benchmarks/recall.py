"""Time memory on random vectors of 384 dimensions, and check each recall against brute force.

    python benchmarks/recall.py
    python benchmarks/recall.py --peer     # where semantic-kernel 1.45 is installed; sk_magics need not be

Our times include the request that embeds the query, to a server on loopback. The peer is handed the vector.
"""

import argparse
import asyncio
import base64
import json
import statistics
import tempfile
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Annotated

import numpy as np

SIZES, DIMENSIONS, LIMIT, QUERIES, PEER_QUERIES, GROUPS = (10_000, 100_000), 384, 10, 30, 3, 100

VECTORS = np.random.default_rng(0).standard_normal((max(SIZES) + QUERIES, DIMENSIONS), np.float32)
QUERY_ROWS = range(max(SIZES), len(VECTORS))


class Embeddings(BaseHTTPRequestHandler):
    """Embeds "text N" as row N."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        data = [{"embedding": base64.b64encode(VECTORS[int(text.split()[1])]).decode()} for text in texts]
        body = json.dumps({"data": data}).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def brute_force(rows, queries):
    """For each query, the keys of the nearest rows by cosine, in float64."""
    matrix = VECTORS[rows].astype(np.float64)
    scores = VECTORS[queries] @ matrix.T / np.linalg.norm(matrix, axis=1)
    return [[str(rows[at]) for at in np.argsort(-each)[:LIMIT]] for each in scores]


def timed(label, size, work, *arguments):
    """Print the median time of `work` on each argument, and return its results."""
    results, times = [], []
    for argument in arguments:
        start = time.perf_counter()
        results.append(work(argument))
        times.append(time.perf_counter() - start)
    print(f"{size:>8,}  {label:<36}{statistics.median(times) * 1000:>10,.1f} ms", flush=True)
    return results


def ours(size, url, path):
    import sk_magics as sk

    def opened(path):
        return sk.Kernel(base_url=url, embedding_model="rows").memory("rows", path)

    def recall(label, rows, where):
        def keys(query):
            return [hit.key for hit in memory.recall(f"text {query}", LIMIT, where=where)]

        assert timed(label, size, keys, *QUERY_ROWS) == brute_force(rows, QUERY_ROWS), "The recall is not exact."

    def save(memory):
        memory.save_many([f"text {row}" for row in rows], rows, [{"group": row % GROUPS} for row in rows])

    rows = range(size)
    opened(None).save("text 0")  # so that importing the SDK is not timed
    timed("save, in memory", size, save, opened(None))
    timed("save, to a file", size, save, opened(path))
    timed("save again, unchanged", size, save, opened(path))
    [memory] = timed("open the file", size, opened, path)
    timed("first recall, which reads the file", size, memory.recall, "text 0")
    recall("recall", rows, None)
    recall("recall, where= a dict", rows[::GROUPS], {"group": 0})
    recall("recall, where= a function", rows[::GROUPS], lambda metadata: metadata["group"] == 0)
    timed(
        "replace one text, then recall",
        size,
        lambda row: memory.recall(memory.save(f"text {row}", "text 0")),
        *rows[:9],
    )


def peer(size):
    from semantic_kernel.connectors.in_memory import InMemoryCollection
    from semantic_kernel.data.vector import VectorStoreField, vectorstoremodel

    @vectorstoremodel
    @dataclass
    class Row:
        key: Annotated[str, VectorStoreField("key")]
        text: Annotated[str, VectorStoreField("data")]
        vector: Annotated[
            list[float] | None, VectorStoreField("vector", dimensions=DIMENSIONS, distance_function="cosine_similarity")
        ] = None

    async def keys(query):
        found = await collection.search(vector=VECTORS[query].tolist(), top=LIMIT)
        return [each.record.key async for each in found.results]

    collection, queries = InMemoryCollection(record_type=Row, collection_name="rows"), QUERY_ROWS[:PEER_QUERIES]
    asyncio.run(collection.upsert([Row(str(row), f"text {row}", VECTORS[row].tolist()) for row in range(size)]))
    found = timed("semantic-kernel search", size, lambda query: asyncio.run(keys(query)), *queries)
    assert found == brute_force(range(size), queries), "The search is not exact."


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer", action="store_true", help="time Semantic Kernel's in-memory store instead")
    if parser.parse_args().peer:
        for size in SIZES:
            peer(size)
        return
    with ThreadingHTTPServer(("127.0.0.1", 0), Embeddings) as server, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for size in SIZES:
            ours(size, f"http://127.0.0.1:{server.server_port}/v1", Path(folder, f"{size}.db"))


if __name__ == "__main__":
    main()
