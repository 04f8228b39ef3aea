"""The inputs that each fuzz target starts from. The comment that opens it gives their form."""

import io
import json
import struct
import subprocess
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SCHEMA_FOLDERS = f"-I{ROOT}/proto", f"-I{ROOT}/daemon/shared"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def field(number, content):
    return varint(8 * number + 2) + varint(len(content)) + content


def message(kind, text):
    """From protobuf's text format."""
    command = ["protoc-c", *SCHEMA_FOLDERS, f"--encode=chipd.{kind}", "control.proto"]
    done = subprocess.run(command, input=text.encode(), capture_output=True)
    assert not done.returncode, done.stderr.decode()
    return done.stdout


def quoted(content):
    return '"' + "".join(f"\\{byte:03o}" for byte in content) + '"'


def texts(*parts):
    return "\0".join(parts).encode()


# ---- Messages ----

ITEM = 'dtype: DTYPE_RECORD record: "{id: i16, at: f32x3}"'
F32 = "dtype: DTYPE_F32"
SHARED = "{space: SPACE_SHARED buffer: 1 offset: 256}"
FIRST = "{space: SPACE_DEVICE buffer: 1 offset: 128}"
SECOND = "{space: SPACE_DEVICE buffer: 2}"
PLAIN = "the hash of the kernel 'plain'.."
MIXED = "the hash of the kernel 'mixed'.."
PROFILE = int.from_bytes(b"profile.", "little")
SIGNATURE = f"""signature {{
    parameters {{name: "x" direction: DIRECTION_IN {F32} has_shape: true
        shape {{size: -1 name: "B" variadic: true}} shape {{size: 2}}}}
    parameters {{name: "by" direction: DIRECTION_SCALAR {F32} type_name: "float" lanes: 1}}
    parameters {{name: "y" direction: DIRECTION_TENSOR {F32} type_name: "float4*" lanes: 4
        element_bytes: 16}}}}"""


def request(text, payload=0):
    return message("Request", f"version: 1 {text}") + (field(2047, bytes(payload)) * bool(payload))


def run_plain(x="", y="", more=""):
    return f"""run {{callable: "{PLAIN}" {more}
        arguments {{tag: DIRECTION_IN {F32} shape: [2, 4] {x}}}
        arguments {{name: "by" tag: DIRECTION_SCALAR dtype: DTYPE_F64 value: {quoted(bytes(8))}}}
        arguments {{name: "N" tag: DIRECTION_SCALAR value: {quoted(struct.pack("<Q", 4))}}}
        arguments {{name: "y" tag: DIRECTION_OUT {F32} shape: [2, 4] {y}}}}}"""


def run_mixed(bytes_argument):
    return f"""run {{callable: "{MIXED}" wants_printed: true
        launch {{rank: 2 grid: [8, 4] block: [2, 2] offset: [1, 0]}}
        arguments {{tag: DIRECTION_INOUT {ITEM} shape: [2] place {FIRST}}}
        arguments {{name: "bytes" {bytes_argument}}}
        arguments {{tag: DIRECTION_SCALAR {ITEM} value: {quoted(bytes(32))}}}
        arguments {{tag: DIRECTION_SCALAR {F32} shape: [4] value: {quoted(bytes(16))}}}
        arguments {{tag: DIRECTION_LOCAL value: {quoted(struct.pack("<Q", 64))}}}
        arguments {{tag: DIRECTION_IN {F32} shape: [2, 2, 4] place {SHARED}}}
        arguments {{tag: DIRECTION_SCALAR dtype: DTYPE_U32 value: {quoted(bytes(4))}}}}}"""


def copy(source, destination, layouts=None, size=32):
    if layouts:
        layouts = "source_layout {{{}}} destination_layout {{{}}} shape: [2, 4]".format(*layouts)
    return f"copy {{source {source} destination {destination} size: {size} {layouts or ''}}}"


