"""Reading and writing labels: dots, YOLO, COCO, LabelMe, Pascal VOC and label images."""

from cropload.io.labels.coco import coco_writer
from cropload.io.labels.dataset import LabelledPhoto, read_dataset
from cropload.io.labels.labelme import write_labelme
from cropload.io.labels.text import write_yolo

__all__ = ["LabelledPhoto", "coco_writer", "read_dataset", "write_labelme", "write_yolo"]
