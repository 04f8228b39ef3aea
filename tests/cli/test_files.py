"""taskctl on files that NumPy writes and reads, and on resident tensors."""

import io
import json
import os
import pickle
import pty
import struct
import subprocess
import unittest
import warnings
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
from numpy.lib import format as npy
from support.shell import (
    RANDOM,
    ROOT,
    TASKCTL,
    Case,
    as_json,
    enter_scratch_folder,
    start_worker,
    taskctl,
)

PLAIN = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
FLOAT3 = [(("x", "s0"), "f4"), (("y", "s1"), "f4"), (("z", "s2"), "f4"), ("padding0", "f4")]
ITEM = np.dtype([("a", "i2"), ("b", "f4")], align=True)
RECORDS = [
    ITEM,
    np.dtype([("a", "i2"), ("b", "f4")]),
    np.dtype([("on", "?"), ("m", "f2", (2, 3)), ("inner", ITEM, (2,)), ("z", "c8")], align=True),
    np.dtype([("at", FLOAT3), ("name", "S5"), ("address", "u8")], align=True),
    np.dtype({"names": ["p", "n"], "formats": ["u8", "i4"], "offsets": [0, 16], "itemsize": 32}),
    np.dtype([("größe", "u1"), ("it's a\\b", "f8"), ("float", "i4"), ("温度", "f4")]),
]
SCALE = """kernel void k(global const float *x, float by, global float *y, global int *n) {
    y[get_global_id(0)] = by * x[get_global_id(0)]; n[get_global_id(0)] = get_global_id(0); }"""


def setUpModule():
    enter_scratch_folder()
    warnings.filterwarnings("ignore", "Stored array in format")
    Path("scale.cl").write_text(SCALE)


def random_array(dtype, *shape):
    dtype = np.dtype(dtype)
    if dtype.names is None:
        return RANDOM.integers(0, 100, shape).astype(dtype)
    array = np.zeros(shape, dtype)
    for name in dtype.names:
        array[name] = random_array(dtype[name].base, *shape, *dtype[name].shape)
    return array


def write_safetensors(path, tensors, metadata=None):
    header, data = {"__metadata__": metadata} if metadata else {}, b""
    for key, (dtype, shape, raw) in tensors.items():
        offsets = [len(data), len(data) + len(raw)]
        header[key] = {"dtype": dtype, "shape": shape, "data_offsets": offsets}
        data += raw
    text = json.dumps(header).encode()
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text + data)


def read_safetensors(path):
    content = Path(path).read_bytes()
    start = 8 + struct.unpack_from("<Q", content)[0]
    header, data = json.loads(content[8:start]), content[start:]
    metadata = header.pop("__metadata__", None)
    spans = sorted(entry["data_offsets"] for entry in header.values())
    assert start % 8 == 0 and [0] + [end for _, end in spans] == [a for a, _ in spans] + [len(data)]
    return metadata, {
        key: (entry["dtype"], entry["shape"], data[slice(*entry["data_offsets"])])
        for key, entry in header.items()
    }


def only_array_of(path):
    with np.load(path) as archive:
        (array,) = archive.values()
    return array


def only_safetensor_of(path):
    """NumPy has no reader for this format, so it gets the bytes that the header points to."""
    content = Path(path).read_bytes()
    start = 8 + struct.unpack_from("<Q", content)[0]
    (entry,) = json.loads(content[8:start]).values()
    data = content[start:][slice(*entry["data_offsets"])]
    return np.frombuffer(data, {"I16": "<i2"}[entry["dtype"]]).reshape(entry["shape"])


