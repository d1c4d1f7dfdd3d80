"""`sodedge train`."""

from pathlib import Path

import click

from sodedge.vendors import require


@click.command("train")
@click.argument("recipe", type=click.Path(path_type=Path))
def command(recipe: Path) -> None:
    """Fit a teacher, or distil or fine-tune a network, as RECIPE.toml says.

    Run it again to resume. Prints the path of the best weights.
    """
    click.echo(require("sodedge.train.run", "train").train(recipe))
