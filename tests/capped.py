"""Runs commands under a cap on memory: a JSON list of them in, and a line for each out."""

import io
import json
import resource
import sys
import time
from contextlib import redirect_stderr, redirect_stdout

from secateur.cli import main

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]),) * 2)
    for arguments in json.load(sys.stdin):
        start = time.process_time()
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as error:
            status = main(arguments)
        seconds = time.process_time() - start
        print(json.dumps([status, out.getvalue(), error.getvalue(), seconds]), flush=True)
