"""Who the labelling page's server answers, and what it does with a request that comes twice."""

import http.client
import json
import sys
from urllib.parse import urlsplit

import psutil
import pytest

from tests.support.browser import labelling
from tests.support.in_process import without_cluster
from tests.support.project import Project, cli, wait_until


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("served")).with_images().configure(labels=None)
    with pytest.MonkeyPatch.context() as patch:
        without_cluster(patch)
        project.run()
    return project


@pytest.fixture(scope="module")
def served(collection):
    """Its browser only notes the address that it is given."""
    note = f"{sys.executable} -c \"import sys; print(sys.argv[1], file=open(sys.argv[2], 'w'))\""
    with labelling(collection.job, browser=f"{note} %s {collection.folder / 'opened'}") as server:
        yield server


def ask(served, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", served.port)
    content = body if body is None or isinstance(body, bytes) else json.dumps(body)
    path = path.replace("TOKEN", served.token)
    connection.request("GET" if body is None else "POST", path, content, headers)
    response = connection.getresponse()
    response.content = response.read()
    return response


def call(served, name, **arguments):
    response = ask(served, f"/TOKEN/api/{name}", arguments)
    assert response.status == 200, response.content
    return json.loads(response.content)


def giving(key, name, *ids):
    return {"key": key, "steps": [{"action": "give", "ids": ids, "name": name}]}


ROUTES = {
    "/?token=TOKEN": None,
    "/TOKEN/scripts/main.js": None,
    "/TOKEN/thumbnail?id=down/0.png&side=96&outline=true&limits=[]": None,
    "/TOKEN/pixels?id=down/0.png&wide=false&axis=0&slice=-1": None,
    "/TOKEN/api/summary": {},
}


@pytest.mark.parametrize(("path", "body"), ROUTES.items())
def test_every_route_needs_the_token_and_a_local_host_and_origin(served, path, body):
    answer = ask(served, path, body)
    assert answer.status == 200 and not answer.getheader("Set-Cookie")
    assert answer.getheader("Referrer-Policy") == "no-referrer"
    assert "default-src 'none'" in answer.getheader("Content-Security-Policy")
    for token in ("", "wrong", served.token[:-1], "%C3%A9"):
        assert ask(served, path.replace("TOKEN", token), body).status == 403
    for host in ("example.org", f"localhost.example.org:{served.port}", "127.0.0.1.example.org"):
        assert ask(served, path, body, Host=host).status == 403
    for origin in ("https://example.org", "null", f"http://127.0.0.1:{served.port + 1}"):
        assert ask(served, path, body, Origin=origin).status == 403
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert ask(served, path, body, **tunnel).status == 200


def test_a_refused_request_changes_nothing(served):
    change = giving("foreign", "foreign", "down/0.png")
    assert ask(served, "/wrong/api/change", change).status == 403
    assert ask(served, "/TOKEN/api/change", change, Origin="https://example.org").status == 403
    assert "foreign" not in dict(call(served, "summary")["classes"])


def test_it_listens_on_loopback_alone_and_serves_no_other_files(served):
    sockets = psutil.Process(served.process.pid).net_connections()
    assert [one.laddr.ip for one in sockets if one.status == "LISTEN"] == ["127.0.0.1"]
    for path in ("/", "/TOKEN/scripts/../../labeller.py", "/TOKEN/page.html"):
        assert ask(served, path).status == 403


def test_the_browser_is_started_with_a_ticket_that_works_once(served, collection):
    note = collection.folder / "opened"
    address = wait_until(lambda: note.exists() and note.read_text().strip())
    assert served.token not in address
    path = f"/?{urlsplit(address).query}"
    assert ask(served, path).getheader("Location") == f"/?token={served.token}"
    assert ask(served, path).status == 403


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("view", b"[not json"),
        ("view", {"name": "none such"}),
        ("view", {"name": "similar", "of": "none such.png"}),
        ("offers", {"count": "many"}),
        ("refresh", {}),
        ("change", {"key": "bad", "steps": [{"action": "refresh"}]}),
        ("undo", {"key": "bad", "undoes": "never made"}),
    ],
)
def test_a_mistaken_request_is_told_so(served, name, body):
    assert ask(served, f"/TOKEN/api/{name}", body).status == 400


def test_a_huge_request_is_refused_unread(served):
    assert ask(served, "/TOKEN/api/items", b"", **{"Content-Length": str(10**9)}).status == 400


def test_a_change_that_is_sent_again_is_done_once(served):
    first = giving("first", "one", "down/1.png")
    call(served, "change", **first)
    call(served, "change", **giving("second", "two", "down/1.png"))
    call(served, "change", **first)
    assert call(served, "items", ids=["down/1.png"])[0]["label"] == "two"
    for _ in range(2):
        call(served, "undo", key="third", undoes="second")
        assert call(served, "items", ids=["down/1.png"])[0]["label"] == "one"


def test_a_taken_port_or_a_wrong_job_is_told_in_the_terminal(served, collection):
    def refusal(*arguments):
        return cli("label", *arguments, "--no-browser", status=2).err

    assert f"cannot use port {served.port}" in refusal(collection.job, "--port", served.port)
    assert "cannot read the job file" in refusal(collection.folder / "other.toml")


@pytest.mark.slow
def test_two_servers_keep_apart_and_neither_logs_its_token(served, collection):
    with labelling(collection.job) as other:
        assert other.port != served.port
        assert ask(other, f"/?token={served.token}").status == 403
        assert ask(other, "/TOKEN/api/view", b"\xff").status == 400
        assert ask(other, "/TOKEN/thumbnail?id=%ff").status == 400
        assert call(other, "summary")["items"] == call(served, "summary")["items"] == 12
        other.kill()
        assert other.token not in other.process.stderr.read()
