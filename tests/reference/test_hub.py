"""Whole commands against a mock of the hub on loopback, whose checkpoints transformers saves."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import torch
import transformers as hf

from harness import assert_close

COMMIT = "0123456789abcdef0123456789abcdef01234567"
NAME, TOKEN = "hf:org/name", "a-made-up-token"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 99\n"
PAGE = "<!DOCTYPE html>\n<html><body>502 Bad Gateway</body></html>\n"


class Hub(BaseHTTPRequestHandler):
    """Serves the files of `server.folder`, and if `server.is_gated` only for the token."""

    def do_GET(self):
        file = self.server.folder / self.path.rpartition("/")[2]
        status, headers, body = 200, {"X-Repo-Commit": COMMIT}, b""
        if self.server.is_gated and self.headers["Authorization"] != f"Bearer {TOKEN}":
            status, headers = 401, {"X-Error-Code": "GatedRepo"}
        elif file.is_file():
            body = file.read_bytes()
            headers["ETag"] = f'"{hashlib.sha256(body).hexdigest()}"'
        else:
            status, headers["X-Error-Code"] = 404, "EntryNotFound"
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_HEAD(self):
        self.do_GET()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.is_gated = tmp_path / "served", False
        for name in ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_OFFLINE"]:
            monkeypatch.delenv(name, raising=False)
        for name in ["HF_HOME", "HF_HUB_CACHE", "NNL_CACHE"]:
            monkeypatch.setenv(name, str(tmp_path / name))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "*")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def model(hub):
    torch.manual_seed(0)
    config = hf.ResNetConfig(embedding_size=8, hidden_sizes=[16, 32], depths=[1, 2])
    model = hf.ResNetForImageClassification(config).eval()
    model.save_pretrained(hub.folder)
    return model


def assert_serves(nnl, model):
    pixels = torch.randn(2, 3, 32, 32)
    assert_close(nnl.call(NAME, "", pixels), model(pixels).logits, 1e-4)


@pytest.mark.parametrize("form", ["whole", "shards", "bin", "bin in shards"])
def test_forms_of_checkpoint(nnl, hub, model, form):
    weights = model.state_dict()
    if form != "whole":
        (hub.folder / "model.safetensors").unlink()
    if form == "shards":
        model.save_pretrained(hub.folder, max_shard_size="4KB")
        assert len(list(hub.folder.glob("*.safetensors"))) > 2
    elif form == "bin":
        torch.save(weights, hub.folder / "pytorch_model.bin")
    elif form == "bin in shards":
        places = {name: f"pytorch_model-{i % 2}.bin" for i, name in enumerate(weights)}
        for shard in set(places.values()):
            torch.save({n: w for n, w in weights.items() if places[n] == shard}, hub.folder / shard)
        (hub.folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": places}))
    assert_serves(nnl, model)


@pytest.mark.parametrize("file", ["model.safetensors", "config.json", "preprocessor_config.json"])
@pytest.mark.parametrize(("text", "cause"), [(POINTER, "Git LFS pointer"), (PAGE, "HTML page")])
def test_something_else_in_a_files_place(nnl, hub, model, file, text, cause):
    (hub.folder / file).write_text(text)
    for source in [NAME, hub.folder]:
        error = nnl.fails("import", source, "-o", "m.db")
        assert cause in error and file in error
    assert not list(nnl.folder.glob("m.db*"))


def test_gated(nnl, hub, model, monkeypatch):
    hub.is_gated = True
    error = nnl.fails("import", NAME, "-o", "m.db")
    assert f"{NAME} is gated" in error and "HF_TOKEN" in error
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    assert_serves(nnl, model)


def test_missing_shard(nnl, hub, model):
    (hub.folder / "model.safetensors").unlink()
    model.save_pretrained(hub.folder, max_shard_size="4KB")
    shard = max(hub.folder.glob("*.safetensors"))
    shard.unlink()
    assert f"lacks the shard {shard.name}" in nnl.fails("import", NAME, "-o", "m.db")
