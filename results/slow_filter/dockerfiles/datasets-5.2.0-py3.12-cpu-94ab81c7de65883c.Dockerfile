# Base: conda-forge Python 3.12.15@sha256:bc3d98ec5b39aca4884ef35fb41448e1a33b58b848251f4e2086371e4255f8c4 (x86_64)
# In the parent: pyarrow==26.0.1
# In the parent: numpy==2.5.4
# In the parent: pandas==3.1.1
# In the parent: hf-xet==1.8.0
# In the parent: anyio==4.16.0
# In the parent: click==8.5.1
# In the parent: dill==0.4.1
# In the parent: filelock==4.2.10
# In the parent: fsspec==2026.9.0
# In the parent: h11==0.16.0
# In the parent: httpcore2==2.16.0
# In the parent: httpx2==2.16.0
# In the parent: huggingface-hub==2.4.0
# In the parent: idna==3.20
# In the parent: multiprocess==0.70.19
# In the parent: packaging==26.3
# In the parent: python-dateutil==4.0.0
# In the parent: pyyaml==6.0.3
# In the parent: tqdm==4.70.1
# In the parent: truststore==0.10.5
# In the parent: typing-extensions==4.16.0
# In the parent: tzdata==2026.6
# In the parent: xxhash==4.1.0
# The parent is named by the hashes of all that it holds. `repro export` writes a Dockerfile that stands alone.
FROM repro-harness:layer-f54ad78c0553a2b7
# In this layer: datasets==5.2.0
COPY layer/ /
USER 65532:65532
