"""Arrays and archives, as NumPy writes them."""

import io
import zipfile

import numpy as np


def save(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def list_seeds():
    values = np.arange(12).reshape(2, 3, 2)
    for dtype in ["?", "i1", "<u2", ">i4", "<i8", "<f2", ">f4", "<f8", "<U2", "<c8"]:
        yield {"x.npy": save(values.astype(dtype))}
    yield {
        "a.npy": save(np.asfortranarray(values)),
        "b/": b"",
        "c": save(np.float32(1)),
    }
    yield {"x.npy": save(np.zeros((0, 3)), (2, 0)), "y.npy": save(values, (3, 0))}
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w") as archive:
            archive.writestr(zipfile.ZipInfo("x.npy"), save(values), method)
        yield stream.getvalue()
