"""Store a value and read it back, with an old hiredis installed beside the client."""

import redis
import redis.asyncio


async def round_trip():
    assert redis.Redis().set("colour", "green")
    assert await redis.asyncio.Redis().get("colour") == b"green"
