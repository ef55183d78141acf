"""A real kube-apiserver on its own etcd. It has no nodes, so it validates and stores, and runs nothing."""

import http.client
import json
import secrets
import socket
import ssl
from contextlib import contextmanager

from tests.support.certificates import self_signed
from tests.support.daemon import free_port
from tests.support.outside import program
from tests.support.servers import server


class Cluster:
    def __init__(self, certificate):
        self.port, self.token = free_port(), secrets.token_hex()
        self._trust = ssl.create_default_context(cafile=certificate)

    def request(self, method, path, content=None):
        """Returns the status and the answer's text."""
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self._trust, timeout=60)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            connection.request(method, path, content and json.dumps(content), headers)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def create(self, resource, namespace=None):
        """Returns why the resource was refused, or None. An unknown field is refused too."""
        version = resource["apiVersion"]
        group = "/api/v1" if version == "v1" else f"/apis/{version}"
        scope = f"/namespaces/{namespace}" if namespace else ""
        path = f"{group}{scope}/{resource['kind'].lower()}s?fieldValidation=Strict"
        status, answer = self.request("POST", path, resource)
        return None if status == 201 else answer


@contextmanager
def cluster(folder):
    certificate, key = self_signed(folder)
    api, store_port = Cluster(certificate), free_port()
    store, peer = f"http://127.0.0.1:{store_port}", f"http://127.0.0.1:{free_port()}"
    (folder / "tokens.csv").write_text(f"{api.token},test,test,system:masters\n")
    etcd = [
        program("etcd"),
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    ]
    apiserver = [
        program("kube-apiserver"),
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",  # it would refuse a loopback address
        f"--secure-port={api.port}",
        f"--tls-cert-file={certificate}",
        f"--tls-private-key-file={key}",
        f"--token-auth-file={folder}/tokens.csv",
        "--authorization-mode=RBAC",
        f"--service-account-issuer=https://127.0.0.1:{api.port}",
        f"--service-account-key-file={certificate}",
        f"--service-account-signing-key-file={key}",
        "--service-cluster-ip-range=10.0.0.0/24",  # numbers for Services to hold; nothing is sent to them
        "--disable-admission-plugins=ServiceAccount",  # no controller runs to create the accounts
    ]
    with (
        server(etcd, folder / "etcd.log", lambda: not socket.create_connection(("127.0.0.1", store_port)).close()),
        server(apiserver, folder / "apiserver.log", lambda: api.request("GET", "/readyz")[0] == 200),
    ):
        yield api
