"""`tyndall sp2`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from tyndall.cli import values
from tyndall.cli.console import progress_bars
from tyndall.cli.options import Cluster, Files, Model, Output, Plot, RequiredOutput

app = typer.Typer(help="Black-carbon mixing state from single-particle soot photometers.", no_args_is_help=True)

Calibration = Annotated[Path | None, typer.Option(help="A file from `sp2 calibrate`. Without one, sizes are nominal.")]
Ini = Annotated[Path | None, typer.Option(help="The instrument's settings. By default the .ini beside each file.")]
Rate = Annotated[float | None, typer.Option(help="The sample rate, where no .ini gives it.")]
Profile = Annotated[str | None, typer.Option(help="The beam for LEO: measured (default) or gaussian.")]
Level = Annotated[
    float | None,
    typer.Option(
        help="LEO fits up to this share of the peak intensity, or less for soot that glows early. [default: 0.05]"
    ),
]
CoreIndex = Annotated[str | None, typer.Option(help="The index of soot. [default: 1.95+0.96i]")]
ShellIndex = Annotated[str | None, typer.Option(help="The index of coatings and pure scatterers. [default: 1.5]")]


def _chain_options(given: dict[str, Any]) -> dict[str, Any]:
    plain = {name: given[name] for name in ("calibration", "ini", "sample_rate_hz", "profile", "leo_level")}
    return plain | {name: values.index(given[name]) for name in ("m_core", "m_shell")}


def _counts(summary: Any) -> str:
    text = "{particles:,} particles: {scattering:,} scattering, {external:,} external, {internal:,} internal, "
    return (text + "{unclassified:,} unclassified.").format_map(summary)


@app.command()
def process(
    context: typer.Context,
    files: Files,
    output: RequiredOutput,
    model: Model = None,
    calibration: Calibration = None,
    ini: Ini = None,
    sample_rate_hz: Rate = None,
    profile: Profile = None,
    leo_level: Level = None,
    m_core: CoreIndex = None,
    m_shell: ShellIndex = None,
) -> None:
    """The kind, size and optics of each particle in .sp2b files."""
    from tyndall.workflows import sp2
    from tyndall.workflows.sp2.science.closure import describe

    with progress_bars() as progress:
        summary = sp2.process_to_file(files, output, model=model, progress=progress, **_chain_options(context.params))
    print(_counts(summary), describe(summary), f"Calibration: {summary['calibration']}.", sep="\n")
    if summary["out_of_range"]:
        print(f"{summary['out_of_range']:,} particles lie beyond the calibrated heights: see the column in_range.")


@app.command()
def report(
    context: typer.Context,
    files: Files,
    output: Output = None,
    plot: Plot = None,
    hk: Annotated[
        list[Path] | None, typer.Option(help="Housekeeping files or folders. By default those beside.")
    ] = None,
    bin_minutes: Annotated[float, typer.Option(help="The step of the time series.")] = 10.0,
    utc_offset_h: Annotated[float, typer.Option(help="Local time minus UTC, for the diurnal cycles.")] = 0.0,
    stp: Annotated[bool, typer.Option("--stp", help="Volumes at 273.15 K and 1013.25 hPa.")] = False,
    skipped: Annotated[str | None, typer.Option(help='What "1 of Every" thins out: all or scatterers.')] = None,
    least_laser_v: Annotated[
        float | None, typer.Option(help="The laser is off below this. By default, half its steady power.")
    ] = None,
    coating_cores_nm: Annotated[
        str | None, typer.Option(metavar="LOW:HIGH", help="The cores of the mean coating. Usually 150:220.")
    ] = None,
    cluster: Cluster = None,
    calibration: Calibration = None,
    ini: Ini = None,
    sample_rate_hz: Rate = None,
    profile: Profile = None,
    leo_level: Level = None,
    m_core: CoreIndex = None,
    m_shell: ShellIndex = None,
) -> None:
    """Concentrations over time, diurnal cycles, and histograms of size and lag."""
    from tyndall.workflows import sp2
    from tyndall.workflows.sp2.commands.report import describe_coating
    from tyndall.workflows.sp2.science.closure import describe

    with progress_bars() as progress:
        options: dict[str, Any] = {
            "bin_minutes": bin_minutes,
            "utc_offset_h": utc_offset_h,
            "stp": stp,
            "skipped": skipped,
            "least_laser_v": least_laser_v,
            "coating_cores_nm": values.bounds(coating_cores_nm) if coating_cores_nm else None,
        }
        found = sp2.report(
            files,
            output,
            plot=plot,
            hk=hk,
            cluster=cluster,
            progress=progress,
            **options,
            **_chain_options(context.params),
        )
    if volume := float(found["volume_cm3"].sum()):
        mass, number = (
            float((found[name] * found["volume_cm3"]).sum()) / volume
            for name in ("bc_mass_ng_per_m3", "bc_number_per_cm3")
        )
        print(f"Black carbon: {mass:.3g} ng/m3 and {number:.3g} per cm3, in {volume:,.0f} cm3 {found.volumes}.")
        print(describe_coating(found.attrs))
    print(describe(found.attrs), f"Calibration: {found.attrs['calibration']}.", sep="\n")


@app.command()
def watch(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the instrument writes.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .csv file to extend.")] = Path("particles.csv"),
    interval_s: Annotated[float, typer.Option(help="Seconds between looks.")] = 2.0,
    once: Annotated[bool, typer.Option("--once", help="Take what is new, and stop.")] = False,
    model: Model = None,
    calibration: Calibration = None,
    ini: Ini = None,
    sample_rate_hz: Rate = None,
    profile: Profile = None,
    leo_level: Level = None,
    m_core: CoreIndex = None,
    m_shell: ShellIndex = None,
) -> None:
    """Process particles as they are written, until Ctrl-C. Started again, it goes on where it stopped."""
    from tyndall.workflows import sp2
    from tyndall.workflows.sp2.science.closure import describe

    options = _chain_options(context.params)
    for rows in sp2.watch(folder, output, interval_s=None if once else interval_s, model=model, **options):
        print(f"{rows['time'].iloc[-1]:%Y-%m-%d %H:%M:%S} {_counts(rows.attrs)} {describe(rows.attrs)}", flush=True)


@app.command()
def calibrate(
    points: Annotated[list[Path], typer.Argument(help="Tables of PSL and Aquadag or fullerene points.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The calibration, a .json file.")],
    date: Annotated[str | None, typer.Option(help="Take the runs nearest this day. By default the latest.")] = None,
    density_g_per_cm3: Annotated[
        float | None, typer.Option(help="Effective density, for masses from diameters.")
    ] = None,
    instrument: Annotated[str | None, typer.Option(help="sp2 or sp2-xr. By default it goes by the tables.")] = None,
    plot: Plot = None,
) -> None:
    """Fit a calibration to the pulse heights of known particles."""
    from tyndall.workflows import sp2

    fitted = sp2.calibrate(
        points, output, date=date, density_g_per_cm3=density_g_per_cm3, instrument=instrument, plot=plot
    )
    for (material, run), group in fitted.groupby(["material", "run"]):
        used, left = group[group["used"]], ", ".join(f"{height:,.0f}" for height in group["height"][~group["used"]])
        text = f"{f'{material} {run}'.strip()}: {len(used)} points, {(used['error'] ** 2).mean() ** 0.5:.1%} rms."
        print(text + f" Left out as off the curve: the heights {left}." * bool(left))


@app.command()
def simulate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    files: int = 12,
    particles: Annotated[int, typer.Option(help="In each file.")] = 500,
    seed: int = 0,
) -> None:
    """Write a simulated day of instrument files, with the truth beside them."""
    from tyndall.workflows import sp2

    print(f"{len(sp2.simulate(folder, files=files, particles=particles, seed=seed)):,} simulated particles: {folder}")
