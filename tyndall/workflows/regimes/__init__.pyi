from .commands.assign import assign as assign
from .commands.cluster import cluster as cluster
from .commands.map import map as map
from .commands.optics import optics as optics
from .io.aeronet import read_aeronet as read_aeronet
from .io.grids import open_fields as open_fields
from .io.series import read_series as read_series
from .science.optics import mie_optics as mie_optics
