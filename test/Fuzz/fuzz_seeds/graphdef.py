"""TensorFlow graphs, in messages of amp-opt's own schema."""

import functools
import math
import os
import subprocess
import tempfile
from pathlib import Path

from google.protobuf import descriptor_pb2, message_factory

FOLDER = Path(__file__).resolve().parents[3] / "lib/Formats/TensorFlow"
FLOAT, INT32, STRING, INT64, BOOL, RESOURCE, VARIANT = 1, 3, 7, 9, 10, 20, 21


@functools.cache
def load_schema():
    with tempfile.NamedTemporaryFile() as compiled:
        protoc = Path(os.environ["AMP_TOOLCHAIN"], "bin/protoc")
        command = [protoc, f"-o{compiled.name}", "Schema.proto"]
        subprocess.run(command, cwd=FOLDER, check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(compiled.read()).file
    return message_factory.GetMessages(list(files))


def encode(value):
    """The schema's text fields are bytes."""
    if isinstance(value, dict):
        return {key: encode(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [encode(each) for each in value]
    return value.encode() if isinstance(value, str) else value


def message(kind, **fields):
    return load_schema()[f"amp.tf.{kind}"](**encode(fields))


def find_dtype(name):
    dtypes = message("Tensor").DESCRIPTOR.fields_by_name["dtype"].enum_type
    return dtypes.values_by_name[name].number


def shape(*sizes):
    return {"dim": [{"size": size} for size in sizes]}


def types(*each):
    return {"list": {"type": each}}


def function_named(name):
    return {"func": {"name": name}}


def node(name, op, *inputs, **attributes):
    """An attribute is an AttrValue's fields, or a plain value that implies them."""
    fields = {bool: "b", int: "i", float: "f", str: "s"}

    def spell(value):
        if isinstance(value, list):
            return {"list": {"i": value}}
        return value if isinstance(value, dict) else {fields[type(value)]: value}

    attr = [{"key": key, "value": spell(value)} for key, value in attributes.items()]
    return {"name": name, "op": op, "input": inputs, "attr": attr}


def floats(name, op, *inputs, **attributes):
    return node(name, op, *inputs, T={"type": FLOAT}, **attributes)


def placeholder(name, sizes=(2, 4), dtype=FLOAT):
    stated = {"shape": shape(*sizes)}
    return node(name, "Placeholder", dtype={"type": dtype}, shape=stated)


def constant(name, values, sizes=None, dtype=INT32):
    tensor = {"dtype": dtype, "tensor_shape": shape(*sizes or [])}
    if sizes is None and isinstance(values, list):
        tensor["tensor_shape"] = shape(len(values))
    field = {FLOAT: "float", INT32: "int", INT64: "int64", BOOL: "bool"}.get(dtype)
    if isinstance(values, bytes):
        tensor["tensor_content"] = values
    else:
        listed = values if isinstance(values, list) else [values]
        tensor[f"{field or 'string'}_val"] = listed
    return node(name, "Const", dtype={"type": dtype}, value={"tensor": tensor})


def function(name, nodes, result, takes=(FLOAT,), gives=FLOAT):
    """Its arguments are a0, a1 and so on."""
    arguments = [{"name": f"a{i}", "type": each} for i, each in enumerate(takes)]
    outputs = [{"name": "r", "type": gives}]
    return {
        "signature": {"name": name, "input_arg": arguments, "output_arg": outputs},
        "node_def": nodes,
        "ret": [{"key": "r", "value": result}],
    }


def call(name, callee, *inputs, takes=(FLOAT,), op="PartitionedCall"):
    sides = {"Tin": types(*takes), "Tout": types(FLOAT)}
    return node(name, op, *inputs, f=function_named(callee), **sides)


def graph(nodes, functions=(), **more):
    return message("Graph", node=nodes, library={"function": functions}, **more)


def masked_crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def stored(sizes):
    """A checkpoint of zeros, as the parts that the harness packs."""
    data = bytes(4 * math.prod(sizes))
    entry = {"dtype": FLOAT, "shape": shape(*sizes), "size": len(data)}
    entry["crc32c"] = masked_crc32c(data)
    return {
        "key ": message("CheckpointHeader", num_shards=1).SerializeToString(),
        "key w": message("CheckpointEntry", **entry).SerializeToString(),
        "block": b"\1\1\0x",
        "data": data,
    }