def conversations():
    turned = "dtype: DTYPE_I16 big_endian: true strides: [-2, 4]"
    other = 'dtype: DTYPE_RECORD record: "packed {at: >f64x3, id: u8}"'
    return [
        [request(run_plain(), 32), request(run_plain(more="launch {block_dim: 2}"), 32)],
        [
            request(run_plain(f"place {SHARED}", f"place {SECOND} no_zero: true", "profile: 2")),
            request(f"fetch_profile {{id: {PROFILE}}}"),
        ],
        [request(run_plain(f"place {FIRST} layout {{{turned}}}", f"place {SHARED}"))],
        [request(run_plain(f"place {FIRST}", f"place {FIRST} layout {{{turned}}}"))],
        [request(run_plain(f"place {SHARED} layout {{{turned}}}", f"place {SHARED}"))],
        [request(run_mixed("is_null: true")), request(run_mixed("same_as: 1"))],
        [request(copy("{}", FIRST), 32), request(copy(FIRST, "{}")), request(copy(FIRST, SECOND))],
        [request(copy(SHARED, FIRST)), request(copy(FIRST, SHARED)), request(copy(FIRST, FIRST))],
        [request(copy("{}", FIRST, (F32, turned)), 32), request(copy(FIRST, "{}", (turned, F32)))],
        [request(copy(FIRST, FIRST, (F32, turned))), request(copy(FIRST, SHARED, (turned, F32)))],
        [request(copy(FIRST, SECOND, (ITEM, other)))],
        [request(copy("{}", SECOND, (f"{F32} strides: [0, 0]", F32), size=4), 4)],
        [
            request(f'name_buffer {{id: 2 name: "a" {ITEM} shape: [4, 8]}}'),
            request('open_buffer {id: 3 name: "a"}'),
            request("locate_buffer {id: 3}"),
            request("list_names {}"),
            request('remove_name {name: "a"}'),
            request("free_buffer {id: 3}"),
        ],
    ]


def for_executor(talks):
    buffers = [request(f"create_buffer {{id: {number} size: 1024}}") for number in (1, 2)]
    # A profile's id is known only from a reply, so those requests cannot be in flight together.
    forms = [(2, talk) for talk in talks]
    forms += [(1, talk) for talk in talks if b"profile." not in talk[-1]]
    return [b"".join(field(number, part) for part in buffers + talk) for number, talk in forms]


def for_reply():
    def reply(text):
        return message("Reply", text)

    welcome = reply("""welcome {release: "0.1.0" version: 1
        devices {bound: 1 all {selector: "opencl:gpu:0"}
        all {selector: "opencl:cpu:0" name: "cpu" memory_bytes: 1000000000
             max_buffer_bytes: 100000000}}}""")
    profile = """level: 2 total_ns: 90 names: ["k"] kind: [1, 2] name: [0, 0] queue: [0, 1]
        task: [0, 1] start_ns: [1, 20] length_ns: [5, 30] bytes: [0, 8] waited_ns: [1, 2]
        edge_from: [0] edge_to: [1] critical_path: [0, 1] critical_ns: 35"""
    registered = reply(f"registered {{prints: true {SIGNATURE}}}")
    listing = reply(f'residents {{some {{name: "a" {ITEM} shape: [2] serial: 7}}}}')
    report = reply('report {printed: "hello" device_ns: 5 profile_id: 1}')
    error = reply('error {code: CODE_DATA_LOST message: "lost"}')
    calls = [
        (1, [reply("stats {uptime_ms: 1}"), error]),
        (
            3,
            [registered, report + field(2047, bytes(16)), field(2047, message("Profile", profile))],
        ),
        (2, [b"", registered]),
        (4, [reply("registered {}"), b"", report, error, b""]),
        (5, [listing, field(2047, bytes(64)), field(2047, bytes(8)), listing, b""]),
        (6, [listing + reply('residents {more: true some {name: "b" dtype: DTYPE_U8}}'), listing]),
        (7, [registered, field(2047, b"\x89chipd\r\n" + bytes(64))]),
    ]
    return [
        field(1, welcome) + b"".join(field(call, part) for part in parts) for call, parts in calls
    ]


def for_callable():
    kernel = f'format: FORMAT_OPENCL_C name: "k.cl" entry: "k" binary: "text" {SIGNATURE}'
    record = f'signature {{parameters {{name: "p" direction: DIRECTION_INOUT {ITEM}}}}}'
    child = quoted(message("Callable", kernel))
    bodies = [
        f'{kernel} options: "-DN=1" headers: ["a.h"]',
        f'format: FORMAT_DEVICE_BINARY binary: "x" compiled {{device: "d" prints: true {record}}}',
        f"""format: FORMAT_SHARED_OBJECT entry: "run" binary: "x" {record}
            children {{id: -1 name: "a" kernel: {child}}} children {{id: 5 kernel: {child}}}""",
    ]
    return [message("Callable", body) for body in bodies]


def for_ring():
    def exchange(head, payload, reply):
        return bytes([0, head, payload, reply, 1, 2, 0, 8, 3])

    slow = bytes([0, 8, 8, 8, 1])
    scribbles = [bytes([240, place, 64, 0, 0, 1, 3]) for place in range(4, 48, 8)]
    return [
        exchange(8, 200, 200) * 8,
        slow + (bytes([0, 130, 170, 8, 1, 2, 1, 8, 3])) * 12,
        *(slow + exchange(1, 1, 1) + scribble for scribble in scribbles),
    ]