class Formats(Case):
    def test_every_type_order_and_version_reads_as_numpy_reads_it(self):
        for turn, dtype in enumerate(PLAIN + RECORDS):
            for order in "<>":
                array = random_array(np.dtype(dtype).newbyteorder(order), 2, 3, 4)
                array = np.asfortranarray(array) if turn % 2 else array
                version = (3 if dtype is RECORDS[-1] else 1 + turn % 3, 0)
                with open("a.data", "wb") as file:
                    npy.write_array(file, array, version)
                self.same(self.copied("a.data"), array)

    def test_what_is_written_is_what_numpy_writes(self):
        for array in [random_array("f4", 5), random_array("c8", 3, 0, 2), np.array(7, "u8")]:
            np.save("a.npy", array)
            self.copied("a.npy")
            self.assertEqual(Path("got.npy").read_bytes(), Path("a.npy").read_bytes())

    def test_padding_is_no_field(self):
        np.save("a.npy", np.array([(1, 2.5), (-3, 4)], ITEM))
        described = as_json("inspect", "a.npy")
        self.assertEqual(described["record"], "{a: i16, b: f32}")
        self.assertEqual(described["values"], [{"a": 1, "b": 2.5}, {"a": -3, "b": 4}])

    def test_records_print_as_numpy_prints_them(self):
        for dtype in RECORDS[0], RECORDS[4], np.dtype([("m", "f4", (2, 2)), ("in", ITEM)]):
            for shape in (3,), (2, 2), (1500,):
                np.save("a.npy", array := random_array(dtype, *shape))
                self.assertIn(f"\n{array}\n", taskctl("inspect", "a.npy").stdout.decode())

    def test_archives_are_read_stored_deflated_and_as_zip64(self):
        arrays = {"w": random_array(">f4", 3, 4), "a:b.T": random_array(RECORDS[2], 5)}
        arrays |= {"f[0]": np.asfortranarray(random_array("i2", 3, 2)), "none": np.zeros((0, 2))}
        for save in np.savez, np.savez_compressed:
            save("a.npz", **arrays)
            os.replace("a.npz", "A.NPY")
            for key, array in arrays.items():
                self.same(self.copied(f"A.NPY:{key}"), array)
            self.same(self.copied("A.NPY:w[::-1,1:].T"), arrays["w"][::-1, 1:].T)
            self.refused("holds 4 tensors, so name one", "copy", "A.NPY", "got.npy")
            self.refused("no tensor 'v'; it has: w, a:b.T", "copy", "A.NPY:v", "got.npy")
            listed = as_json("inspect", "A.NPY")["tensors"]
            self.assertEqual([entry["name"] for entry in listed], list(arrays))
        # More members than an old directory can count.
        with zipfile.ZipFile("many.npz", "w") as archive:
            for i in range(66000):
                archive.writestr(f"note{i}", "")
            with archive.open("only.npy", "w", force_zip64=True) as member:
                np.save(member, arrays["w"])
        self.same(self.copied("many.npz"), arrays["w"])

    def test_sizes_and_places_of_64_bits_are_read(self):
        arrays = {"a": random_array("f8", 1000), "b": random_array("i2", 50)}
        for save in np.savez, np.savez_compressed:
            with mock.patch("zipfile.ZIP64_LIMIT", 10):
                save("wide.npz", **arrays)
            self.same(self.copied("wide.npz:b"), arrays["b"])
            taskctl("copy", "wide.npz:b", "wide.npz:c")
            self.same(np.load("wide.npz")["a"], arrays["a"])

    def test_commands_that_add_keys_at_once_lose_none(self):
        words = [TASKCTL, "copy", "f32:500000"]
        for running in [subprocess.Popen([*words, f"race.safetensors:{i}"]) for i in range(8)]:
            self.assertEqual(running.wait(), 0)
        self.assertEqual(sorted(read_safetensors("race.safetensors")[1]), list("01234567"))

    def test_writing_under_a_key_keeps_the_rest_of_an_archive(self):
        kept, new = random_array("f8", 50), random_array(RECORDS[3], 2)
        np.save("new.npy", new)
        np.savez_compressed("a.npz", kept=kept, größe=kept)
        taskctl("copy", "new.npy", "a.npz:größe")
        with np.load("a.npz") as archive:
            self.assertEqual(archive.files, ["kept", "größe"])
            self.same(archive["kept"], kept)
            self.same(archive["größe"], new)
        taskctl("copy", "new.npy", "a.npz")
        self.assertEqual(np.load("a.npz").files, ["new"])

        odd = {"odd": ("F4", [6], b"abc"), "old": ("U8", [1], b"x")}
        write_safetensors("a.safetensors", odd, {"format": "pt"})
        taskctl("copy", "[1,2]", "a.safetensors:old", "--dtype", "i32")
        tensors = {"odd": odd["odd"], "old": ("I32", [2], struct.pack("<2i", 1, 2))}
        self.assertEqual(read_safetensors("a.safetensors"), ({"format": "pt"}, tensors))
        write_safetensors("a.safetensors", {"new": ("F2", [4], b"a"), "old": odd["old"]})
        self.refused("type F2, which chipd lacks", "copy", "a.safetensors:new", "got.npy")
        self.assertIn("unreadable", as_json("inspect", "a.safetensors")["tensors"][0])

    def test_an_archive_of_more_members_than_16_bits_count_loses_none(self):
        np.save(one := io.BytesIO(), np.array([5], "i1"))
        with zipfile.ZipFile("many.npz", "w") as archive:
            for i in range(66000):
                archive.writestr(f"{i}.npy", one.getvalue())
        for key in "a", "b":
            taskctl("copy", "[7]", f"many.npz:{key}", "--dtype=int8")
        with np.load("many.npz") as archive:
            self.assertEqual(archive.files, [*map(str, range(66000)), "a", "b"])
            self.assertEqual([archive["65999"].item(), archive["a"].item()], [5, 7])
        # Other readers trust the count of the zip64 record, which older files of taskctl's lack.
        content = Path("many.npz").read_bytes()
        wide_end = content.rindex(b"PK\6\6")
        self.assertEqual(struct.unpack_from("<Q", content, wide_end + 32)[0], 66002)
        Path("many.npz").write_bytes(content[:wide_end] + content[-22:])
        self.assertEqual(self.copied("many.npz:b").tolist(), [7])

    def test_a_member_that_is_there_twice_is_read_as_numpy_reads_it(self):
        with zipfile.ZipFile("twice.npz", "w") as archive, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for number in 1, 2:
                with archive.open("w.npy", "w") as member:
                    np.save(member, [number])
        wanted = np.load("twice.npz")["w"]
        taskctl("copy", "twice.npz", "once.safetensors")
        for source in "twice.npz:w", "twice.npz", "once.safetensors":
            self.same(self.copied(source), wanted)

    def test_a_tensor_whose_key_is_there_twice_is_not_dropped(self):
        write_safetensors("twice.safetensors", {key: ("U8", [1], b"x") for key in ("v", "w")})
        content = Path("twice.safetensors").read_bytes().replace(b'"v"', b'"w"')
        Path("twice.safetensors").write_bytes(content)
        self.refused("that it has twice", "copy", "f32:1", "twice.safetensors:new")
        self.assertEqual(Path("twice.safetensors").read_bytes(), content)

    def test_a_key_is_utf8_and_a_kept_name_keeps_its_encoding(self):
        taskctl("copy", "f32:1", b"caf\xe9.npy")
        for words in ("f32:1", b"no.npz:\xff"), (b"caf\xe9.npy", "no.safetensors"):
            self.refused("is not UTF-8", "copy", *words)
        np.savez("old.npz", cafX=[1])
        Path("old.npz").write_bytes(Path("old.npz").read_bytes().replace(b"cafX", b"caf\x82"))
        taskctl("copy", "f32:1", "old.npz:new")
        self.assertEqual(np.load("old.npz").files, ["café", "new"])

    def test_dtype_casts_only_the_tensors_of_its_kind_in_a_whole_archive(self):
        table = {"ids": ("I64", [1], struct.pack("<q", 257)), "mask": ("BOOL", [1], b"\1")}
        table |= {"scale": ("F8_E8M0", [1], b"\x7f")}
        write_safetensors("m.safetensors", table | {"w": ("F32", [1], struct.pack("<f", 1))})
        self.refused(
            "3 of 4 tensors", "copy", "m.safetensors", "b.safetensors", "--dtype=bf16", status=0
        )
        self.assertEqual(
            read_safetensors("b.safetensors")[1], table | {"w": ("BF16", [1], b"\x80\x3f")}
        )
        taskctl("copy", "m.safetensors", "b.npz", "--dtype=i32")
        self.assertEqual([np.load("b.npz")[key].dtype for key in ("ids", "w")], ["i4", "f4"])

    def test_an_archive_of_one_tensor_keeps_its_metadata(self):
        tensors = {"w": ("U8", [1], b"x")}
        write_safetensors("one.safetensors", tensors, {"format": "pt"})
        taskctl("copy", "one.safetensors", "two.safetensors")
        taskctl("copy", "two.safetensors:w", "two.safetensors")
        self.assertEqual(read_safetensors("two.safetensors"), ({"format": "pt"}, tensors))
        self.refused("no place for the metadata", "copy", "one.safetensors", "two.npz", status=0)

    def test_what_ml_dtypes_saves_is_read_once_its_type_is_stated(self):
        cases = [("<V2", "bf16", b"\x80\x3f\x00\xc0"), ("<V1", "f8e4m3", b"\x38\xc0")]
        for code, dtype, bits in [*cases, ("<f1", "f8e5m2", b"\x3c\xc0")]:
            with open("raw.npy", "wb") as file:
                header = {"descr": code, "fortran_order": False, "shape": (2,)}
                npy.write_array_header_1_0(file, header)
                file.write(bits)
            for cast in [], ["--dtype=f16"], ["--dtype=f32"]:
                self.refused(f"--dtype {dtype}", "copy", "raw.npy", "got.npy", *cast)
            run = ["submit", "scale.cl", "--in=x=raw.npy", "--set=by=1", "--out=y", "--out=n"]
            self.refused("raw bytes", *run, "--cast")
            taskctl("copy", "raw.npy", "typed.safetensors", "--dtype", dtype)
            self.assertEqual(as_json("inspect", "typed.safetensors")["values"], [1, -2])
            Path("k.cl").write_text("kernel void k(global uchar *x) {}")
            got = as_json("submit", "k.cl", f"--signature=inout x: {dtype}[N]", "--inout=x=raw.npy")
            self.assertEqual(got["results"]["x"]["values"], [1, -2])

    def test_types_that_chipd_lacks_are_read_as_bits_and_never_cast(self):
        shapes = {"F8_E8M0": ([2, 3], (2, 3)), "F8_E4M3FNUZ": ([6], (6,)), "F4": ([2, 6], (2, 3))}
        shapes |= {"F6_E2M3": ([4, 2], (6,))}
        tensors = {name: (name, shape, b"abcdef") for name, (shape, _) in shapes.items()}
        write_safetensors("mx.safetensors", tensors)
        taskctl("copy", "f32:6", "@x")
        for name, (_, shape) in shapes.items():
            source = f"mx.safetensors:{name}"
            self.same(self.copied(source), np.frombuffer(b"abcdef", "u1").reshape(shape))
            self.refused("cannot cast them", "copy", source, "got.npy", "--dtype=f32")
            self.refused("cannot cast them", "copy", source, "@x", "--cast")
        taskctl("rm", "@x")
        taskctl("copy", "mx.safetensors", "again.safetensors")
        taskctl("copy", "mx.safetensors:F8_E8M0", "again.safetensors:F8_E8M0")
        self.assertEqual(read_safetensors("again.safetensors")[1], tensors)

    def test_names_stay_on_their_line_and_are_exact_in_json(self):
        keys = ["two\nlines", "\x1b[2J", "a\u202eb", "\x9b\U000e0041"]
        write_safetensors("odd.safetensors", {key: ("U8", [1], b"x") for key in keys})
        for words in ["inspect", "odd.safetensors"], ["copy", "odd.safetensors:none", "got.npy"]:
            done = taskctl(*words, status=None)
            lines = (done.stdout + done.stderr).decode().splitlines()
            self.assertEqual(len(lines), 1 if done.returncode else len(keys))
            self.assertTrue(all(line.isprintable() for line in lines), lines)
        printed = taskctl("inspect", "odd.safetensors", "--json").stdout
        self.assertTrue(printed.isascii())
        self.assertEqual([entry["name"] for entry in json.loads(printed)["tensors"]], keys)
        np.save("a.npy", array := np.array([(b"a\n\0\x1b\\\xff",)], [("text", "S8")]))
        self.assertIn(f"\n{array}\n", taskctl("inspect", "a.npy").stdout.decode())

    def test_a_file_that_is_no_kernel_is_not_compiled(self):
        files = {
            "a.json": ('{"kernel": "f(x)"}', "a JSON file"),
            "config": ('{"a": 1}', "a JSON file"),
        }
        files |= {"A.CSV": ("a,b\n1,2\n", "a CSV"), "a.txt": ("1 2\n3 4\n", "text or numbers")}
        files |= {"lfs.cl": ("version https://git-lfs.github.com/spec/v1", "Git LFS")}
        for name, (text, kind) in files.items():
            Path(name).write_text(text)
            for verb in "inspect", "submit":
                self.refused(kind, verb, name)
        Path("k.txt").write_text(SCALE)
        self.assertEqual(as_json("inspect", "k.txt")["kind"], "kernel")

    def test_small_floats_survive_in_the_format_that_has_them(self):
        every = {"BF16": np.arange(65536, dtype="u2"), "F8_E4M3": np.arange(256, dtype="u1")}
        every |= {"F8_E5M2": every["F8_E4M3"], "F16": every["BF16"]}
        tensors = {name: (name, [len(bits)], bits.tobytes()) for name, bits in every.items()}
        write_safetensors("small.bin", tensors, {"format": "pt"})
        taskctl("copy", "small.bin", "again.SafeTensors")
        self.assertEqual(read_safetensors("again.SafeTensors"), ({"format": "pt"}, tensors))
        wide = self.copied("small.bin:BF16", "--dtype", "f32")
        self.same(wide.view("u4"), every["BF16"].astype("u4") << 16)
        for path in "no.npy", "no.npz":
            self.refused("cannot hold bf16; use .safetensors", "copy", "small.bin:BF16", path)
        np.save("a.npy", random_array(ITEM, 2))
        self.refused("cannot hold records", "copy", "a.npy", "no.safetensors")
        self.refused("for its field 'b'", "copy", "a.npy", "no.npy", "--dtype", "{b: bf16}")
        self.assertEqual(list(Path().glob("no.*")) + list(Path().glob(".taskctl*")), [])

    def test_a_whole_archive_changes_its_format(self):
        arrays = {code: random_array(code, 3) for code in PLAIN[:-1]}
        np.savez_compressed("a.npz", **arrays)
        taskctl("copy", "a.npz", "b.safetensors")
        taskctl("copy", "b.safetensors", "c.npz")
        with np.load("c.npz") as archive:
            self.assertEqual(sorted(archive.files), sorted(arrays))
            for key, array in arrays.items():
                self.same(archive[key], array)

    def test_what_is_no_tensor_is_named_for_what_it_is(self):
        def saved(save, *values, **options):
            save(buffer := io.BytesIO(), *values, **options)
            return buffer.getvalue()

        numbers = RANDOM.random(300)
        write_safetensors("whole", {"w": ("F64", [300], numbers.tobytes())})
        with zipfile.ZipFile(checkpoint := io.BytesIO(), "w") as archive:
            archive.writestr("model/data.pkl", pickle.dumps({}))
        stored, deflated = saved(np.savez, numbers), saved(np.savez_compressed, numbers)
        padded = saved(np.save, np.zeros(2, np.dtype([("a", "u1"), ("b", "i4")], align=True)))
        with zipfile.ZipFile(longer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.npy", saved(np.save, numbers).replace(b"(300,)", b"(200,)"))
        cases = [
            (padded.replace(b"|V3", b"|Vx"), "cannot be read"),
            (longer.getvalue(), "longer than f64[200]"),
            (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
            (pickle.dumps(numbers), "Python pickle"),
            (checkpoint.getvalue(), "as PyTorch saves"),
            (saved(np.save, np.array([{}, None])), "pickled Python objects"),
            (saved(np.savez, np.zeros(1, [("o", "O")])), "the field 'o' holds pickled"),
            (saved(np.save, np.array(["one", "two"])), "holds text"),
            (saved(np.savetxt, numbers), "it is text"),
            (saved(np.save, np.zeros(2, "V2")), "raw bytes"),
            (b"", "it is empty"),
            (stored[:900] + b"?" + stored[901:], "checksum"),
            (deflated[:900] + b"??" + deflated[902:], "damaged"),
        ]
        for whole in saved(np.save, numbers), stored, deflated, Path("whole").read_bytes():
            cases += [(whole[:size], "truncated") for size in (5, 9, 30, 1000, len(whole) - 9)]
        Path("kept.npy").write_bytes(b"as it was")
        for content, cause in cases:
            Path("bad.npy").write_bytes(content)
            self.refused(cause, "copy", "bad.npy", "kept.npy")
        self.assertEqual(Path("kept.npy").read_bytes(), b"as it was")

    def same_values(self, got, wanted):
        """Compares each field by its bits, since damage may make a NaN. Titles do not count."""
        native = wanted.dtype.newbyteorder("=")
        self.assertEqual((got.dtype.names, got.shape), (native.names, wanted.shape))
        for name in native.names or ():
            self.same_values(got[name], wanted[name])
        if native.names is None:
            self.assertEqual((got.dtype, got.tobytes()), (native, wanted.astype(native).tobytes()))

    def test_a_damaged_file_is_refused_or_gives_the_values_that_numpy_reads(self):
        np.save("a.npy", random_array(RECORDS[3], 2))
        np.savez_compressed("a.npz", w=random_array(RECORDS[2], 2))
        write_safetensors("a.safetensors", {"w": ("I16", [2, 2], b"12345678")})
        readers = {"a.npy": np.load, "a.npz": only_array_of, "a.safetensors": only_safetensor_of}
        for path, read in readers.items():
            whole = Path(path).read_bytes()
            compared = 0
            for _ in range(100):
                damaged = bytearray(whole)
                damaged[RANDOM.integers(len(whole))] = RANDOM.choice(list(b"\0\xff9-'\"([,"))
                Path("bad").write_bytes(damaged)
                done = taskctl("copy", "bad", "got.npz", status=None)
                self.assertIn(done.returncode, (0, 2), (damaged, done.stderr))
                if done.returncode:
                    continue
                try:
                    wanted = read("bad")
                    compared += 1
                except Exception:
                    # NumPy also checks bytes that taskctl has no use for, such as a header's
                    # padding. Damage to those must leave the values as they were.
                    wanted = read(path)
                with self.subTest(damaged=bytes(damaged)):
                    self.same_values(only_array_of("got.npz"), wanted)
            self.assertGreater(compared, 0, path)

    def test_a_pipe_is_read(self):
        np.savez(buffer := io.BytesIO(), array := random_array("i4", 4))
        done = taskctl("copy", "/dev/stdin", "/dev/stdout", input=buffer.getvalue())
        self.same(np.load(io.BytesIO(done.stdout)), array)

    def test_a_large_file_goes_in_parts_with_a_bar_on_a_terminal(self):
        array = (np.arange(3 * 2900 * 2000, dtype="i4") % 127).reshape(3, 2900, 2000)
        np.savez_compressed("large.npz", array)
        self.assertEqual(taskctl("copy", "large.npz", "@large").stderr, b"")
        ours, theirs = pty.openpty()
        command = [TASKCTL, "copy", "@large.T", "large.npy", "--dtype", "i8"]
        subprocess.run(command, stderr=theirs, check=True)
        self.assertRegex(os.read(ours, 4096), rb"writing \[#+ +\] +4\d% of 66 MiB.*\r\x1b\[K$")
        os.close(ours)
        os.close(theirs)
        self.same(self.copied("large.npy.T"), array.astype("i1"))
        taskctl("rm", "@large")


class Kernels(Case):
    def test_the_struct_that_inspect_prints_is_the_one_that_the_file_needs(self):
        for dtype in RECORDS:
            np.save("a.npy", array := random_array(dtype, 5))
            np.save("one.npy", array[3])
            Path("k.cl").write_text(
                as_json("inspect", "a.npy")["opencl_struct"]
                + """kernel void k(global record *a, record one) {
                         if (get_global_id(0) == 1) a[1] = one; }"""
            )
            taskctl("submit", "k.cl", "--inout=a=a.npy", "--set=one=one.npy", "--save=a=got.npy")
            self.same(np.load("got.npy"), array[[0, 3, 2, 3, 4]])

    def test_a_layout_that_differs_is_refused_unless_it_is_to_be_cast(self):
        Path("k.cl").write_text(
            """struct item { short a; char pad[2]; float b; };
            kernel void k(global const struct item *x, global struct item *y) {
                y[get_global_id(0)].b = x[get_global_id(0)].a * x[get_global_id(0)].b; }"""
        )
        np.save("x.npy", np.array([(2, 1.5), (3, 2)], RECORDS[1]))
        np.save("y.npy", np.array([(3,), (6,)], [("b", "f8")]))
        run = ["submit", "k.cl", "--in", "x=x.npy", "--out", "y", "--expect"]
        self.refused("record has 6 bytes, and the kernel's struct has 8", *run, "y=y.npy")
        taskctl(*run, "y=y.npy", "--cast")
        self.refused("y: field 'a': 2 of 2 elements differ", *run, "y=x.npy", "--cast", status=1)

    def test_nothing_is_dropped_that_a_kernel_cannot_describe_or_does_not_have(self):
        Path("k.cl").write_text(
            """typedef struct { union { int a; float c; }; ushort h; } T;
            kernel void k(global T *x, global T *y) { y[get_global_id(0)] = x[get_global_id(0)]; }
            kernel void v(global float3 *x, global float3 *y) {
                y[get_global_id(0)] = x[get_global_id(0)]; }
            struct s { float b; }; kernel void twice(global struct s *x) { x->b *= 2; }"""
        )
        for kernel, dtype in ("k", np.dtype([("a", "i4"), ("h", "f2")], align=True)), ("v", FLOAT3):
            np.save("x.npy", array := random_array(dtype, 4))
            run = ["submit", "k.cl", "--kernel", kernel, "--in", "x=x.npy", "--out", "y", "--cast"]
            taskctl(*run, "--save", "y=got.npy")
            self.assertEqual(
                [row[:2] for row in np.load("got.npy").tolist()],
                [row[:2] for row in array.tolist()],
            )
        np.save("x.npy", np.array([(7, 1.5)], [("extra", "u1"), ("b", "f8")]))
        got = as_json("submit", "k.cl", "--kernel", "twice", "--inout", "x=x.npy", "--cast")
        self.assertEqual(got["results"]["x"]["values"], [{"extra": 7, "b": 3}])

    def test_a_field_is_a_tensor_in_a_file_and_on_the_device(self):
        np.save("a.npy", array := random_array(RECORDS[2], 4))
        self.same(self.copied("a.npy[1:]['inner'][b].T"), array[1:]["inner"]["b"].T)
        taskctl("copy", "a.npy", "@a")
        taskctl("copy", "-2.5", '@a["m"][:,1]')
        array["m"][:, 1] = -2.5
        self.same(self.copied("@a"), array)
        self.refused("no field 'mass'", "copy", "@a[mass]", "got.npy")
        taskctl("rm", "a")

    def test_results_go_into_archives_and_stay_on_the_device(self):
        write_safetensors("w.safetensors", {"x": ("F32", [2], struct.pack("<2f", 1, 2))})
        run = ["submit", "scale.cl", "--set", "by=3", "--out", "n"]
        first = as_json(*run, "--in", "x=w.safetensors", "--out", "y=@y")["results"]["y"]
        self.assertEqual((first["resident"], first["values"]), ("y", [3, 6]))
        saves = ["--save", "y=both.npz", "--save", "n=both.npz"]
        taskctl(*run, "--in", "x=@y[::-1]", "--out", "y=@y", *saves, "--expect", "y=[18,9]")
        self.assertEqual(
            {k: list(v) for k, v in np.load("both.npz").items()}, {"y": [18, 9], "n": [0, 1]}
        )
        taskctl(*run, "--in", "x=@y", "--inout", "y=@y", "--expect", "y=@y", status=1)
        self.refused("divide", *run, "--in", "x=@y", "--out", "y=@never", "--block", "7")
        self.assertEqual([entry["name"] for entry in as_json("ls")["tensors"]], ["y"])
        taskctl("rm", "@y")

    def test_the_histogram_sample_adds_to_a_resident_tensor(self):
        np.save("bytes.npy", data := RANDOM.integers(0, 256, 100003, dtype="u1"))
        taskctl("copy", "u32:256", "@bins")
        for launch in ["--grid", "4096", "--block", "64"], ["--grid", "256"]:
            sample = ["submit", ROOT / "kernels/histogram.cl", "--in", "bytes=bytes.npy"]
            taskctl(*sample, "--set", "count=100003", "--inout", "bins=@bins", *launch)
        self.same(self.copied("@bins"), 2 * np.bincount(data).astype("u4"))
        taskctl("rm", "@bins")


class Residents(Case):
    def test_they_are_made_overwritten_viewed_listed_and_removed(self):
        np.save("a.npy", array := random_array("f8", 3, 6))
        taskctl("copy", "a.npy[::-1,:4]", "@x", "--dtype", "f16")
        wanted = array[::-1, :4].astype("f2")
        entry = {"name": "x", "dtype": "f16", "shape": [3, 4], "bytes": 24}
        entry |= {"durable": False, "condition": "sound"}
        self.assertEqual(as_json("ls")["tensors"], [entry])
        self.assertRegex(taskctl("ls").stdout, rb"^@x +24  f16\[3,4\]\n$")
        address = as_json("inspect", "@x")["address"]
        taskctl("copy", "@x[:2]", "@x[1:]")
        taskctl("copy", "[7,8,9]", "@x.T[0]")
        wanted[1:], wanted[:, 0] = wanted[:2].copy(), [7, 8, 9]
        self.same(self.copied("@x"), wanted)

        self.refused("is f16, not f64; give --cast", "copy", "a.npy[0,:4]", "@x[0]")
        self.refused("the shapes differ", "copy", "a.npy[0]", "@x[0]", "--cast")
        self.refused("does not fit", "copy", "1e9", "@x")
        taskctl("copy", "a.npy[:,2:]", "@x", "--cast")
        self.same(self.copied("@x"), array[:, 2:].astype("f2"))
        self.assertEqual(as_json("inspect", "@x")["address"], address)
        taskctl("copy", "@x.T", "@x", "--dtype", "i32")
        self.same(self.copied("@x"), array[:, 2:].T.astype("i4"))

        self.refused("cannot name a resident tensor", "copy", "a.npy", "@two words")
        self.refused("no resident tensor @z", "copy", "a.npy", "@z[0]")
        self.refused("no resident tensor @z", "rm", "@z", "@x")
        self.refused("no resident tensor @x", "copy", "@x", "got.npy")

    def test_a_private_worker_keeps_none(self):
        environment = {k: v for k, v in os.environ.items() if k != "CHIPD_WORKER"}
        done = taskctl("copy", "f32:4", "@x", status=6, env=environment)
        self.assertIn(b"would go with the private worker", done.stderr)

    def test_one_goes_from_worker_to_worker(self):
        other = start_worker("other.sock")
        np.save("a.npy", array := random_array(ITEM, 3, 2))
        taskctl("copy", "a.npy", "@x")
        taskctl("copy", "@x.T", "@y", "--to-worker", other)
        self.same(self.copied("@y", "--worker", other), array.T)
        self.refused("no resident tensor @y", "rm", "@x", "@y")


if __name__ == "__main__":
    unittest.main()
