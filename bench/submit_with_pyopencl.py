"""The peer of `taskctl submit`: run the kernel `twice` on a .npy file and save the result."""

import sys
from pathlib import Path

import numpy as np
import pyopencl as cl


def main(device_name: str, source: str, input_path: str, output_path: str) -> None:
    device = next(
        device
        for platform in cl.get_platforms()
        for device in platform.get_devices()
        if device.name.strip() == device_name.strip()
    )
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    program = cl.Program(context, Path(source).read_text(encoding="utf-8")).build()
    words = np.load(input_path)
    result = np.empty_like(words)
    flags = cl.mem_flags
    words_on_device = cl.Buffer(context, flags.READ_ONLY | flags.COPY_HOST_PTR, hostbuf=words)
    result_on_device = cl.Buffer(context, flags.WRITE_ONLY, result.nbytes)
    program.twice(queue, words.shape, None, words_on_device, result_on_device)
    cl.enqueue_copy(queue, result, result_on_device)
    np.save(output_path, result)


if __name__ == "__main__":
    main(*sys.argv[1:])