# ---- Kernels ----


def spirv_module():
    def op(code, *operands):
        words = b"".join(
            struct.pack("<I", part)
            if isinstance(part, int)
            else part.encode().ljust(len(part) // 4 * 4 + 4, b"\0")
            for part in operands
        )
        return struct.pack("<HH", code, len(words) // 4 + 1) + words

    preamble = [op(17, 9), op(11, 1, "OpenCL.std"), op(14, 2, 2), op(15, 6, 20, "k")]
    names = [op(5, 20, "k"), op(5, 30, "x"), op(71, 7, 10)]
    numbers = [op(21, 2, 32, 0), op(22, 3, 32), op(23, 4, 3, 3), op(43, 2, 5, 4)]
    others = [op(28, 6, 4, 5), op(30, 7, 2, 6), op(25, 8, 3, 1, 0, 0, 0, 0, 0, 0), op(26, 9)]
    pointers = [op(32, 10, 5, 4), op(32, 11, 7, 7), op(32, 12, 4, 2)]
    parameters = [op(55, kind, 30 + i) for i, kind in enumerate((10, 11, 12, 2, 8, 9))]
    function = [op(54, 2, 20, 0, 21), *parameters, op(12, 2, 40, 1, 184), op(56)]
    header = struct.pack("<5I", 0x07230203, 0x10200, 0, 48, 0)
    return header + b"".join(preamble + names + numbers + others + pointers + function)


SOURCES = [
    texts(
        '#include "a.h"\n#if __has_include(<b.h>) /* c */\n# include NAME\n#else\n#endif\n',
        "-D 'NAME=\"b.h\"' -DN=1 -I . -cl-std=CL1.2",
        '#pragma once\n#include "b.h"\n',
        "#ifndef B\n#define B\nint b; // \\\n\n#endif\n",
    ),
    texts(
        "#define S(x) #x\n#define J(a, ...) S(a##__VA_ARGS__.h)\n#ifndef W\n#define W a\n#endif\n"
        "#define HAS(x) __has_include(x)\n#if HAS(J(W))\n#include J(W,)\n#endif\n#undef W\n",
        "",
        "#include <a.h>\nchar c = '\"';\n",
    ),
]
STRUCTS = [
    texts(
        "const __global item[2]*",
        "#define N 3\nstruct inner { int a, *b; float c[N][2]; };\n"
        "typedef struct __attribute__((packed)) tag {\n#ifdef X\n struct inner in;\n#endif\n"
        " union { int i; float f; } u; struct { char c : 3; } s[2]; enum { A } e; } item, *p;\n",
    ),
    texts("struct s __attribute__((address_space(1)))*", "struct s { int (*f)(int); };"),
]
RECORDS = [
    "{id: i16, at: f32x3, m: >f64[2,2] @64} align 32",
    'packed {"a b": text[5], in: {x: u8, h: {} size 4}[2], z: c64} size 64',
]

# ---- Files ----

NPY_HEADERS = [
    "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }",
    "{'descr': '<V2', 'fortran_order': False, 'shape': (3,), }",
    "{'descr': '>c8', 'fortran_order': True, 'shape': (2L, 1, 2)}",
    "{'descr': [('a', '>i2', (2,)), ('', '|V2'), (u'\\xe9\\u20ac', '|S3'), ('n', [('b', '|b1')]),"
    " ('v', [(('x', 's0'), '<f2'), (('y', 's1'), '<f2')])], 'fortran_order': False, 'shape': (2,)}",
]


def npy(header):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + bytes(range(32))


def npz(method):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, header in zip("ab", NPY_HEADERS, strict=False):
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), npy(header), method)
    return content.getvalue()


def safetensors():
    tensors = {
        "__metadata__": {"format": "pt"},
        "a": {"dtype": "BF16", "shape": [2, 2], "data_offsets": [0, 8]},
        "b": {"dtype": "F8_E4M3", "shape": [], "data_offsets": [8, 9]},
        "c": {"dtype": "F4", "shape": [2, 4], "data_offsets": [9, 13]},
    }
    header = json.dumps(tensors).encode() + b" " * 16
    return struct.pack("<Q", len(header)) + header + bytes(range(13))


def recording(signature, *arguments):
    run = {"chipd_recording": 1, "name": "k", "device": "d", "rank": 1, "block_dim": 0, "queues": 0}
    run |= {"grid": [4, 0, 0], "block": [], "offset": [], "cast": True, "check": False}
    run |= {"rtol": 0.5, "atol": 0, "arguments": arguments}
    results = {"y": {"dtype": "f32", "shape": [4], "member": "elements"}}
    return texts(json.dumps(run), json.dumps(results), signature, "sixteen bytes...")


