"""Make the files of a small stand-in for a large model. The model itself is built in a container."""

import base64
import json
import re
from collections.abc import Callable, Mapping

from harness.base.errors import InputError, MachineError, Untestable
from harness.base.model.inputs import InputFile, Pin
from harness.base.model.lock import Lock
from harness.base.model.sandbox import Sandbox
from harness.base.model.values import digest
from harness.base.text import one_line
from harness.containers.executors import Executor
from harness.containers.executors.job import Job, JobStep
from harness.environments.builds import WheelBuilder
from harness.recipes.schema import Input
from harness.sources.clients import Sources

from .blobs import Blobs
from .hub import HubClient
from .small_config import small_config

_CONFIG_FILE = "config.json"
_WEIGHTS_FILE = "model.safetensors"
# The files that a stand-in takes over as they are: the tokenizer's, and the other settings.
_KEPT_FILE = re.compile(
    r"(tokenizer|spiece|sentencepiece[\w.]*)\.model|(vocab|merges)\.txt|chat_template\.jinja"
    r"|(tokenizer|vocab|special_tokens_map|added_tokens|chat_template|\w+_config)\.json"
)
_SANDBOX = Sandbox(memory=4 << 30, cpus=1, pids=256, tmp=1 << 30, shm=64 << 20)
_SECONDS = 600
# Clients expect a commit of git's length.
_COMMIT_LENGTH = 40


class StandInMaker:
    """Makes one recipe's stand-ins, with the transformers and torch of the lock that `get_lock` returns."""

    def __init__(
        self,
        sources: Sources,
        executor: Executor,
        builds: WheelBuilder,
        recipe_files: Mapping[str, bytes],
        get_lock: Callable[[], Lock],
    ) -> None:
        self._blobs = Blobs(sources)
        self._progress = sources.progress
        self._most_bytes = sources.consent.max_bytes
        self._recipe_files = recipe_files
        self._executor = executor
        self._builds = builds
        self._get_lock = get_lock

    def _lock(self, name: str) -> Lock:
        try:
            lock = self._get_lock()
        except Untestable as cause:
            raise InputError(f"the stand-in for {name} cannot be made: {cause.detail}") from None
        if not {"torch", "transformers"} <= lock.versions.keys():
            raise InputError(f"the stand-in for {name} is made with torch and transformers; add both to `pins`")
        return lock

    def _download(self, hub: HubClient, name: str, commit: str, file: InputFile) -> InputFile:
        alias = digest(commit, file.path)
        downloaded = self._blobs.recall(alias, file)
        if not downloaded:
            opener = hub.file_opener(name=name, commit=commit, path=file.path)
            downloaded, _ = self._blobs.download(f"{name}/{file.path}", opener, file, self._most_bytes)
            self._blobs.remember(alias, downloaded)
        return downloaded

    def pin(self, key: str, declared: Input, hub: HubClient, source_commit: str | None) -> Pin:
        """Make a stand-in, put its files into the cache, and return its pin. `source_commit` is an earlier pin's."""
        name = str(declared.hub)
        files = {}
        if declared.config_file:
            real_config = self._recipe_files[declared.config_file]
        else:
            source = declared.like or name
            revision = None if declared.like else declared.revision
            listing = hub.pin(key=key, name=source, revision=source_commit or revision)
            source_commit = listing.commit
            for file in listing.files:
                if file.path == _CONFIG_FILE or _KEPT_FILE.fullmatch(file.path):
                    files[file.path] = self._download(hub, source, source_commit, file)
            if _CONFIG_FILE not in files:
                raise InputError(f"{source} has no {_CONFIG_FILE}, so no stand-in can be made of it")
            real_config = self._blobs.read(files[_CONFIG_FILE])
        files |= self._model_files(name, real_config)
        commit = digest(sorted((path, file.sha256) for path, file in files.items()))[:_COMMIT_LENGTH]
        return Pin(key=key, commit=commit, source_commit=source_commit, files=tuple(files.values()))

    def _model_files(self, name: str, real_config: bytes) -> dict[str, InputFile]:
        """Return the stand-in's configuration and weights, by their file names."""
        try:
            config = small_config(json.loads(real_config))
        except (ValueError, AttributeError, RecursionError):
            raise InputError(f"the {_CONFIG_FILE} for the stand-in of {name} is not a JSON object") from None
        config_text = json.dumps(config, indent=2).encode()
        lock = self._lock(name)
        alias = digest("stand-in", config, lock.versions["torch"], lock.versions["transformers"])
        weights = self._blobs.recall(alias, InputFile(path=_WEIGHTS_FILE))
        if not weights:
            with self._progress.activity(f"Making a small stand-in for {name}"):
                weights = self._blobs.add(_WEIGHTS_FILE, self._build(name, config_text, lock))
            self._blobs.remember(alias, weights)
        return {_CONFIG_FILE: self._blobs.add(_CONFIG_FILE, config_text), _WEIGHTS_FILE: weights}

    def _build(self, name: str, config_text: bytes, lock: Lock) -> bytes:
        files = {_CONFIG_FILE: config_text}
        step = JobStep(program="stand_in", lock=lock, sandbox=_SANDBOX, request={}, seconds=_SECONDS)
        self._executor.announce([lock])
        result = self._executor.run(Job(steps=(step,), files=files, wheels=self._builds.build_sdists_of(lock)))
        try:
            answer = json.loads(result.answers[0])
            if "error" in answer:
                raise InputError(f"no stand-in could be made for {name}: {one_line(str(answer['error']), 400)}")
            return base64.b64decode(answer["weights"])
        except (ValueError, TypeError, KeyError):
            raise MachineError("a container's report could not be read") from None
