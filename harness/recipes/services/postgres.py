"""PostgreSQL, with a new cluster in each run. Without a password, it trusts every connection."""

from harness.base.model.launch import Launch, Login

PACKAGE = "postgresql"
PORT = 5432


def launch(login: Login, folder: str) -> Launch:
    user = login.user or "postgres"
    database = login.database or user
    data_folder = f"{folder}/data"
    password_file = f"{folder}/password"

    initdb = ["initdb", "--no-sync", "--no-instructions", "--locale=C.UTF-8", "--auth-local=trust"]
    if login.password:
        initdb += [f"--pwfile={password_file}", "--auth-host=scram-sha-256"]
    else:
        initdb += ["--auth-host=trust"]
    initdb += ["--wal-segsize=1", f"--username={user}", f"--pgdata={data_folder}"]

    connection = ["--host=/tmp", f"--port={login.port}", f"--username={user}"]
    ready = ["pg_isready", *connection]
    if database != "postgres":
        # initdb makes only the database "postgres". Making another succeeds once the server is ready.
        ready = ["createdb", *connection, "--", database]

    return Launch(
        name="postgres",
        port=login.port,
        files={password_file: login.password or ""},
        before=tuple(initdb),
        command=("postgres", "-D", data_folder, "-p", str(login.port), "-k", "/tmp", "-F", "-c", "listen_addresses=*"),
        ready=tuple(ready),
    )
