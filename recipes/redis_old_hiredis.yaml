# yaml-language-server: $schema=recipe.schema.json
title: redis-py says that hiredis is not installed when an older one is
source: https://github.com/redis/redis-py/issues/3663
probe: redis_old_hiredis.py:round_trip
matrix:
  redis: ">=6.1,<7"
pins:
  hiredis: 3.0.0
services: [redis]
symptom:
  raises: RedisError
  message: Hiredis is not installed
workarounds:
  upgrade hiredis:
    pins: {hiredis: 3.2.1}
