# yaml-language-server: $schema=recipe.schema.json
title: xinfo_stream raises TypeError for a stream with no entries
source: https://github.com/redis/redis-py/issues/1135
cause: The reply's first and last entry are nil, and the parser indexes them.
probe: redis_empty_stream.py:describe_emptied_stream
matrix:
  redis: [">=3.1,<3.3.2", latest]
python: auto
services: [redis]
symptom:
  raises: TypeError
  at: parse_xinfo_stream
controls: describe_filled_stream
