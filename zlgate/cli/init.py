from pathlib import Path

import click

from zlgate.cli.output import say


@click.command(short_help="Set a repository up. Overwrites nothing.")
@click.option(
    "--adopt",
    is_flag=True,
    help="Edit an existing asv.conf.json, so that `asv run` measures into the history.",
)
def init(adopt: bool) -> None:
    """Write asv.conf.json, a starter suite and ignore rules in this folder, where absent.

    An existing asv suite is used as it is.
    """
    import json

    from zlgate.cli import scaffold

    root = Path.cwd()
    for line in scaffold.scaffold(root):
        click.echo(line)
    conf = scaffold.conf_file(root)
    assert conf is not None
    needed = scaffold.missing_keys(conf)
    if needed and adopt:
        scaffold.add_keys(conf)
        click.echo(f"edited   {conf.name}: {', '.join(needed)}")
    elif needed:
        say(f"`asv run` will not measure into the history until {conf.name} has these keys:")
        for key, value in needed.items():
            click.echo(f'    "{key}": {json.dumps(value)},', err=True)
        say("`zlgate init --adopt` sets them. `zlgate run` works without them.")
        return
    say("Next: commit, run `asv run` on main and on a branch, then `zlgate compare --base main`.")
