"""A WSGI application on loopback, in threads of this process."""

import threading
from contextlib import contextmanager

from cheroot.wsgi import Server


@contextmanager
def serving(application, tls=None):
    """Yield the server's address. `tls` is a cheroot SSL adapter."""
    server = Server(("127.0.0.1", 0), application, numthreads=16, request_queue_size=256, shutdown_timeout=1)
    server.ssl_adapter = tls
    server.keep_alive_conn_limit = 100
    server.prepare()
    thread = threading.Thread(target=server.serve, daemon=True)
    thread.start()
    try:
        yield f"{'https' if tls else 'http'}://127.0.0.1:{server.bind_addr[1]}"
    finally:
        server.stop()
        thread.join()
