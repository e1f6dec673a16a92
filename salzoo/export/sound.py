"""Carries a video's sound into an MP4: AAC as it is, and anything else encoded as AAC."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
from av.container import InputContainer, OutputContainer

_RATE = 48_000
_COPIED_FROM = ("mp4", "matroska", "flv")
"""Containers that keep AAC in the form that MP4 does."""
_RUN_UP = 0.05
"""Seconds of sound before the start, which an AAC decoder needs and a player skips."""


@dataclass(frozen=True)
class Sound:
    """A stretch of a file, in seconds on its own clock."""

    path: Path
    begin: float
    end: float


class Track:
    """Adds the first sound stream, if there is one, to `output`, and writes it in step with the pictures."""

    def __init__(self, sound: Sound | None, output: OutputContainer) -> None:
        self._output = output
        self._source = sound and av.open(sound.path, "r")
        self._packets = _packets(self._source, output, sound) if sound and self._source else iter(())

    def write_until(self, seconds: float) -> None:
        """Write the sound up to that time of the output."""
        for packet in self._packets:
            reached = packet.pts * packet.time_base >= seconds
            self._output.mux(packet)
            if reached:
                return

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._source:
            self._source.close()


def _packets(source: InputContainer, output: OutputContainer, sound: Sound) -> Iterator[Any]:
    """The stream is added at once, before the file's header is written."""
    stream = next((stream for stream in source.streams.audio if stream.codec_context), None)
    if stream is None:
        return iter(())
    if stream.codec_context.name == "aac" and any(name in source.format.name for name in _COPIED_FROM):
        return _copied(source.demux(stream), output.add_stream_from_template(stream), sound)
    layout = "mono" if stream.codec_context.layout.nb_channels == 1 else "stereo"
    return _encoded(source.decode(stream), output.add_stream("aac", _RATE, layout=layout), sound)


def _copied(packets: Iterator[Any], target: av.AudioStream, sound: Sound) -> Iterator[Any]:
    for packet in packets:
        if packet.pts is None or packet.pts * packet.time_base < sound.begin - _RUN_UP:
            continue
        if packet.pts * packet.time_base >= sound.end:
            return
        packet.pts = packet.dts = packet.pts - round(sound.begin / packet.time_base)
        packet.stream = target
        yield packet


def _encoded(frames: Iterator[av.AudioFrame], target: av.AudioStream, sound: Sound) -> Iterator[Any]:
    """Counts samples from the first frame on, since many containers round the times of the rest."""
    position = None
    for frame in frames:
        if position is None:
            position = round(((frame.time or 0) - sound.begin) * frame.sample_rate)
        frame.pts, frame.time_base = position, Fraction(1, frame.sample_rate)
        if position / frame.sample_rate >= sound.end - sound.begin:
            break
        position += frame.samples
        if position > 0:
            yield from target.encode(frame)
    yield from target.encode(None)
