"""PostgreSQL, with a cluster that is made anew in each run. Without a password, it trusts every connection."""

from harness.base.model.launch import Launch, Login

PACKAGE = "postgresql"
PORT = 5432


def launch(login: Login, folder: str) -> Launch:
    user, database, data = login.user or "postgres", login.database or login.user or "postgres", f"{folder}/data"
    access = [f"--pwfile={folder}/password", "--auth-host=scram-sha-256"] if login.password else ["--auth-host=trust"]
    initdb = ["initdb", "--no-sync", "--no-instructions", "--locale=C.UTF-8", "--auth-local=trust", *access]
    client = ["--host=/tmp", f"--port={login.port}", f"--username={user}"]
    return Launch(
        name="postgres",
        port=login.port,
        files={f"{folder}/password": login.password or ""},
        before=(*initdb, "--wal-segsize=1", f"--username={user}", f"--pgdata={data}"),
        command=("postgres", "-D", data, "-p", str(login.port), "-k", "/tmp", "-F", "-c", "listen_addresses=*"),
        ready=("pg_isready", *client) if database == "postgres" else ("createdb", *client, "--", database),
    )
