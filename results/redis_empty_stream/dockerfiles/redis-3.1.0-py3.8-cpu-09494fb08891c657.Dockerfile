# Base: conda-forge Python 3.8.20@sha256:e8ce1e28f99e472681c62bee7428846a52436cbe882faf649a3ea9f62808e95f (x86_64)
# The parent is named by the hashes of all that it holds. `repro export` writes a Dockerfile that stands alone.
FROM repro-harness:layer-0cb5436fa2fd7dc3
# In this layer: redis==3.1.0
COPY layer/ /
USER 65532:65532
