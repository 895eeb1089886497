from pathlib import Path

import click

from zlgate.cli.output import say
from zlgate.model.errors import ZlgateError


@click.command(short_help="Set a repository up. Overwrites nothing.")
@click.option(
    "--adopt",
    is_flag=True,
    help="Edit an existing asv.conf.json, so that `asv run` measures into the history.",
)
@click.option(
    "--runner",
    "runners",
    metavar="LABEL",
    multiple=True,
    default=["cuda"],
    show_default=True,
    help="The label of a self-hosted runner, which is also its name. Repeatable.",
)
@click.option(
    "--shards",
    type=click.IntRange(1, 64),
    default=1,
    metavar="N",
    help="Spread the suite over N jobs on each runner.",
)
@click.option(
    "--action",
    metavar="OWNER/REPO@REF",
    help="Where the workflows find zlgate.  [default: where this one was installed from]",
)
def init(adopt: bool, runners: tuple[str, ...], shards: int, action: str | None) -> None:
    """Write asv.conf.json, a starter suite, ignore rules and GitHub workflows, where absent.

    An existing asv suite is used as it is.

    \b
    Example:
      zlgate init --runner cuda --runner rocm
    """
    import json

    from zlgate.cli import scaffold, workflows
    from zlgate.cli.workspace import Workspace

    workspace = Workspace(None, None)
    root = workspace.root if workspace.root.parent == Path.cwd() else Path.cwd()
    repository, action = workspace.repository, action or workflows.own_action()
    try:
        branch = workspace.main_branch()
    except ZlgateError:
        branch = repository.git("branch", "--show-current").strip() or "main"
    files = workflows.workflows(action, branch, runners, shards, repository.relative(root))
    lines = list(scaffold.scaffold(root))
    lines += [
        scaffold.write_new(root, repository.root / name, text) for name, text in files.items()
    ]
    click.echo("\n".join(lines))
    if action == workflows.UNKNOWN_ACTION and lines[-1].startswith("created"):
        say(f"In the workflows, replace {action:.26}… with the OWNER/REPO@COMMIT that has zlgate.")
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
    say(f"Next: commit, `asv run` on {branch} and on a branch, `zlgate compare --base {branch}`.")
