import av


def frame_count(path):
    """Of an MP4 in DeepRacer's format."""
    with av.open(str(path)) as file:
        stream = file.streams.video[0]
        assert (stream.codec_context.name, stream.width, stream.height, stream.average_rate) == (
            "h264",
            640,
            480,
            15,
        )
        return stream.frames