def for_recording():
    numbers = {"dtype": "f32", "shape": [4], "member": "elements"}
    records = {"record": "{a: i32, b: f32}", "shape": [2], "member": "elements"}
    return [
        recording(
            "in x: f32[N], out y: f32[N], by: f32, local room: any",
            {"as": "in", "name": "x", **numbers},
            {"as": "out", "name": "y", **numbers},
            {"as": "set", "name": "by", "value": "1.5"},
            {"as": "local", "name": "room", "value": "64"},
            {"as": "expect", "name": "y", **numbers},
        ),
        recording(
            "in x: {b: f64}, inout y: f32, in n: any, in m: any, s: {a: i8, b: f32}",
            {"as": "in", "name": "x", **records},
            {"as": "inout", "name": "y", **numbers},
            {"as": "in", "name": "n", "value": "null"},
            {"as": "same", "name": "m", "value": "x"},
            {"as": "set", "name": "s", "value": "a=1,b=2"},
        ),
        recording("", {"as": "set", "name": "s", "value": "a.npy"}),
    ]


def make_seeds():
    """By the target's name."""
    talks = conversations()
    attach = request('attach {token: "0123456789abcdef"}')
    large = request("hello {}", 5000)
    return {
        "request": [part for talk in talks for part in talk],
        "executor": for_executor(talks),
        "reply": for_reply(),
        "packet": [b"\1\1" + attach, b"\x0a\2" + attach, b"\x09\2" + large, b"\x10\1"],
        "ring": for_ring(),
        "callable": for_callable(),
        "signature": [
            *map(texts, RECORDS),
            texts("in a: f32[B...,M,_], out c: any[2,...], M: i32, local l: u8, s: {a: i8}"),
            texts("in a: {x: f32, y: f32}[N], n: i32", "tensor a: {x: f32, y: f32}, n: i32"),
        ],
        "spirv": [spirv_module()],
        "source": SOURCES,
        "struct_scan": STRUCTS,
        "cuda": [
            (ROOT / "kernels/saxpy.cu").read_bytes(),
            (ROOT / "kernels/builtin/move.ptx").read_bytes(),
            b"namespace ns { template <int N> __global__ void k(A<N> a, ns::B *b, int c = 1) {} }",
            b".version 8.0\n.target sm_90\n.extern .shared .b8 _ZN2ns4tileE[];\n"
            b".func f() { mov.u32 %r, _ZN2ns4tileE; }\n.entry _Z1kPf(.param .u64 p, .param .f32 q)"
            b" {\nld.param.u64 %rd1, [p];\ncvta.to.global.u64 %rd2, %rd1;\ncall f; }",
            struct.pack("<4sBB12xH20xQ10xHHHH64x", b"\x7fELF", 2, 1, 190, 64, 56, 0, 64, 1) + b"00",
            struct.pack("<IHHQ8x", 0xBA55ED50, 1, 16, 8),
        ],
        "selector": [
            b"opencl:gpu:1",
            b"GPU-01234567-89ab-cdef-0123-456789abcdef",
            b"ipc://a/b",
            b"tls+tcp://[::1]:7400",
        ],
        "config": [
            b"# a\nlisten = tcp://h:1 # b\n[gpu:0]\nban-name = a*, CN=b\n"
            b'deadline = "5 s"\nspares = 2\nmetrics = :1\n'
        ],
        "tensor_file": [
            *map(npy, NPY_HEADERS),
            npz(zipfile.ZIP_STORED),
            npz(zipfile.ZIP_DEFLATED),
            safetensors(),
        ],
        "npy_header": list(map(texts, NPY_HEADERS)),
        "recording": for_recording(),
        "view": [
            b"f32:4x8x2[::-1, 1:-2:3, 0].T[None, ...]",
            b"i16:3[2]",
            b"u8:0,9223372036854775807[:, -9223372036854775807:]",
            b"{id: i16, at: f32x3, in: {m: f64[2,2]}}:3x2['in'][m][1]",
        ],
        "literal": [
            texts("f32", "[[1, -2.5e3f], [inf, nan]]"),
            texts("f16", "[0x1p-24, 65504]"),
            texts("c64", "1-2j"),
            texts("u64", "0xffull"),
            texts("int64", "[9007199254740993.0, -1e18, 007]"),
            texts("bool", "[true, False, ]"),
            texts("{dt: f32, v: i8x2, in: {m: u16[2,2]}}", ".v={1,2}, dt=0.5, in={{1,2,3,4}}"),
        ],
        "sizes": [texts("256/WPT,(2*TILE)x4u", "WPT=0x4", "TILE=WPT * 2")],
    }
