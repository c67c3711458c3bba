from .commands.classify import classify as classify
from .io.files import read as read
from .io.labels import read_labels as read_labels
