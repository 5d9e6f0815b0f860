"""The clients that one invocation fetches with, and the cache that they share."""

from harness.base.errors import InputError
from harness.base.host.cache import Cache
from harness.base.host.settings import Settings
from harness.base.host.threads import Stop
from harness.base.progress import Progress

from .bases.choice import BaseImages
from .conda import Conda
from .config import IndexConfig, is_http
from .consent import Consent
from .index import Index
from .store import WheelStore
from .system import SystemPackages
from .web import Web


class Sources:
    """One client for each source, set up from the environment. Creating it fetches nothing.

    For example, `Sources().index.releases("click")` lists the releases of click.
    """

    def __init__(self, progress: Progress | None = None, consent: Consent | None = None) -> None:
        settings = Settings.read()
        if settings.torch_index and not is_http(settings.torch_index):
            raise InputError("REPRO_TORCH_INDEX must be an http or https URL, or none")
        self.settings = settings
        self.consent = consent or Consent()
        self.progress = progress or Progress()
        self.stop = Stop()
        self.cache = Cache(settings.cache, self.stop)
        self.web = Web(IndexConfig.read(), self.cache, self.stop)
        self.index = Index(self.web, self.cache, self.progress, settings.torch_index)
        self.store = WheelStore(self.index, self.web, self.cache)
        self.conda = Conda(settings.conda_channel, self.web, self.cache, self.stop)
        self.system = SystemPackages(self.conda, self.cache, self.progress)
        self.bases = BaseImages(settings.registry, self.conda, self.web, self.cache, self.progress)
