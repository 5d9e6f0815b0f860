"""Which conda-forge package has a well-known library or program."""

import re

# For each entry of a recipe's `system` list, what it provides. A library is named without "lib" and ".so".
_PACKAGES = {
    "cairo": "cairo",
    "curl": "curl",
    "dbus": "dbus-1",
    "ffmpeg": "ffmpeg ffprobe avcodec avformat avutil",
    "file": "file",
    "fontconfig": "fontconfig fc-list",
    "freetype": "freetype",
    "gdal": "gdal gdal-config",
    "geos": "geos geos_c",
    "ghostscript": "gs",
    "git": "git",
    "graphviz": "dot neato",
    "imagemagick": "convert magick magickwand",
    "libegl": "egl",
    # OpenCV asks for these one after the other.
    "libgl, libglib": "gl xcb",
    "libglib": "glib-2.0 gthread-2.0 gobject-2.0",
    "libglu": "glu",
    "libmagic": "magic",
    "libpq": "pq",
    "libsndfile": "sndfile",
    "libxkbcommon": "xkbcommon",
    "make": "make",
    "ninja": "ninja",
    "nodejs": "node npm",
    "openjdk": "java jvm",
    "openmpi": "mpi mpirun mpiexec",
    "openssh": "ssh ssh-keygen",
    "pandoc": "pandoc",
    "pango": "pango-1.0",
    "perl": "perl",
    "poppler": "pdftoppm pdfinfo pdftotext",
    "portaudio": "portaudio",
    "postgresql": "psql pg_config",
    "procps-ng": "ps",
    "sox": "sox",
    "tesseract": "tesseract",
    "unixodbc": "odbc",
    "valgrind": "valgrind",
    "wget": "wget",
    "xorg-libice": "ice",
    "xorg-libsm": "sm",
    "xorg-libx11": "x11",
    "xorg-libxext": "xext",
    "xorg-libxrender": "xrender",
    "zbar": "zbar",
}
_PACKAGE_BY_NAME = {name: package for package, names in _PACKAGES.items() for name in names.split()}


def library_stem(name: str) -> str:
    """Return "GL" for "libGL.so.1"."""
    return re.sub(r"^lib|\.so[\d.]*$", "", name)


def package_providing(name: str) -> str | None:
    """Return what a recipe must list under `system` to get this library or program, if that is known."""
    return _PACKAGE_BY_NAME.get(library_stem(name.lower()))
