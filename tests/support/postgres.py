"""Debian's PostgreSQL on loopback, with its data in a temporary folder."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from glob import glob

import psycopg

from tests.support.daemon import eventually, free_port
from tests.support.outside import missing

PASSWORD = "s3cr3t@Pa:ss"


class Postgres:
    def __enter__(self):
        self._programs = max(glob("/usr/lib/postgresql/*/bin"), default=None) or missing("PostgreSQL")
        self._folder = tempfile.mkdtemp()  # pytest's own is closed to other users
        self._as_user = {"cwd": self._folder}
        if os.geteuid() == 0:  # which it refuses to run as
            shutil.chown(self._folder, "postgres")
            self._as_user["user"] = "postgres"
        with open(f"{self._folder}/password", "w") as file:
            file.write(PASSWORD)
        options = ["-D", "data", "-U", "monitor", "-A", "password", "--pwfile=password", "-E", "UTF8", "--no-sync"]
        subprocess.run([f"{self._programs}/initdb", *options], check=True, capture_output=True, **self._as_user)
        self.port = free_port()
        self.url = f"postgresql://monitor:s3cr3t%40Pa%3Ass@127.0.0.1:{self.port}/postgres"
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        def is_up():
            with suppress(psycopg.OperationalError):
                return self.execute("select 1")

        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]
        self._process = subprocess.Popen(
            [f"{self._programs}/postgres", *options], stderr=subprocess.DEVNULL, **self._as_user
        )
        eventually(is_up)

    def stop(self):
        self._process.send_signal(signal.SIGINT)  # which ends every session at once
        self._process.wait()

    def execute(self, sql):
        with psycopg.connect(self.url, autocommit=True) as connection:
            result = connection.execute(sql)
            return result.fetchall() if result.description else None
