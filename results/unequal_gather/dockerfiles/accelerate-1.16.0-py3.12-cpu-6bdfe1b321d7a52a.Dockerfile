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
# In the parent: numpy==2.5.5
# In the parent: hf-xet==1.8.0
# In the parent: anyio==4.16.0
# In the parent: click==8.5.1
# In the parent: filelock==4.2.11
# In the parent: fsspec==2026.9.0
# In the parent: h11==0.16.0
# In the parent: httpcore2==2.16.2
# In the parent: httpx2==2.16.2
# In the parent: huggingface-hub==2.4.0
# In the parent: idna==3.20
# In the parent: jinja2==3.1.6
# In the parent: markupsafe==3.0.4
# In the parent: mpmath==1.3.0
# In the parent: networkx==3.7
# In the parent: packaging==26.3
# In the parent: psutil==7.2.2
# In the parent: pyyaml==6.0.3
# In the parent: safetensors==0.8.0
# In the parent: setuptools==84.2.1
# In the parent: tqdm==4.70.1
# In the parent: truststore==0.10.5
# In the parent: typing-extensions==4.16.0
# The parent is named by the hashes of all that it holds. `repro export` writes a Dockerfile that stands alone.
FROM repro-harness:layer-1c1bbf6f81f0514c
# In this layer: accelerate==1.16.0
COPY layer/ /
USER 65532:65532
