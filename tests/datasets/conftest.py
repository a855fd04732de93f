"""A loopback server that stands in for every publisher."""

import gzip
import hashlib
import io
import pickle
import shutil
import threading
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from varcoef.datasets.cache import Remote
from varcoef.datasets.network_sources import NETWORKS, SPLITS
from varcoef.datasets.table_sources import TABLES


@dataclass
class Publisher:
    """Serves ``files`` by name; the loaders' addresses lead here and their folder is empty."""

    folder: Path
    monkeypatch: pytest.MonkeyPatch
    port: int = 0
    files: dict = field(default_factory=dict)
    requests: list = field(default_factory=list)

    def serve_gzipped(self, folder):
        for path in folder.glob("*.gz"):
            self.files[path.stem] = gzip.decompress(path.read_bytes())

    def serve_substitute(self, name, content):
        """Serve a file made by the test, and have the loaders expect its sum."""
        self.files[name] = content
        digest = hashlib.sha256(content).hexdigest()
        self.edit(lambda r: Remote(r.url, digest) if r.url.endswith(f"/{name}") else r)

    def serve_arrays(self, name, **arrays):
        file = io.BytesIO()
        np.savez(file, **arrays)
        self.serve_substitute(name, file.getvalue())

    def serve_pickle(self, name, value):
        """Serve a pickle under the module names of Planetoid's time."""
        content = pickle.dumps(value, protocol=3).replace(b"sparse._csr", b"sparse.csr")
        self.serve_substitute(name, content.replace(b"numpy._core", b"numpy.core"))

    def serve_planetoid(self, name, network, order, test):
        """Serve a network whose node ``order[i]`` gets number i, with shuffled test rows."""
        graph, labels, features = network
        rows = labels.index.get_indexer(order)
        classes = labels.factorize(sort=True)[0]
        one_hot = np.eye(classes.max() + 1)[classes]
        index = np.random.default_rng(0).permutation(np.flatnonzero(test[rows]))
        for x, y, part in ("allx", "ally", rows[: index.min()]), ("tx", "ty", rows[index]):
            self.serve_pickle(f"ind.{name}.{x}", sparse.csr_matrix(features[part]))
            self.serve_pickle(f"ind.{name}.{y}", one_hot[part])
        numbered = nx.relabel_nodes(graph, {node: i for i, node in enumerate(order)})
        self.serve_pickle(f"ind.{name}.graph", nx.to_dict_of_lists(numbered))
        self.serve_substitute(f"ind.{name}.test.index", "\n".join(map(str, index)).encode())

    def edit(self, change):
        for name, source in TABLES.items():
            if source.remote:
                self.monkeypatch.setitem(
                    TABLES, name, replace(source, remote=change(source.remote))
                )
        for sources in (NETWORKS, SPLITS):
            for name, source in sources.items():
                if source:
                    remotes = [change(remote) for remote in source.remotes]
                    self.monkeypatch.setitem(sources, name, replace(source, remotes=remotes))

    def local(self, remote):
        name = remote.url.rpartition("/")[2].replace("_old", "")
        return Remote(f"http://127.0.0.1:{self.port}/{name}", remote.sha256)

    def use_empty_folder(self):
        self.monkeypatch.setenv("VARCOEF_DATA", str(self.folder))

    def use_folder_without_splits(self, stored):
        """Start from a copy of one stored network; return the copy's folder."""
        folder = self.folder / "networks" / stored.name
        folder.mkdir(parents=True)
        for file in ("nodes.csv.gz", "edges.csv.gz", "features.npz"):
            shutil.copyfile(stored / file, folder / file)
        self.use_empty_folder()
        return folder


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    site = Publisher(tmp_path / "data", monkeypatch)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests.append(self.path[1:])
            content = site.files.get(self.path[1:])
            self.send_response(404 if content is None else 200)
            self.end_headers()
            self.wfile.write(content or b"")

        def log_message(self, *args):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        site.port = server.server_port
        site.edit(site.local)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield site
        server.shutdown()
        thread.join()
