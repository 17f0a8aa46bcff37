"""Google's token services as one mock, with credentials files that point at it; a certificate; and a real proxy."""

import base64
import datetime
import json
import os
import signal
import ssl
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from support.command import DEPS
from support.emulators import EMULATOR_PYTHON, await_port, free_port, running
from support.web import Reply, WebServer

ROBOT = "robot@key-project.iam.gserviceaccount.com"
OPENSSL = DEPS / "build/bin/openssl"


@dataclass
class Keys:
    """A self-signed certificate for 127.0.0.1. Its key also serves as a service account's."""

    certificate: Path
    key: Path

    def context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.key)
        return context


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    words = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert"
    subprocess.run([OPENSSL, *words.split()], cwd=folder, check=True, capture_output=True)
    return Keys(folder / "cert", folder / "key")


class TokenService(WebServer):
    """OAuth's token endpoint, the Security Token Service, IAM Credentials and the metadata server."""

    def __init__(self, keys, tls=None):
        super().__init__(tls)
        self.keys = keys
        self.lifetime = 3600
        self.owners = {}  # Whom each token that is still good stands for.
        self.issued = 0
        self.faults = []  # Replies for the next requests.

    def accepts(self, owner):
        return lambda token: self.owners.get(token) == owner

    def file(self, kind, **members):
        """The text of a credentials file."""
        common = {
            "service_account": {
                "project_id": "key-project",
                "client_email": ROBOT,
                "private_key_id": "1",
                "private_key": self.keys.key.read_text(),
                "token_uri": f"{self.url}/token",
            },
            "authorized_user": {
                "client_id": "client",
                "client_secret": "secret-of-client",
                "refresh_token": "secret-of-user",
                "token_uri": f"{self.url}/token",
            },
            "external_account": {
                "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/ci",
                "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
                "token_url": f"{self.url}/token",
                "credential_source": {"url": f"{self.url}/subject"},
            },
        }
        return json.dumps({"type": kind} | common.get(kind, {}) | members)

    def impersonation_url(self, account):
        return f"{self.url}/v1/projects/-/serviceAccounts/{account}:generateAccessToken"

    def _issue(self, owner):
        self.issued += 1
        self.owners[token := f"secret-token-{self.issued}"] = owner
        return {"access_token": token, "token_type": "Bearer", "expires_in": self.lifetime}

    def _grant(self, form):
        if form["grant_type"].endswith("jwt-bearer"):
            return self._issue(json.loads(base64.urlsafe_b64decode(form["assertion"].split(".")[1] + "=="))["iss"])
        if form["grant_type"].endswith("token-exchange"):
            kind = {"issued_token_type": "urn:ietf:params:oauth:token-type:access_token"}
            return self._issue(form["subject_token"]) | kind
        assert form["refresh_token"] == "secret-of-user"
        return self._issue("user")

    def _metadata(self, request):
        assert request.headers["metadata-flavor"] == "Google"
        answers = {
            "token": lambda: self._issue("machine"),
            "default": lambda: {"email": "machine@example.com", "scopes": []},
            "project-id": lambda: b"machine-project",
        }
        answer = answers.get(request.path.rstrip("/").rpartition("/")[2])
        return Reply(200, answer()) if answer else Reply(404)

    def handle(self, request):
        if self.faults:
            return self.faults.pop(0)
        if request.path == "/token":
            return Reply(200, self._grant(request.form))
        if request.path == "/subject":
            return Reply(200, b"pipeline")
        if request.path.startswith("/computeMetadata/"):
            return self._metadata(request)
        source = self.owners[request.headers["authorization"].removeprefix("Bearer ")]
        account = request.path.removesuffix(":generateAccessToken").rpartition("/")[2]
        expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=self.lifetime)
        token = self._issue(f"{source} as {account}")["access_token"]
        return Reply(200, {"accessToken": token, "expireTime": f"{expiry:%Y-%m-%dT%H:%M:%SZ}"})


@pytest.fixture
def tokens(keys, monkeypatch):
    """The mock. It is also every other address at which a token could be sought, so that none leaves this machine."""
    with TokenService(keys) as service:
        monkeypatch.setenv("GCE_METADATA_HOST", f"127.0.0.1:{service.port}")
        monkeypatch.setenv("CLOUDSDK_API_ENDPOINT_OVERRIDES_IAMCREDENTIALS", service.url)
        monkeypatch.setenv("https_proxy", service.url)
        yield service


@dataclass
class Proxy:
    url: str  # With its password.
    log: Path
    start: int = 0

    def forget(self):
        self.start = len(self.log.read_text())

    def reached(self, urls):
        """Whether it has been to all those servers since it last forgot. It logs a connection just after its end."""
        for _ in range(500):
            if all(url.partition("://")[2] in self.log.read_text()[self.start :] for url in urls):
                return True
            time.sleep(0.02)
        return False


@pytest.fixture
def proxy(tmp_path):
    port, log = free_port(), tmp_path / "proxy.log"
    words = [EMULATOR_PYTHON, "-m", "proxy", "--hostname", "127.0.0.1", "--port", port, "--threaded"]
    words += ["--num-acceptors", 1, "--basic-auth", "user:secret-of-proxy"]
    with running(words, log, env=os.environ | {"HOME": str(tmp_path)}, process_group=0) as process:
        await_port(port, process, log)
        yield Proxy(f"http://user:secret-of-proxy@127.0.0.1:{port}", log)
        os.killpg(process.pid, signal.SIGKILL)
