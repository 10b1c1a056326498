"""ROS 1 and ROS 2 recordings of a list of messages, as cameras and robots write them."""

import struct

import cv2
import numpy as np
import pytest

pytest.importorskip("rosbags")
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

STORES = ("bag", "sqlite3", "mcap")
START_S = 1_750_000_000


class Bag:
    """Collects messages, then writes them in the order in which they arrived."""

    def __init__(self, store):
        self.store, self.ros1, self.messages = store, store == "bag", []
        self.types = get_typestore(Stores.ROS1_NOETIC if self.ros1 else Stores.ROS2_HUMBLE)

    def make(self, kind, *values, **fields):
        return self.types.types[kind.replace("/", "/msg/")](*values, **fields)

    def add(self, topic, time_s, kind, *values, frame="camera", late_s=0.01, **fields):
        stamp = self.make(
            "builtin_interfaces/Time", *divmod(round(1e9 * time_s) + START_S * 10**9, 10**9)
        )
        header = self.make("std_msgs/Header", *[0] * self.ros1, stamp, frame)
        self.messages.append((time_s + late_s, topic, self.make(kind, header, *values, **fields)))

    def image(self, topic, time_s, pixels, encoding, **options):
        lines = np.pad(pixels.reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, 4)))
        big = pixels.dtype.byteorder == ">"
        values = *pixels.shape[:2], encoding, big, lines.shape[1], lines.ravel()
        self.add(topic, time_s, "sensor_msgs/Image", *values, **options)

    def compressed(self, topic, time_s, form, data, **options):
        data = np.frombuffer(data, np.uint8)
        self.add(topic, time_s, "sensor_msgs/CompressedImage", form, data, **options)

    def colour(self, topic, time_s, rgb, encoding="rgb8"):
        if encoding == "jpeg":
            data = cv2.imencode(".jpg", rgb[..., ::-1])[1].tobytes()
            return self.compressed(topic, time_s, "rgb8; jpeg compressed bgr8", data)
        if encoding == "bayer_rggb8":
            y, x = np.indices(rgb.shape[:2])
            return self.image(topic, time_s, rgb[y, x, y % 2 + x % 2], encoding)
        return self.image(
            topic, time_s, (rgb[..., ::-1] if encoding == "bgr8" else rgb).copy(), encoding
        )

    def depth(self, topic, time_s, mm, encoding="16UC1", **options):
        metres = np.where(mm > 0, mm / 1000, np.nan).astype(">f4")
        options = {"late_s": 0.3} | options  # aligning takes time
        if "compressed" not in encoding:
            return self.image(topic, time_s, mm if encoding == "16UC1" else metres, encoding, **options)
        scale, offset = 100 * 101, 1 - 100 * 101 / 20  # as image_transport quantises up to 20 m
        levels = mm if "16UC1" in encoding else np.nan_to_num(scale / metres + offset).astype(np.uint16)
        data = struct.pack("<iff", 0, scale, offset) + cv2.imencode(".png", levels)[1].tobytes()
        return self.compressed(topic, time_s, encoding, data, **options)

    def info(self, topic, size, focal_px, **options):
        k = np.array([[focal_px, 0, size[0] / 2 - 0.5], [0, focal_px, size[1] / 2 - 0.5], [0, 0, 1]])
        matrices = np.zeros(5), k.ravel(), np.eye(3).ravel(), np.pad(k, ((0, 0), (0, 1))).ravel()
        region = self.make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        self.add(
            topic,
            0,
            "sensor_msgs/CameraInfo",
            *size[::-1],
            "plumb_bob",
            *matrices,
            0,
            0,
            region,
            **options,
        )

    def odometry(self, topic, time_s, along_m):
        place = self.make("geometry_msgs/Point", 3 + 0.6 * along_m, -0.8 * along_m, 0)
        pose = self.make("geometry_msgs/Pose", place, self.make("geometry_msgs/Quaternion", 0, 0, 0, 1))
        twist = self.make("geometry_msgs/Twist", *[self.make("geometry_msgs/Vector3", 0, 0, 0)] * 2)
        pose = self.make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
        twist = self.make("geometry_msgs/TwistWithCovariance", twist, np.zeros(36))
        self.add(topic, time_s, "nav_msgs/Odometry", "base_link", pose, twist, frame="odom")

    def fix(self, topic, time_s, along_m, status=2):
        place = (45 + along_m / 111_132, 8, 0) if status >= 0 else (1, 1, 0)
        status = self.make("sensor_msgs/NavSatStatus", status, 1)
        self.add(
            topic,
            time_s,
            "sensor_msgs/NavSatFix",
            status,
            *place,
            np.eye(3).ravel() * 4e-4,
            2,
            frame="gps",
        )

    def write(self, folder):
        path = folder / ("walk.bag" if self.ros1 else "walk")
        plugin = None if self.ros1 else rosbag2.StoragePlugin[self.store.upper()]
        writer = (
            rosbag1.Writer(path) if self.ros1 else rosbag2.Writer(path, version=9, storage_plugin=plugin)
        )
        serialize, connections = self.types.serialize_ros1 if self.ros1 else self.types.serialize_cdr, {}
        with writer:
            for time_s, topic, message in sorted(self.messages, key=lambda each: each[0]):
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=self.types)
                writer.write(
                    connections[topic], round(1e9 * (START_S + time_s)), serialize(message, kind)
                )
        return path
