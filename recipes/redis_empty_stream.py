"""Ask Redis about a stream whose entries have all been trimmed away."""

import redis


def describe_emptied_stream():
    client = redis.Redis()
    client.xadd("readings", {"celsius": 21})
    client.xtrim("readings", maxlen=0, approximate=False)
    assert client.xinfo_stream("readings")["length"] == 0


def describe_filled_stream():
    client = redis.Redis()
    client.xadd("readings", {"celsius": 21})
    assert client.xinfo_stream("readings")["length"] == 1
