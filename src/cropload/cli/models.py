"""`cropload models`."""

import typer


def models() -> None:
    """List the shipped models, with their licences and training data."""
    from cropload.jobs.models import list_models

    for card in list_models():
        use = "commercial use allowed" if card.commercial_use else "non-commercial use only"
        typer.secho(card.name, bold=True)
        typer.echo(f"  Crop: {card.crop}")
        typer.echo(f"  Kind: {card.kind}")
        typer.echo(f"  Licence: {card.licence} ({use})")
        if card.kind != "thinning":
            typer.echo(f"  Fruit size: {card.fruit_px[0]} to {card.fruit_px[1]} px across")
        typer.echo("\n    - ".join(["  Trained on:", *card.data]))
