# Base: conda-forge Python 3.12.15@sha256:bc3d98ec5b39aca4884ef35fb41448e1a33b58b848251f4e2086371e4255f8c4 (x86_64)
# In the parent: pyarrow==19.0.0
# In the parent: numpy==2.2.3
# In the parent: pandas==2.2.3
# In the parent: aiohappyeyeballs==2.4.6
# In the parent: aiohttp==3.11.12
# In the parent: aiosignal==1.3.2
# In the parent: attrs==25.1.0
# In the parent: certifi==2025.1.31
# In the parent: charset-normalizer==3.4.1
# In the parent: dill==0.3.8
# In the parent: filelock==3.17.0
# In the parent: frozenlist==1.5.0
# In the parent: fsspec==2024.12.0
# In the parent: huggingface-hub==0.28.1
# In the parent: idna==3.10
# In the parent: multidict==6.1.0
# In the parent: multiprocess==0.70.16
# In the parent: packaging==24.2
# In the parent: propcache==0.2.1
# In the parent: python-dateutil==2.9.0.post0
# In the parent: pytz==2025.1
# In the parent: pyyaml==6.0.2
# In the parent: requests==2.32.3
# In the parent: six==1.17.0
# In the parent: tqdm==4.67.1
# In the parent: typing-extensions==4.12.2
# In the parent: tzdata==2025.1
# In the parent: urllib3==2.3.0
# In the parent: xxhash==3.5.0
# In the parent: yarl==1.18.3
# The parent is named by the hashes of all that it holds. `repro export` writes a Dockerfile that stands alone.
FROM repro-harness:layer-0303ed4a734a31b0
# In this layer: datasets==3.3.0
COPY layer/ /
USER 65532:65532
