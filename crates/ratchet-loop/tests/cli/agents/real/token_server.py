"""Grants every token refresh, directly or as a proxy that passes nothing on. Prints its port."""

import json
import ssl
import subprocess
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

subprocess.run(
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    " -subj /CN=mock -addext subjectAltName=DNS:platform.claude.com,DNS:api.anthropic.com",
    shell=True,
    check=True,
    capture_output=True,
)
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
TLS.load_cert_chain("cert.pem", "key.pem")
GRANT = {"access_token": "new-access", "refresh_token": "new-refresh", "expires_in": 28800}


class Handler(BaseHTTPRequestHandler):
    def do_CONNECT(self) -> None:
        self.send_response(200)
        self.end_headers()
        Handler(TLS.wrap_socket(self.connection, server_side=True), self.client_address, self.server)

    def do_GET(self) -> None:
        self.send_error(404)

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        time.sleep(1)  # The CLI must not exit before a slow answer.
        body = json.dumps({**GRANT, "scope": "user:inference user:profile"}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
