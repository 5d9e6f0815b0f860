"""Redis, without persistence."""

from harness.base.model.launch import Launch, Login

PACKAGE = "redis-server"
PORT = 6379


def launch(login: Login, folder: str) -> Launch:
    command = ["redis-server", "--port", str(login.port), "--bind", "127.0.0.1", "-::1", "--dir", folder, "--save", ""]
    if login.user:
        command += [
            "--user",
            login.user,
            "on",
            f">{login.password}" if login.password else "nopass",
            "~*",
            "&*",
            "+@all",
        ]
    elif login.password:
        command += ["--requirepass", login.password]
    return Launch(name="redis", port=login.port, command=tuple(command))
