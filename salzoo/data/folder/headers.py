"""Describes a remote video from its header and first frame."""

from salzoo.core.code import host_digest, library_version
from salzoo.core.files import remembered
from salzoo.data.folder.listing import FolderFile
from salzoo.data.probe import VideoInfo, from_header, opened


def probe_header(file: FolderFile) -> VideoInfo:
    """As `probe`, but it takes the frame rate as steady and the declared length as true."""

    def read() -> VideoInfo:
        with file.open() as source, opened(file.name, source) as container:
            return from_header(container, file.name)

    return remembered("probes", (file.version, host_digest("data/probe.py"), library_version("av")), VideoInfo, read)
