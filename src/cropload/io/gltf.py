"""Triangle meshes as binary glTF 2.0."""

import json
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from cropload.core.mesh import Mesh

_FLOAT, _UNSIGNED_INT, _VERTICES, _INDICES = 5126, 5125, 34962, 34963


def encode_glb(meshes: Sequence[Mesh]) -> bytes:
    """A .glb file with a named node for each mesh that has triangles."""
    meshes, binary = [mesh for mesh in meshes if len(mesh.triangles)], bytearray()
    views: list[dict[str, Any]] = []
    accessors: list[dict[str, Any]] = []

    def store(values: np.ndarray, target: int, **description: Any) -> int:
        views.append(
            {"buffer": 0, "byteOffset": len(binary), "byteLength": values.nbytes, "target": target}
        )
        accessors.append({"bufferView": len(accessors), "count": len(values), **description})
        binary.extend(values.tobytes())
        return len(accessors) - 1

    def vectors(values: np.ndarray) -> int:
        floats = values.astype("<f4")
        bounds = {"min": floats.min(0).tolist(), "max": floats.max(0).tolist()}
        return store(floats, _VERTICES, componentType=_FLOAT, type="VEC3", **bounds)

    def primitive(index: int, mesh: Mesh) -> dict[str, Any]:
        corners = mesh.triangles.astype("<u4").ravel()
        return {
            "attributes": {"POSITION": vectors(mesh.points_m), "NORMAL": vectors(mesh.normals)},
            "indices": store(corners, _INDICES, componentType=_UNSIGNED_INT, type="SCALAR"),
            "material": index,
        }

    document = {
        "asset": {"version": "2.0", "generator": "cropload"},
        "scene": 0,
        "scenes": [{"nodes": list(range(len(meshes)))}],
        "nodes": [{"name": mesh.name, "mesh": index} for index, mesh in enumerate(meshes)],
        "meshes": [{"primitives": [primitive(index, mesh)]} for index, mesh in enumerate(meshes)],
        "materials": [
            {
                "pbrMetallicRoughness": {
                    "baseColorFactor": [*mesh.colour.tolist(), 1],
                    "metallicFactor": 0,
                }
            }
            for mesh in meshes
        ],
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": len(binary)}],
    }
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = (
        struct.pack("<I4s", len(text), b"JSON")
        + text
        + struct.pack("<I4s", len(binary), b"BIN")
        + binary
    )
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks
