"""`tyndall doctor`."""

import typer

app = typer.Typer()


@app.command()
def doctor() -> None:
    """Show what this machine offers. Each device is checked against published values."""
    from tyndall.workflows.doctor import diagnose

    diagnosis = diagnose()
    for name, fact in diagnosis.facts.items():
        print(f"{name + ':':10}{fact}")
    for device, checks in diagnosis.checks.items():
        for check in checks:
            verdict = "ok" if check.passed else "WRONG"
            print(f"{device:5}{check.name:22}{check.found:.6f}, reference {check.expected:.6f}  {verdict}")
    if not diagnosis.healthy:
        raise typer.Exit(1)
