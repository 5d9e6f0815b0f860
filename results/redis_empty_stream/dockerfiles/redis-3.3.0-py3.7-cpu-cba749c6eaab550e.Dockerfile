# Base: conda-forge Python 3.7.12@sha256:a11b6b7b1b00ed53ece5a7d9b01cb030bfc8e9de6aee30c86fd94dcbd2c709d9 (x86_64)
# The parent is named by the hashes of all that it holds. `repro export` writes a Dockerfile that stands alone.
FROM repro-harness:layer-c532fe6858961499
# In this layer: redis==3.3.0
COPY layer/ /
USER 65532:65532
