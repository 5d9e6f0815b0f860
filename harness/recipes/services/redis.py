"""Redis, without persistence."""

from harness.base.model.launch import Launch, Login

PACKAGE = "redis-server"
PORT = 6379
# The ACL rules for every key, channel and command.
_ALL_PERMISSIONS = ("~*", "&*", "+@all")


def launch(login: Login, folder: str) -> Launch:
    command = ["redis-server", "--port", str(login.port), "--bind", "127.0.0.1", "-::1", "--dir", folder, "--save", ""]
    if login.user:
        password_rule = f">{login.password}" if login.password else "nopass"
        command += ["--user", login.user, "on", password_rule, *_ALL_PERMISSIONS]
    elif login.password:
        command += ["--requirepass", login.password]
    return Launch(name="redis", port=login.port, command=tuple(command))
