"""Serve Rucio's own application on the loopback port given. Runs in the server's environment, with RUCIO_CONFIG set."""

import sys

from cheroot.wsgi import Server
from rucio.db.sqla import session, util
from sqlalchemy import inspect

if not inspect(session.get_engine()).has_table("accounts"):
    util.build_database()
    util.create_base_vo()
    util.create_root_account()

from rucio.web.rest.flaskapi.v1.main import application

Server(("127.0.0.1", int(sys.argv[1])), application, numthreads=16, request_queue_size=128).safe_start()
