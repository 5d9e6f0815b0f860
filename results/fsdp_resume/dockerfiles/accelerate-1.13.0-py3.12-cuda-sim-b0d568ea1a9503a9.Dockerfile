# Base: conda-forge Python 3.12.15@sha256:bc3d98ec5b39aca4884ef35fb41448e1a33b58b848251f4e2086371e4255f8c4 (x86_64)
# In the parent: cuda-bindings==13.4.4
# In the parent: cuda-pathfinder==1.8.4
# In the parent: cuda-toolkit==13.2.2
# In the parent: nvidia-cublas==13.4.1.3
# In the parent: nvidia-cuda-cccl==13.3.4.3.1
# In the parent: nvidia-cuda-cupti==13.2.86
# In the parent: nvidia-cuda-nvrtc==13.2.86
# In the parent: nvidia-cuda-runtime==13.2.86
# In the parent: nvidia-cudnn-cu13==9.26.0.51
# In the parent: nvidia-cufft==12.2.0.57
# In the parent: nvidia-cufile==1.17.1.22
# In the parent: nvidia-cusolver==12.2.0.11
# In the parent: nvidia-cusparse==12.7.10.12
# In the parent: nvidia-cusparselt-cu13==0.8.1
# In the parent: nvidia-nccl-cu13==2.30.7
# In the parent: nvidia-nvjitlink==13.4.92
# In the parent: nvidia-nvshmem-cu13==3.7.2
# In the parent: nvidia-nvtx==13.2.86
# In the parent: torch==2.15.0
# In the parent: triton==3.9.0
# In the parent: sympy==1.14.0
# In the parent: numpy==2.4.2
# In the parent: hf-xet==1.3.2
# In the parent: annotated-doc==0.0.4
# In the parent: anyio==4.12.1
# In the parent: certifi==2026.2.25
# In the parent: click==8.3.1
# In the parent: filelock==3.25.0
# In the parent: fsspec==2026.2.0
# In the parent: h11==0.16.0
# In the parent: httpcore==1.0.9
# In the parent: httpx==0.28.1
# In the parent: huggingface-hub==1.5.0
# In the parent: idna==3.11
# In the parent: jinja2==3.1.6
# In the parent: markdown-it-py==4.0.0
# In the parent: markupsafe==3.0.3
# In the parent: mdurl==0.1.2
# In the parent: mpmath==1.3.0
# In the parent: networkx==3.6.1
# In the parent: packaging==26.0
# In the parent: psutil==7.2.2
# In the parent: pygments==2.19.2
# In the parent: pyyaml==6.0.3
# In the parent: rich==14.3.3
# In the parent: safetensors==0.7.0
# In the parent: setuptools==82.0.0
# In the parent: shellingham==1.5.4
# In the parent: tqdm==4.67.3
# In the parent: typer==0.24.1
# In the parent: typing-extensions==4.15.0
# The parent is named by the hashes of all that it holds. `repro export` writes a Dockerfile that stands alone.
FROM repro-harness:layer-aa3df69c7f7a6d71
# In this layer: accelerate==1.13.0
COPY layer/ /
USER 65532:65532
