# Base: conda-forge Python 3.12.15@sha256:bc3d98ec5b39aca4884ef35fb41448e1a33b58b848251f4e2086371e4255f8c4 (x86_64)
# In the parent: transformers==5.6.2
# In the parent: numpy==2.4.4
# In the parent: hf-xet==1.4.3
# In the parent: tokenizers==0.22.2
# In the parent: annotated-doc==0.0.4
# In the parent: anyio==4.13.0
# In the parent: certifi==2026.4.22
# In the parent: click==8.3.3
# In the parent: filelock==3.29.0
# In the parent: fsspec==2026.3.0
# In the parent: h11==0.16.0
# In the parent: httpcore==1.0.9
# In the parent: httpx==0.28.1
# In the parent: huggingface-hub==1.12.0
# In the parent: idna==3.13
# In the parent: markdown-it-py==4.0.0
# In the parent: mdurl==0.1.2
# In the parent: packaging==26.1
# In the parent: pygments==2.20.0
# In the parent: pyyaml==6.0.3
# In the parent: regex==2026.4.4
# In the parent: rich==15.0.0
# In the parent: safetensors==0.7.0
# In the parent: shellingham==1.5.4
# In the parent: tqdm==4.67.3
# In the parent: typer==0.24.2
# In the parent: typing-extensions==4.15.0
# The parent is named by the hashes of all that it holds. `repro export` writes a Dockerfile that stands alone.
FROM repro-harness:layer-eecfd216453d4c31
COPY layer/ /
USER 65532:65532
