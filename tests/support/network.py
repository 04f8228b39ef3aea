"""Certificates that taskctl would not make, and a link that can be cut or stalled."""

import contextlib
import datetime
import ipaddress
import socket
import threading
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import NameOID

LOOPBACK = "127.0.0.1"


def certificate(folder, name, signer="pki", trusts="pki", days=(-1, 1), with_rsa=False, before=()):
    """`name` is a common name, None, or a whole x509.Name. `before` comes first in the subject."""
    key = (
        rsa.generate_private_key(65537, 2048)
        if with_rsa
        else ec.generate_private_key(ec.SECP256R1())
    )
    authority = x509.load_pem_x509_certificate(Path(signer, "ca.crt").read_bytes())
    subject = name
    if not isinstance(name, x509.Name):
        parts = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, part) for part in before]
        parts += [x509.NameAttribute(NameOID.COMMON_NAME, name)] if name else []
        subject = x509.Name([*parts, x509.NameAttribute(NameOID.LOCALITY_NAME, "after")])
    now = datetime.datetime.now(datetime.UTC)
    dates = [now + datetime.timedelta(days=day) for day in days]
    host = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(LOOPBACK))])
    made = (
        x509.CertificateBuilder(authority.subject, subject, key.public_key(), 1)
        .not_valid_before(dates[0])
        .not_valid_after(dates[1])
        .add_extension(host, critical=False)
        .sign(
            serialization.load_pem_private_key(Path(signer, "ca.key").read_bytes(), None),
            hashes.SHA256(),
        )
    )
    pem = serialization.Encoding.PEM
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "ca.crt").write_bytes(Path(trusts, "ca.crt").read_bytes())
    Path(folder, "tls.crt").write_bytes(made.public_bytes(pem))
    Path(folder, "tls.key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return folder


class Server:
    """Gives each connection to `serve`, on a thread."""

    def __init__(self, serve):
        self.listener = socket.create_server((LOOPBACK, 0))
        self.url = f"tls+tcp://{LOOPBACK}:{self.listener.getsockname()[1]}"
        self.accepted = 0
        threading.Thread(target=self.accept, args=[serve], daemon=True).start()

    def accept(self, serve):
        def quietly(connection):
            with connection, contextlib.suppress(OSError):
                serve(connection)

        with contextlib.suppress(OSError):
            while True:
                connection = self.listener.accept()[0]
                self.accepted += 1
                threading.Thread(target=quietly, args=[connection], daemon=True).start()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


class Proxy(Server):
    """After so many bytes up or down, it cuts or stalls."""

    def __init__(self, url, up=None, down=None, stalls=False):
        self.port = int(url.rsplit(":", 1)[1])
        self.left = {"up": up, "down": down}
        self.stalls = stalls
        self.flowing = threading.Event()
        self.flowing.set()
        self.ends = []
        self.overshoot = 0  # the bytes more that it would have taken to pass that message
        super().__init__(self.serve)

    def serve(self, client):
        with socket.create_connection((LOOPBACK, self.port)) as worker:
            self.ends += [client, worker]
            for end in client, worker:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            back = threading.Thread(target=self.pump, args=[worker, client, "down"], daemon=True)
            back.start()
            self.pump(client, worker, "up")
            back.join()

    def pump(self, source, sink, way):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if self.left[way] is not None and len(data) > self.left[way]:
                    self.overshoot = len(data) - self.left[way]
                    self.left[way] = None
                    (self.flowing.clear if self.stalls else self.cut)()
                elif self.left[way] is not None:
                    self.left[way] -= len(data)
                self.flowing.wait()
                sink.sendall(data)
        self.flowing.wait()
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def cut(self):
        for end in self.ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.flowing.set()
        self.cut()
        super().close()
