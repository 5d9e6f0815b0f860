# Base: conda-forge Python 3.12.15@sha256:bc3d98ec5b39aca4884ef35fb41448e1a33b58b848251f4e2086371e4255f8c4 (x86_64)
# The parent is named by the hashes of all that it holds. `repro export` writes a Dockerfile that stands alone.
FROM repro-harness:layer-273781e5da18adc6
# In this layer: redis==8.2.1
COPY layer/ /
USER 65532:65532
