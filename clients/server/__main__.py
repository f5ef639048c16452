"""The embedded server. The supervisor hands it the home and a listening socket."""

import socket
import sys

from outlast.base import garbage
from outlast.base.home import Home
from outlast.workers.stack import access

garbage.collect_seldom()

from outlast.clients.server.app import serve  # noqa: E402

home = Home.open(sys.argv[1])
serve(home, socket.socket(fileno=int(sys.argv[2])), access.password(home), lambda: access.lent_environment(home))
