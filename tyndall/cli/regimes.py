"""`tyndall regimes`."""

from pathlib import Path
from typing import Annotated

import typer

from tyndall.cli import values
from tyndall.cli.console import progress_bars
from tyndall.cli.indices import index_or_table
from tyndall.cli.options import Cluster, Files, Output, Plot, RequiredOutput, Wavelengths

app = typer.Typer(help="Aerosol optical regimes from AERONET, on a model's grid.", no_args_is_help=True)

_REGIMES = "The output of `regimes cluster`, or a job's model/ folder."
Index = Annotated[
    str | None,
    typer.Option(help="Outside 350-1100 nm: an index such as 2.57+0.5i, or a table of wavelength_nm, n and k."),
]


@app.command("cluster")
def cluster_(
    files: Files,
    k: Annotated[int, typer.Option("-k", help="How many regimes.")] = 5,
    output: Output = None,
    features: Annotated[
        str | None, typer.Option(help="Such as ssa,real_index,angstrom. By default the paper's.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="An .html file with tables and plots.")] = None,
    runs: Annotated[
        int | None, typer.Option(help="Of each stability test: 200, or fewer past 3,000 rows. 0 skips the tests.")
    ] = None,
    keep_level15: Annotated[
        bool, typer.Option("--keep-level15", help="Keep rows that Level 2.0 would not have.")
    ] = False,
    max_imaginary_index: Annotated[float, typer.Option(help="Rows that reach this are outliers.")] = 0.1,
    seed: int = 0,
    cluster: Cluster = None,
) -> None:
    """Find regimes in AERONET inversions, and test how stable they are."""
    from tyndall.workflows import regimes

    with progress_bars() as progress:
        found = regimes.cluster(
            files,
            k,
            output,
            features=features,
            report=report,
            runs=runs,
            keep_level15=keep_level15,
            max_imaginary_index=max_imaginary_index,
            seed=seed,
            cluster=cluster,
            progress=progress,
        )
    print(f"{len(found.retrievals):,} rows from {found.retrievals['site'].nunique()} sites.")
    for reason, count in found.left_out.items():
        print(f"Left out {count:,}: {reason}.")
    shown = found.regimes.filter(["name", "count", "angstrom", "ssa_440", "asymmetry_440", "depolarisation_1020"])
    print("", shown.reset_index().to_string(index=False, float_format="{:.3f}".format), sep="\n")
    if found.tests:
        print(f"\nThe elbow is at k = {found.elbow}. Each test is {found.runs} runs on all rows.")
        print("It gives an adjusted Rand index, and above 0.8 is stable.")
        print(found.scan.reset_index().to_string(index=False, float_format="{:.2f}".format))


@app.command()
def assign(files: Files, regimes: Annotated[Path, typer.Option(help=_REGIMES)], output: RequiredOutput) -> None:
    """Give each retrieval the nearest of the saved regimes."""
    from tyndall.workflows.regimes import assign

    with progress_bars() as progress:
        found = assign(files, regimes, output, progress)
    for name, count in found["name"].where(found["regime"] > 0, "left out: " + found["reason"]).value_counts().items():
        print(f"{count:9,} {name}")


@app.command()
def optics(
    regimes: Annotated[Path, typer.Argument(help=_REGIMES)],
    wavelength_nm: Wavelengths = "",
    bands_nm: Annotated[str | None, typer.Option(help="A model's bands, such as 442:625,625:778.")] = None,
    index: Index = None,
    output: Output = None,
) -> None:
    """Each regime's extinction, albedo, asymmetry and lidar ratio, at wavelengths or over bands."""
    from tyndall.workflows.regimes import optics

    bands = [values.bounds(band) for band in bands_nm.split(",")] if bands_nm else None
    wavelengths = values.numbers(wavelength_nm) if wavelength_nm else None
    found = optics(regimes, wavelengths, bands_nm=bands, index=index_or_table(index), output=output)
    table = (
        found[["relative_extinction", "ssa", "asymmetry", "lidar_ratio"]].to_dataframe().set_index("name", append=True)
    )
    print(table.reset_index().to_string(index=False, max_rows=40, float_format="{:.4g}".format))


@app.command("map")
def map_(
    files: Files,
    model: Annotated[Path, typer.Option(help="A job's model/ folder.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A .nc or .zarr file.")] = None,
    wavelength_nm: Wavelengths = "550",
    index: Index = None,
    min_aod: Annotated[float, typer.Option(help="Mask cells with no more AOD than this at 550 nm.")] = 0.3,
    variable: Annotated[list[str] | None, typer.Option(metavar="NAME=SUM", help="Such as TOTEXTTAU=aod550.")] = None,
    plot: Plot = None,
    cluster: Cluster = None,
) -> None:
    """Regimes and their optics on a model's grid, beside the model's own."""
    from tyndall.workflows import regimes

    with progress_bars() as progress:
        means = regimes.map(
            files,
            model,
            output,
            wavelength_nm=values.numbers(wavelength_nm),
            index=index_or_table(index),
            min_aod=min_aod,
            variables=values.by_key(variable, str),
            plot=plot,
            cluster=cluster,
            progress=progress,
        )
    text = "Masked: {share_low_aod:.1%} for low AOD, {share_out_of_range:.1%} outside the training range, "
    print((text + "{share_no_fields:.1%} without fields.").format_map(means.attrs))
    for name, title in (("ssa", "SSA at 550 nm"), ("angstrom", "Angstrom exponent at 470-870 nm")):
        if f"{name}_bias" in means.attrs:
            print(
                f"{title} minus the model's: {means.attrs[f'{name}_bias']:+.3f}, rms {means.attrs[f'{name}_rms']:.3f}."
            )
