/* The table of known extensions. A row with no contents is one that taskctl never writes. */
#include "client/taskctl/base/file_type.h"

#include "client/taskctl/base/memory.h"
#include "client/taskctl/base/path.h"
#include "client/taskctl/base/text.h"

#include <string.h>

#define CONTENT_TEXT (CONTENT_SOURCE | CONTENT_TRACE | CONTENT_TIMELINE | CONTENT_GRAPH)

static const struct file_type file_types[] = {
    {" .npy ", "a NumPy array", CONTENT_NPY},
    {" .npz ", "a NumPy archive", CONTENT_NPZ},
    {" .safetensors ", "a .safetensors file", CONTENT_SAFETENSORS},
    {" .c .cc .cpp .cxx .cl .clh .ocl .cu .cuh .h .hh .hpp .inc .inl ", "a source file",
     CONTENT_SOURCE},
    {" .ptx .cubin .fatbin .spv .so ", "a compiler's output", CONTENT_SOURCE},
    {" .call ", "a callable", CONTENT_CALLABLE},
    {" .rec ", "a recording", CONTENT_RECORDING},
    {" .zip ", "a zip archive", CONTENT_RECORDING | CONTENT_NPZ},
    {" .json ", "a JSON file", CONTENT_TRACE},
    {" .svg ", "an SVG drawing", CONTENT_TIMELINE},
    {" .xml .html .htm ", "an XML or HTML file", CONTENT_TIMELINE},
    {" .dot .gv ", "a graph for Graphviz", CONTENT_GRAPH},
    {" .txt .log ", "a text file", CONTENT_TEXT},
    {" .csv .tsv ", "a CSV or TSV table"},
    {" .jsonl .ndjson ", "a file of JSON lines"},
    {" .yaml .yml .toml .ini .conf ", "a file of settings"},
    {" .md .rst .pdf ", "a document"},
    {" .py .ipynb .sh ", "a script or a notebook"},
    {" .xls .xlsx .ods ", "a spreadsheet"},
    {" .parquet .arrow .feather ", "an Arrow or Parquet table"},
    {" .pt .pth .ckpt ", "a PyTorch checkpoint"},
    {" .pkl .pickle .joblib ", "a Python pickle"},
    {" .h5 .hdf5 .hdf .nc ", "an HDF5 or NetCDF file"},
    {" .mat ", "a MATLAB file"},
    {" .mtx ", "a Matrix Market file"},
    {" .gguf .onnx .pb .tflite ", "another framework's model"},
    {" .raw ", "a file of bare elements"},
    {" .png .jpg .jpeg .gif .bmp .tif .tiff .webp .pgm .ppm .exr .fits ", "an image"},
    {" .wav .flac .mp3 .mp4 ", "a sound or video file"},
    {" .gz .bz2 .xz .zst .lz4 .7z .tar .tgz ", "a compressed or packed file"},
};

const struct file_type *file_type_of(const char *path) {
    const char *extension = strrchr(path_base_name(path), '.');
    if (!extension)
        return NULL;
    const char *word = format(" %s ", extension);
    for (size_t i = 0; i < COUNT_OF(file_types); i++)
        if (strcasestr(file_types[i].extensions, word))
            return &file_types[i];
    return NULL;
}
