"""The `leadline` command. Commands import what they need themselves, so that --help is quick."""

import json
from pathlib import Path
from typing import Annotated, get_args

import typer

from leadline.problem.errors import InputError, LeadlineError, mistakes_in
from leadline.problem.verdict import RuleName

EXIT_ERROR = 1
EXIT_GOAL_NOT_REACHED = EXIT_ROWS_LEFT = 3

CampaignFile = Annotated[Path, typer.Argument(help="The campaign's TOML file.")]
FolderOrFile = Annotated[Path, typer.Argument(help="A campaign's folder, or its TOML file.")]
AcceptChanged = Annotated[
    bool, typer.Option("--accept-changed-oracle", help="Go on although the oracle changed.")
]
OtherSurrogate = Annotated[
    str | None, typer.Option(help="Such as gp, in place of a regressor that was not saved.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")]

Results = Annotated[
    list[str],
    typer.Argument(
        help="Each a row of the data, counted from 0, an id, or inputs such as T=912.5,p=2.1."
    ),
]

app = typer.Typer(
    help="Run expensive simulations where they tell the most, until your question is answered.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"leadline {version('leadline')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    file: CampaignFile,
    budget: Annotated[int | None, typer.Option(min=1, help="Replaces the file's budget.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Replaces the file's workers.")] = None,
    path: Annotated[Path | None, typer.Option(help="Replaces the file's folder.")] = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Run the points that failed again.")
    ] = False,
    accept_changed_oracle: AcceptChanged = False,
) -> None:
    """Run a campaign, or resume it. With data and no oracle, suggest the next runs.

    Exit code 0: the goal was reached or a stopping rule met, or there was no goal. 3: the budget,
    the time or the points ran out first, or the goal has no answer. 1: an error. 130: interrupted.
    """
    from leadline.config import read_campaign_file

    arguments = read_campaign_file(file)
    overrides = {"budget": budget, "workers": workers, "path": path and path.absolute()}
    overrides = {key: value for key, value in overrides.items() if value is not None}
    arguments |= overrides
    arguments["retry_failed"] |= retry_failed
    given = " ".join(f"--{key} {value}" for key, value in overrides.items())
    with mistakes_in(f"{file} with {given}" if given else file):
        if arguments["oracle"] is None:
            from leadline.suggestions import suggest

            typer.echo(suggest(arguments))
            return
        from leadline.campaign import Campaign

        campaign = Campaign(**arguments, accept_changed_oracle=accept_changed_oracle)
    result = campaign.run()
    if result.goal and not result.reached and result.stop_reason not in get_args(RuleName):
        raise typer.Exit(EXIT_GOAL_NOT_REACHED)


@app.command()
def check(
    file: CampaignFile,
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="An input's value, in place of its middle one."),
    ] = None,
    trial: Annotated[bool, typer.Option("--run/--no-run", help="Run one evaluation.")] = True,
    accept_changed_oracle: AcceptChanged = False,
) -> None:
    """Check the file, the data and the resources, run one evaluation, and show what was read.

    Nothing is recorded. Exit code 0: all is well. 1: something is wrong, or an output is missing.
    """
    from leadline.checking import check_file

    check_file(file, at or [], trial, accept_changed_oracle, typer.echo)


@app.command()
def status(
    campaign: FolderOrFile,
    every_worker: Annotated[bool, typer.Option("--all", help="List every worker.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
) -> None:
    """Show how a campaign stands and what its workers are running, without disturbing it."""
    from leadline.journal import read_history
    from leadline.locations import folder_of
    from leadline.status import describe_status, status_of

    folder = folder_of(campaign)
    history = read_history(folder)
    if as_json:
        typer.echo(json.dumps(status_of(history, folder), indent=2))
    else:
        typer.echo(describe_status(history, folder, every_worker))


@app.command()
def void(
    campaign: FolderOrFile,
    results: Results,
    reason: Annotated[str, typer.Option(help="Why, for the record.")] = "",
) -> None:
    """Keep results that you know to be wrong out of the models. They stay in the data."""
    from leadline import voiding

    voided = voiding.void(campaign, *map(voiding.from_text, results), reason=reason)
    typer.echo(voiding.describe_change("Voided", voided))


@app.command()
def restore(campaign: FolderOrFile, results: Results) -> None:
    """Undo `void`, or vouch for values that were taken for garbage."""
    from leadline import voiding

    restored = voiding.restore(campaign, *map(voiding.from_text, results))
    typer.echo(voiding.describe_change("Restored", restored))


@app.command()
def report(
    campaign: FolderOrFile,
    to: Annotated[
        Path | None, typer.Argument(help="The page. By default, report.html in the folder.")
    ] = None,
    output: Annotated[
        list[str] | None, typer.Option(help="An output to chart. By default, the first six.")
    ] = None,
    surrogate: OtherSurrogate = None,
) -> None:
    """Write one HTML page on a campaign, finished or running, and print its path."""
    from leadline.result import load

    typer.echo(load(campaign, surrogate).report(to, output))


@app.command()
def export(
    campaign: FolderOrFile,
    to: Annotated[
        Path | None,
        typer.Argument(
            help="A .csv or .parquet file, else CSV is printed. A .json file gets the surrogate."
        ),
    ] = None,
    overwrite: Overwrite = False,
    surrogate: OtherSurrogate = None,
) -> None:
    """Write a campaign's results as a table, or its surrogate as one file."""
    from leadline import exporting

    exporting.export(campaign, to, overwrite, surrogate)


@app.command()
def predict(
    source: Annotated[Path, typer.Argument(help="A campaign, or a saved surrogate.")],
    table: Annotated[Path, typer.Argument(help="The points: CSV, a workbook or Parquet.")],
    to: Annotated[
        Path | None, typer.Argument(help="A .csv or .parquet file. Else CSV is printed.")
    ] = None,
    overwrite: Overwrite = False,
    surrogate: OtherSurrogate = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=HEADING", help="The heading of an input, if it is another."),
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The table's decimal mark.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The table's, such as cp1252.")] = None,
) -> None:
    """Add predictions, deviations and the probability of a valid run to a table of points.

    Exit code 0: every point has them. 3: some lie outside the space, and have none. 1: an error.
    """
    from leadline import predicting
    from leadline.problem.tables.reading import Table

    if wrong := [each for each in columns or [] if "=" not in each]:
        raise InputError(f"--columns takes NAME=HEADING, such as T=Temperature, not {wrong[0]!r}.")
    headings = dict(each.split("=", 1) for each in columns or [])
    points = Table(table, columns=headings, sheet=sheet, decimal=decimal, encoding=encoding)
    if not predicting.predict(source, points, to, overwrite, surrogate):
        raise typer.Exit(EXIT_ROWS_LEFT)


def main() -> None:
    try:
        app(prog_name="leadline")
    except LeadlineError as error:
        typer.echo(f"Error: {error}", err=True)
        raise SystemExit(EXIT_ERROR) from None
