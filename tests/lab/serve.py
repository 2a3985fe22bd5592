"""Runs the lab's servers on loopback until standard input closes.

Prints one line of JSON with the addresses once every server answers.
"""

import json
import os
import secrets
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path

from install import ensure

START_TIMEOUT_SECONDS = 120
# Every controller that is on by default, and the two that are off and need no nodes.
CONTROLLERS = "*,bootstrap-signer-controller,token-cleaner-controller"
# Only service accounts are logged, so that a test has an identity of its own and a benchmark no log.
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
}


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [int(it.getsockname()[1]) for it in sockets]


def write_kubeconfig(path: Path, server: str, token: str) -> None:
    cluster = {"server": server, "insecure-skip-tls-verify": True}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "lab", "user": {"token": token}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
    }
    path.write_text(json.dumps(config))


class Lab:
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder = folder
        self.stack = stack
        self.token = secrets.token_hex(16)
        self.servers: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, program: Path, *flags: str, env: dict[str, str] | None = None) -> None:
        # The servers see none of the user's credentials or proxy settings.
        own = {"PATH": os.defpath, "HOME": str(self.folder), "TMPDIR": str(self.folder)}
        with (self.folder / f"{program.name}.log").open("w") as log:
            server = subprocess.Popen(
                [program, *flags],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=own | (env or {}),
                start_new_session=True,
            )
        self.servers[program.name] = server
        self.stack.callback(server.wait)
        self.stack.callback(server.kill)

    def await_answer(self, url: str) -> None:
        context = ssl.create_default_context()
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        )
        request = urllib.request.Request(url, headers={"Authorization": f"Bearer {self.token}"})
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            for name, server in self.servers.items():
                if server.poll() is not None:
                    sys.exit(f"lab: {name} exited:\n{(self.folder / f'{name}.log').read_text()}")
            try:
                opener.open(request, timeout=5).close()
                return
            except OSError:
                time.sleep(0.1)
        sys.exit(f"lab: {url} did not answer in {START_TIMEOUT_SECONDS} s")

    def start_aws(self, port: int) -> str:
        settings = {
            "BIND_HOST": "127.0.0.1",
            "GATEWAY_PORT": str(port),
            "SFTP_ENABLED": "0",
            "IOT_MTLS_ENABLED": "0",
            "LOG_LEVEL": "WARNING",
            # With a Docker engine in reach, ministack removes containers that it takes for its own.
            "DOCKER_HOST": "unix:///nonexistent",
        }
        self.start(ensure("aws") / "ministack", env=settings)
        return f"http://127.0.0.1:{port}"

    def start_cluster(self, port: int, etcd_port: int, peer_port: int) -> str:
        programs = ensure("kubernetes")
        etcd, peer = (f"http://127.0.0.1:{it}" for it in (etcd_port, peer_port))
        self.start(
            programs / "etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )
        (self.folder / "tokens.csv").write_text(f"{self.token},lab-admin,1,system:masters\n")
        key = self.folder / "accounts.pem"
        curve = ("-name", "prime256v1", "-genkey", "-noout")
        subprocess.run([programs / "openssl", "ecparam", *curve, "-out", key], check=True)
        signer = ("-x509", "-subj", "/CN=lab", "-key", key, "-out", self.folder / "signer.crt")
        subprocess.run([programs / "openssl", "req", *signer], check=True)
        (self.folder / "audit.json").write_text(json.dumps(AUDIT_POLICY))
        self.start(
            programs / "kube-apiserver",
            "--audit-policy-file=audit.json",
            "--audit-log-path=audit.log",
            f"--etcd-servers={etcd}",
            f"--secure-port={port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=127.96.0.0/20",
            "--authorization-mode=RBAC",
            "--token-auth-file=tokens.csv",
            "--cert-dir=certificates",
            "--service-account-issuer=https://127.0.0.1",
            "--service-account-key-file=accounts.pem",
            "--service-account-signing-key-file=accounts.pem",
        )
        server = f"https://127.0.0.1:{port}"
        self.await_answer(f"{server}/readyz")
        write_kubeconfig(self.folder / "kubeconfig", server, self.token)
        self.start(
            programs / "kube-controller-manager",
            "--kubeconfig=kubeconfig",
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
            f"--controllers={CONTROLLERS}",
            "--service-account-private-key-file=accounts.pem",
            "--root-ca-file=certificates/apiserver.crt",
            "--cluster-signing-cert-file=signer.crt",
            "--cluster-signing-key-file=accounts.pem",
        )
        self.await_answer(f"{server}/api/v1/namespaces/default/serviceaccounts/default")
        return server


def main() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda *_: sys.exit(1))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="quittance-lab-")))
        lab = Lab(folder, stack)
        aws_port, *cluster_ports = free_ports(4)
        aws = lab.start_aws(aws_port)
        cluster = lab.start_cluster(*cluster_ports)
        lab.await_answer(f"{aws}/_ministack/health")
        kubeconfig = str(folder / "kubeconfig")
        addresses = {"aws": aws, "cluster": cluster, "token": lab.token, "kubeconfig": kubeconfig}
        addresses["audit_log"] = str(folder / "audit.log")
        print(json.dumps(addresses), flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
