# Base: conda-forge Python 3.12.15@sha256:bc3d98ec5b39aca4884ef35fb41448e1a33b58b848251f4e2086371e4255f8c4 (x86_64)
# In the parent: transformers==5.27.1
# In the parent: numpy==2.5.5
# In the parent: hf-xet==1.8.2
# In the parent: tokenizers==0.23.3
# In the parent: annotated-doc==0.0.7
# In the parent: annotated-types==0.8.0
# In the parent: anyio==4.16.0
# In the parent: click==8.5.1
# In the parent: filelock==4.5.1
# In the parent: fsspec==2026.9.0
# In the parent: h11==0.16.0
# In the parent: httpcore2==2.18.1
# In the parent: httpx2==2.18.1
# In the parent: huggingface-hub==2.7.0
# In the parent: idna==3.22
# In the parent: kernels==0.19.1
# In the parent: markdown-it-py==4.3.0
# In the parent: mdurl==0.1.2
# In the parent: packaging==26.4
# In the parent: pydantic==2.14.4
# In the parent: pydantic-core==2.50.5
# In the parent: pygments==2.21.0
# In the parent: pyyaml==6.0.4
# In the parent: regex==2026.12.10
# In the parent: rich==15.0.0
# In the parent: safetensors==0.8.0
# In the parent: shellingham==1.5.4
# In the parent: tomlkit==0.15.3
# In the parent: tqdm==4.70.1
# In the parent: truststore==0.10.5
# In the parent: typer==0.29.3
# In the parent: typing-extensions==4.16.0
# In the parent: typing-inspection==0.4.5
# The parent is named by the hashes of all that it holds. `repro export` writes a Dockerfile that stands alone.
FROM repro-harness:layer-0397a8e31dfd6805
COPY layer/ /
USER 65532:65532
