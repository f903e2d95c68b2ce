"""A connection to one database of a Neo4j server, whose failures are clear messages."""

import logging
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

import neo4j
from neo4j import exceptions

from hetgraph.base.errors import HetgraphError

T = TypeVar("T")

SCHEMES = [f"{scheme}{security}" for scheme in ("bolt", "neo4j") for security in ("", "+s", "+ssc")]
RETRIES = 8

logging.getLogger("neo4j").addHandler(logging.NullHandler())


class OutOfMemory(HetgraphError):
    """The server refused a transaction for its size, and rolled it back."""


def checked_uri(uri: str) -> str:
    """The address of a server, refused without being repeated if it could hold a password."""
    if "@" in uri or "?" in uri:
        raise HetgraphError(
            "The Neo4j address must hold only a host and a port. Give credentials in NEO4J_USERNAME and NEO4J_PASSWORD."
        )
    try:
        parts = urlsplit(uri)
        valid = parts.scheme in SCHEMES and parts.hostname and parts.port != 0 and not parts.path.strip("/")
    except ValueError:
        valid = False
    if not valid:
        raise HetgraphError(
            "A Neo4j address looks like bolt://localhost:7687 or neo4j+s://HOST. Name a database in NEO4J_DATABASE."
        )
    return f"{parts.scheme}://{parts.netloc}"


class Connection:
    """Runs Cypher, from any thread. What is not given comes from NEO4J_USERNAME, NEO4J_PASSWORD and NEO4J_DATABASE."""

    def __init__(
        self, uri: str, username: str | None = None, password: str | None = None, database: str | None = None
    ) -> None:
        self.uri = checked_uri(uri)
        self.username = username or os.environ.get("NEO4J_USERNAME") or "neo4j"
        self.database = database or os.environ.get("NEO4J_DATABASE") or None
        password = password or os.environ.get("NEO4J_PASSWORD")
        self._has_password, self._reached = bool(password), False
        self._bookmarks = neo4j.GraphDatabase.bookmark_manager()
        self.driver = neo4j.GraphDatabase.driver(
            self.uri,
            auth=(self.username, password) if password else None,
            notifications_min_severity="OFF",
            telemetry_disabled=True,
            connection_timeout=10,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Connection to {self.uri}>"

    def close(self) -> None:
        """Close every socket."""
        self.driver.close()

    def read(self, query: str, /, **parameters: Any) -> list[neo4j.Record]:
        """The rows of a query, in a transaction in which the server refuses writes."""
        return self.transact(lambda transaction: list(transaction.run(query, parameters)))

    def write(self, query: str, /, **parameters: Any) -> list[neo4j.Record]:
        """The rows of a query that may write."""
        return self.transact(lambda transaction: list(transaction.run(query, parameters)), write=True)

    def transact(self, work: Callable[[neo4j.Transaction], T], write: bool = False) -> T:
        """Run `work` in one transaction, again from its start if it loses a deadlock or the like."""
        for attempt in count():
            with self.session(write) as session:
                try:
                    with session.begin_transaction() as transaction:
                        return work(transaction)
                except exceptions.TransientError as error:
                    if attempt == RETRIES or _out_of_memory(error) or not error.is_retryable():
                        raise
            time.sleep(random.uniform(0, 0.02 * 2**attempt))
        raise AssertionError

    @contextmanager
    def session(self, write: bool = False) -> Iterator[neo4j.Session]:
        """A session of the driver. Its errors leave the block as `HetgraphError`."""
        mode = neo4j.WRITE_ACCESS if write else neo4j.READ_ACCESS
        try:
            with self.driver.session(
                database=self.database, default_access_mode=mode, bookmark_manager=self._bookmarks
            ) as session:
                yield session
            self._reached = True
        except (exceptions.Neo4jError, exceptions.DriverError) as error:
            raise self._explained(error) from None

    def _explained(self, error: Exception) -> HetgraphError:
        where = f"Neo4j at {self.uri}"
        if isinstance(error, exceptions.ServiceUnavailable | exceptions.SessionExpired):
            if self._reached:
                return HetgraphError(f"Lost the connection to {where}. Once it is back, run the command again.")
            return HetgraphError(
                f"Cannot reach {where}. Check that the server is running and that this is its Bolt port."
            )
        if not isinstance(error, exceptions.Neo4jError):
            return HetgraphError(f"{where}: {error}")
        reason = (error.code or "").rpartition(".")[2]
        if reason == "Unauthorized" and not self._has_password:
            return HetgraphError(
                f"{where} needs a password. Set NEO4J_PASSWORD, and NEO4J_USERNAME if it is not neo4j."
            )
        if reason in ("Unauthorized", "AuthenticationRateLimit"):
            wait = " It has seen too many attempts, so wait a few seconds." * (reason != "Unauthorized")
            return HetgraphError(
                f"{where} refused the password of {self.username!r}. Check NEO4J_USERNAME and NEO4J_PASSWORD.{wait}"
            )
        if reason == "DatabaseNotFound":
            return HetgraphError(f"{where} has no database {self.database!r}. Check NEO4J_DATABASE.")
        if reason == "AccessMode":
            return HetgraphError("The query would change the database, which needs --write (in Python, write=True).")
        if _out_of_memory(error):
            return OutOfMemory(f"{where} ran out of memory: {error.message}")
        return HetgraphError(f"{where} answered: {error.message}")


def _out_of_memory(error: exceptions.Neo4jError) -> bool:
    return "Memory" in (error.code or "")
