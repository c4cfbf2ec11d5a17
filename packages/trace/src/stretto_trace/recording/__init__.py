"""Recording a flow's calls, to read them or to play them back."""

from stretto_trace.recording.file import RecordingError
from stretto_trace.recording.recorder import RecordEntry, Recorder
from stretto_trace.recording.recording import Recording

__all__ = ["RecordEntry", "Recorder", "Recording", "RecordingError"]
