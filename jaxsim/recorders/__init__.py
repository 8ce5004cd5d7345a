"""What `Scene.start_recording` and `Scene.add_recorder` take, and ready-made things to log."""

from .logs import contact_points, joint_states
from .options import CSVFile, MPLLinePlot, NPZFile, TrajectoryFile, VideoFile
from .recorder import Recorder
from .samples import Rows

__all__ = [
    "CSVFile",
    "MPLLinePlot",
    "NPZFile",
    "Recorder",
    "Rows",
    "TrajectoryFile",
    "VideoFile",
    "contact_points",
    "joint_states",
]
