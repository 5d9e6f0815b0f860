"""What an invocation fetches with and keeps things in, wired together once."""

from .cache import Cache
from .errors import InputError
from .images.bases import Bases
from .images.conda import Conda
from .packages.config import IndexConfig, is_http
from .packages.index import Index
from .packages.resolve import Resolver
from .packages.store import WheelStore
from .packages.uv import Uv
from .progress import Progress
from .settings import Settings
from .threads import Stop
from .web import Web


class Sources:
    def __init__(self, progress: Progress | None = None) -> None:
        self.settings = settings = Settings.read()
        if settings.torch_index and not is_http(settings.torch_index):
            raise InputError("REPRO_TORCH_INDEX is neither an http or https URL nor none")
        self.progress = progress or Progress()
        self.stop = Stop()
        self.cache = Cache(settings.cache, self.stop)
        self.web = Web(IndexConfig.read(), self.cache, self.stop)
        self.index = Index(self.web, self.cache, self.progress, settings.torch_index)
        self.resolver = Resolver(self.index, Uv(self.index, self.web, self.cache, self.stop))
        self.store = WheelStore(self.index, self.web, self.cache)
        self.conda = Conda(settings.conda_channel, self.web, self.cache, self.stop)
        self.bases = Bases(settings.registry, self.conda, self.web, self.cache, self.progress)
