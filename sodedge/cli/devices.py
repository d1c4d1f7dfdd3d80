"""`sodedge devices`."""

import json
from dataclasses import asdict

import click


@click.command("devices")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(as_json: bool) -> None:
    """List the backends and their devices, and diagnose a broken install.

    Each runtime is tried in a process of its own, so one that crashes is reported.
    """
    from sodedge.runtime.inventory import take_inventory

    found = take_inventory()
    if as_json:
        click.echo(json.dumps(asdict(found), indent=2))
        return
    click.echo(
        f"Python {found.python}, numpy {found.numpy}, {found.machine}, {found.threads} threads"
    )
    for backend in found.backends:
        if not backend.installed:
            click.echo(f"\n{backend.name} is not installed: {backend.install}")
            continue
        click.echo(f"\n{backend.name} {backend.version or 'is broken'}")
        for device in backend.devices:
            state = "" if device.usable else "unavailable: "
            click.echo(f"  {device.name:<6} {state}{device.description}")
    click.echo("\nProblems:" if found.problems else "\nNo problems found.")
    for problem in found.problems:
        click.echo(f"  {problem}")
