"""Who may call, and what passes through untouched."""

import hashlib
import http.client
import socket

import pytest
from yarl import URL

from leadline.conversation import BadRequest
from leadline.proxy import ProxySettings, run_proxy
from tests.proxy.stack import client, stack_on
from tests.support.proxy import on_a_thread, proxy_for


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:11434", 200),
        ("LOCALHOST", 200),
        ("[::1]:11434", 200),
        ("192.168.1.20", 200),
        ("host.docker.internal:11434", 200),
        ("chat.example.com", 403),
        ("localhost.example.com", 403),
        ("8.8.8.8", 403),
        ("[", 403),
    ],
)
def test_the_host_header_is_checked_then_rewritten(parrot_ollama, host, status):
    with proxy_for(parrot_ollama.url) as url, client(url) as http:
        assert http.get("/api/tags", headers={"Host": host}).status_code == status


@pytest.mark.parametrize("origin", ["https://example.com", "null", "http://localhost.example.com"])
def test_a_foreign_page_is_refused_though_llama_server_would_let_it_in(stack, origin):
    response = stack.chat(headers={"Origin": origin})
    assert response.status_code == 403
    assert "Access-Control-Allow-Origin" not in response.headers
    assert not stack.tap.requests


def test_a_browser_sdk_passes_its_preflight(parrot_llama):
    origin, asked = "http://localhost:5173", "authorization,x-stainless-lang"
    with proxy_for(parrot_llama.url) as url, client(url) as http:
        headers = {"Origin": origin, "Access-Control-Request-Headers": asked}
        preflight = http.options("/v1/chat/completions", headers=headers)
        relayed = http.get("/props", headers={"Origin": origin})
    assert preflight.headers["Access-Control-Allow-Headers"] == asked
    for response in (preflight, relayed):
        assert response.headers.get_list("Access-Control-Allow-Origin") == [origin]


def test_more_origins_can_be_allowed(parrot_llama, monkeypatch):
    monkeypatch.setenv("OLLAMA_ORIGINS", "chrome-extension://*")
    with stack_on(parrot_llama, origin=("https://chat.example.com/",)) as stack:
        for origin in ("chrome-extension://abc", "https://chat.example.com"):
            assert stack.chat(headers={"Origin": origin}).status_code == 200


def test_listening_beyond_loopback_needs_a_key():
    with pytest.raises(BadRequest, match="LEADLINE_API_KEY"), proxy_for("127.0.0.1:1", host="::"):
        pass


def test_the_key_guards_every_route(parrot_llama):
    with stack_on(parrot_llama, api_key="sesame", upstream_key="inner") as stack:
        for path in ("/v1/models", "/props", "/leadline/", "/leadline/metrics"):
            assert stack.http.get(path, headers={"Authorization": "Bearer no"}).status_code == 401
        assert stack.chat().status_code == 401
        assert not stack.tap.requests
        assert stack.chat(headers={"Authorization": "Bearer sesame"}).status_code == 200
        assert stack.chat(headers={"X-Api-Key": "sesame"}).status_code == 200
        assert stack.http.get("/props", auth=("", "sesame")).status_code == 200
        assert stack.http.get("/props", headers={"X-Api-Key": "sesame"}).status_code == 200
    assert {headers["Authorization"] for _, headers, _ in stack.tap.requests} == {"Bearer inner"}
    assert "sesame" not in str(stack.tap.requests)


def test_authorization_goes_on_every_call_for_a_request(parrot):
    with stack_on(parrot) as stack:
        stack.chat(headers={"Authorization": "Bearer mine"})
    assert {headers.get("Authorization") for _, headers, _ in stack.tap.requests} == {"Bearer mine"}


def test_a_blob_larger_than_any_chat_streams_through(parrot_ollama):
    chunks = [bytes([n]) * 2**20 for n in range(70)]
    path = "/api/blobs/sha256:" + hashlib.sha256(b"".join(chunks)).hexdigest()
    with proxy_for(parrot_ollama.url) as url, client(url) as http:
        assert http.head(path).status_code == 404
        assert http.post(path, content=iter(chunks)).status_code == 201
        assert http.head(path).status_code == 200


def test_listings_of_one_ollama_are_its_own_bytes(parrot_ollama):
    with proxy_for(parrot_ollama.url) as url, client(url) as http, client(parrot_ollama.url) as own:
        for path in ("/", "/api/tags", "/api/version", "/api/no-such-route"):
            through, direct = http.get(path), own.get(path)
            assert (through.status_code, through.content) == (direct.status_code, direct.content)


@pytest.mark.parametrize("path", ["/infill", "/INFILL/", "/x/../infill", "/%69nfill", "/v1/rerank"])
def test_a_route_that_could_cut_in_silence_is_refused(stack, path):
    url = stack.http.base_url
    connection = http.client.HTTPConnection(url.host, url.port)
    connection.request("POST", path, "{}")
    assert b"can't guard" in connection.getresponse().read()
    connection.close()


def test_a_route_where_the_server_refuses_overflow_is_relayed(stack):
    assert stack.http.post("/completion", json={"prompt": "Hi"}).status_code == 200
    refusal = stack.http.post("/completion", json={"prompt": "Hi " * 3000}).json()
    assert refusal["error"]["type"] == "exceed_context_size_error"


def test_the_first_usual_port_is_taken_only_if_free():
    with socket.create_server(("127.0.0.1", 0)) as first:
        port = first.getsockname()[1]
        with on_a_thread(run_proxy(ProxySettings(upstream=("127.0.0.1:1",)), (port, 0))) as proxy:
            assert URL(proxy.url).port != port
        with pytest.raises(BadRequest, match="Can't listen"):
            on_a_thread(run_proxy(ProxySettings(upstream=("127.0.0.1:1",), port=port))).__enter__()
    with on_a_thread(run_proxy(ProxySettings(upstream=("127.0.0.1:1",)), (port, 0))) as proxy:
        assert URL(proxy.url).port == port
    # A server that is down just now will want its port back.
    with on_a_thread(run_proxy(ProxySettings(upstream=(f"localhost:{port}",)), (port, 0))) as proxy:
        assert URL(proxy.url).port != port
