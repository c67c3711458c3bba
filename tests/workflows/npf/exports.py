"""Made-up scans in the layouts of instruments' text exports."""

import numpy as np

AIM_NM = 10 ** (1 + (np.arange(16) + 0.5) / 8)
AIM_DNDLOGDP = 1000 * np.exp(-0.5 * np.log(AIM_NM / 80) ** 2)
AIM_WEIGHTS = {
    "Number": ("#/cm³", np.ones(16)),
    "Diameter": ("mm/cm³", AIM_NM * 1e-6),
    "Surface": ("nm²/cm³", np.pi * AIM_NM**2),
    "Volume": ("nm³/cm³", np.pi / 6 * AIM_NM**3),
    "Mass": ("µg/m³", 1200 * np.pi / 6 * (AIM_NM * 1e-9) ** 3 * 1e9 * 1e6),  # kg/m3, m3, ug/kg and cm3/m3.
}


def aim_rows(weight="Number", units="dw/dlogDp"):
    """The headings and two scans of an SMPS."""
    unit, per_particle = AIM_WEIGHTS[weight]
    by_channel = AIM_DNDLOGDP * per_particle / 8
    values = by_channel * 8 if "log" in units else by_channel
    sizes = [f"{size:.1f}" for size in AIM_NM]
    rows = [["Sample #", "Date", "Start Time", "Diameter Midpoint", *sizes, "Density(g/cc)", f"Total Conc.({unit})"]]
    for scan in "12":
        cells = [f"{value:.6g}" for value in values]
        rows.append([scan, "03/14/24", f"0{scan}:00:00", "", *cells, "1.2", f"{by_channel.sum():.6g}"])
    return rows


def aim(weight="Number", units="dw/dlogDp", rows=None):
    lines = map(",".join, rows or aim_rows(weight, units))
    return f"Channels/Decade,8\nUnits,{units}\nWeight,{weight}\n" + "\n".join(lines) + "\n"


APS = """Sample Time\t115
Density\t1
Sample #\tDate\tStart Time\tAerodynamic Diameter\t<0.523\t0.542\t0.583\t0.626\tEvent 1\tStatus Flags\tTotal Conc.
1\t03/14/24\t10:00:00\tdN/dlogDp\t400\t320\t160\t64\t9\t0000 0000 0000 0000\t117(#/cm3)
2\t03/14/24\t10:02:00\tdN/dlogDp\t400\t320\t160\t64\t9\t0000 0000 0000 0010\t117(#/cm3)
"""

OPS_FROM_AIM = """Instrument Model,3330
Units,Concentration (dW)
Weight,Number

,,,,,LB,0.3,0.5,1,
,,,,,UB,0.5,1,10,
Sample #,Date,Start Time,Errors,Total Conc. (#/cm³),Midpoint Diameter,0.400,0.750,5.500,,
1,03/14/2024,10:00:00,,17,,10,5,2,,
2,03/14/2024,10:01:00,Flow Error,17,,10,5,2,,
"""

OPS = """Instrument Name,Optical Particle Sizer
Test Start Time,10:00:00
Test Start Date,2024/03/14
Sample Interval [H:M:S],0:1:0
Number Channels Enabled,3
Bin 1 Cut Point (um),0.300
Bin 2 Cut Point (um),0.500
Bin 3 Cut Point (um),1.000
Bin 4 Cut Point (um),10.000
DeadTime Correction Factor,1.000
,
Elapsed Time [s],Bin 1,Bin 2,Bin 3,Bin 4,Deadtime (s),Alarms,Errors,
60,9000,4500,1800,7,6.0,,,
120,9000,4500,1800,7,6.0,,Flow,
"""

FMPS = """
Date/Time Start:,"14. march 2024  09:59:59"
Instrument Label:,"TSI Model 3091,Serial Number 1"

Concentration [#/cm³],,,,Total Concentration,[#/cm³],,
Channel Size [nm]:,6.04,6.98,8.06,,,,,
"Elapsed [s]",,,,"Elapsed [s]",,,
1.0,10,5,2,,1.0, 17.0,,
2.0,10,5,2,,2.0, 17.0,,
"""

GRIMM = """File name:\t a.txt,Mode: Count (particle/litre),Sample interval: 6 seconds,Calculation: Differential
Date/time,0.25-0.28 µm,0.28-0.30 µm,0.30-1.0 µm,>1.0 µm
3/14/2024 10:00:00 AM,10000.0,5000.0,2000.0,1.0
3/14/2024 1:00:00 PM,10000.0,5000.0,2000.0,1.0
"""

GRIMM_DAT = """<Header>
Model: 1371
Unit: dN/dlogDp [1/cm3]
<Data>
[d&t31/12/2035 11:50:55]\t10.00 nm\t100.00 nm\t1000.00 nm\t
2/3/2024 10:00:00\t10\t5\t2\t
2/3/2024 10:01:00\t10\t5\t2\t
"""

NANOSCAN = """TSI NanoScan SMPS Model 3910
Last Calibrated,2023/07/27

dN (#/cm3)

File Index,Sample #,Date Time,11.5,15.4,20.5,Total Conc,Median (nm),GSD,Particle Density (g/cc),Status
1,1,2024/3/14 10:00:00,10.0,5.0,2.0,1.7e+1,12.1,1.5,1.2000,Filling reservoir
1,2,2024/3/14 10:01:00,10.0,5.0,2.0,1.7e+1,12.1,1.5,1.2000,Tilt error
"""

LONG = "site,time,Dp (um),dN/dlogDp\n" + "".join(
    f"A,2024-03-14 10:0{minute},{size},{value}\n"
    for size, value in ((1, 2), (0.01, 10), (0.1, 5))
    for minute in range(2)
)
