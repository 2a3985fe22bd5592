"""A user's own proxy, behind which AWS has its real host names and checks every signature.

Usage: internet.py AWS_URL CLUSTER_URL. It reads internet.pem and internet.key, writes its port to
`port`, and logs each request to `requests`. botocore is the judge of a signature.
"""

import base64
import hashlib
import http.client
import os
import re
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from botocore.auth import S3SigV4Auth, SigV4Auth, SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

SECRETS = {os.environ["AWS_ACCESS_KEY_ID"]: os.environ["AWS_SECRET_ACCESS_KEY"]}
LOGIN = "Basic " + base64.b64encode(b"user:open sesame").decode()
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
TLS.load_cert_chain("internet.pem", "internet.key")
REFUSAL = "<ErrorResponse><Error><Code>{}</Code><Message>no</Message></Error></ErrorResponse>"


def fault_in(request, scope, signature, date, query=False):
    key, _, region, service, _ = scope.split("/")
    if key not in SECRETS:
        return "InvalidClientTokenId"
    sort = SigV4QueryAuth if query else S3SigV4Auth if service == "s3" else SigV4Auth
    judge = sort(Credentials(key, SECRETS[key]), service, region)
    request.context["timestamp"] = date
    expected = judge.signature(
        judge.string_to_sign(request, judge.canonical_request(request)), request
    )
    return None if expected == signature else "SignatureDoesNotMatch"


class Server(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_CONNECT(self):
        if self.headers["Proxy-Authorization"] != LOGIN:
            return self.reply(407, {}, b"")
        self.send_response(200)
        self.end_headers()
        self.request = TLS.wrap_socket(self.request, server_side=True)
        self.setup()
        self.close_connection = False

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while not chunks or chunks[-1]:
            size = int(self.rfile.readline(), 16)
            chunks.append(self.rfile.read(size + 2)[:size])
        return b"".join(chunks)

    def fault(self, body):
        fields = dict(re.findall(r"(\w+)=([^, ]+)", self.headers["Authorization"] or ""))
        if "Credential" not in fields:
            return "MissingAuthenticationToken"
        names = fields["SignedHeaders"].split(";")
        stated = self.headers["x-amz-content-sha256"] or "PAYLOAD"
        if "PAYLOAD" not in stated and stated != hashlib.sha256(body).hexdigest():
            return "XAmzContentSHA256Mismatch"
        if any(
            it.lower().startswith("x-amz-") and it.lower() not in [*names, "x-amz-user-agent"]
            for it in self.headers
        ):
            return "AccessDenied"
        url = urlsplit(f"https://{self.headers['Host']}{self.path}")
        headers = {name: ",".join(self.headers.get_all(name)) for name in names}
        parameters = parse_qsl(url.query, keep_blank_values=True)
        request = AWSRequest(
            self.command, url._replace(query="").geturl(), headers, body, parameters
        )
        return fault_in(
            request, fields["Credential"], fields["Signature"], self.headers["x-amz-date"]
        )

    def token_fault(self):
        token = self.headers["Authorization"].removeprefix("Bearer k8s-aws-v1.")
        url = urlsplit(base64.urlsafe_b64decode(token + "==").decode())
        fields = dict(parse_qsl(url.query))
        signature, headers = fields.pop("X-Amz-Signature"), {"x-k8s-aws-id": "main"}
        request = AWSRequest("GET", url._replace(query="").geturl(), headers, params=fields)
        return fault_in(request, fields["X-Amz-Credential"], signature, fields["X-Amz-Date"], True)

    def answer(self):
        host, body = self.headers["Host"], self.body()
        is_a_cluster = host.endswith(".eks.amazonaws.com")
        if not host.endswith(".amazonaws.com"):
            return self.reply(200, {}, b"welcome")
        fault = self.token_fault() if is_a_cluster else self.fault(body)
        with Path("requests").open("a") as log:
            print(self.command, host, fault or "signed", file=log)
        if fault:
            return self.reply(403, {"x-amzn-errortype": fault}, REFUSAL.format(fault).encode())
        bucket = re.match(r"(.+)\.s3\.", host)
        hops = ("host", "transfer-encoding", "content-length", "expect")
        headers = {name: it for name, it in self.headers.items() if name.lower() not in hops}
        server = http.client.HTTPConnection(urlsplit(sys.argv[2 if is_a_cluster else 1]).netloc)
        server.request(
            self.command, f"/{bucket[1]}{self.path}" if bucket else self.path, body, headers
        )
        reply = server.getresponse()
        content = reply.read()
        if issued := re.search(
            rb"<AccessKeyId>(.*?)<.*<SecretAccessKey>(.*?)<", content, re.DOTALL
        ):
            SECRETS[issued[1].decode()] = issued[2].decode()
        self.reply(reply.status, dict(reply.getheaders()), content)

    def reply(self, status, headers, body):
        self.send_response_only(status)
        for name, value in (headers | {"content-length": len(body)}).items():
            if name != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass

    do_GET = do_HEAD = do_PUT = do_POST = do_PATCH = do_DELETE = answer


server = ThreadingHTTPServer(("127.0.0.1", 0), Server)
Path("port.new").write_text(str(server.server_port))
Path("port.new").rename("port")
server.serve_forever()
