"""The commands. Each imports its dependencies when it runs, so that `--help` is fast."""

import io
import json
import sys
from pathlib import Path
from typing import Any

import click

from calslope.common.errors import InputError
from calslope.common.version import __version__


def _parse_cores(context: click.Context, option: click.Parameter, value: str | None) -> int | None:
    if value is None or value == "all":
        return None
    if not value.isdecimal() or not int(value):
        raise click.BadParameter("expected a positive integer or `all`.")
    return int(value)


_PATH = click.Path(path_type=Path)
_study_argument = click.argument("study_file", metavar="STUDY.yaml", type=_PATH)
_cores_option = click.option(
    "--cores", "-c", metavar="N", callback=_parse_cores, help="The number of cores to use.  [default: all]"
)


class _CommandGroup(click.Group):
    """Converts user errors to a message and exit status 1."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            sys.exit(130)
        except (InputError, OSError, MemoryError) as error:
            from calslope.common.terminal import describe_error, print_error

            print_error(*describe_error(error) or [str(error)])
            sys.exit(1)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in definition order, which is the order of use


@click.group(cls=_CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="calslope")
def main() -> None:
    """Validate a prediction model against the observed outcomes of a cohort.

    Try `calslope demo`, or start from your own data with `calslope init EXTRACT`.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # for characters outside the terminal's encoding


@main.command("demo")
@click.argument("directory", type=_PATH, default="calslope-demo")
@_cores_option
def run_demo(directory: Path, cores: int | None) -> None:
    """Write the example study to DIRECTORY and run it."""
    from calslope.cli.scaffold import write_demo
    from calslope.common.terminal import print_message
    from calslope.workflow.launcher import run_study

    study_file, edited = write_demo(directory)
    print_message(f"The example study is {study_file}", *(f"{p} is kept as you edited it." for p in edited))
    sys.exit(not run_study(study_file, cores))


@main.command("init")
@click.argument("extract", type=_PATH)
@click.option(
    "--output", "-o", type=_PATH, default="study.yaml", show_default=True, help="The file to write."
)
@click.option("--sheet", help="The sheet of a workbook.")
@click.option("--encoding", help="The extract's text encoding, such as cp1250.")
def write_draft(extract: Path, output: Path, sheet: str | None, encoding: str | None) -> None:
    """Draft a study file from the columns of EXTRACT."""
    from calslope.cli.draft import draft_study
    from calslope.cli.scaffold import require_new_file, write_new_file
    from calslope.common.progress import show_task_progress
    from calslope.common.terminal import print_message, quote_argument

    require_new_file(output)
    with show_task_progress("Reading the extract", has_total=False):
        write_new_file(output, draft_study(extract.absolute(), output.absolute().parent, sheet, encoding))
    print_message(
        f"Wrote {output}. Fill in the missing values and review each guess. Then:",
        *(f"  calslope {command} {quote_argument(output)}" for command in ("check", "run")),
    )


@main.command("check")
@_study_argument
def check_inputs(study_file: Path) -> None:
    """List every error and warning of a study and its extract.

    Also shows the status codes and the counts at each horizon. Nothing is written.
    """
    from calslope.cli.check import check_study_file

    check_study_file(study_file)


@main.command("run")
@_study_argument
@_cores_option
@click.option("--verbose", "-v", is_flag=True, help="Show Snakemake's own log.")
@click.option("--adopt", is_flag=True, help="Take over the directories of a renamed or moved study file.")
@click.argument("options", metavar="[-- SNAKEMAKE-OPTIONS]", nargs=-1, type=click.UNPROCESSED)
def run_workflow(
    study_file: Path, cores: int | None, verbose: bool, adopt: bool, options: tuple[str, ...]
) -> None:
    """Run a study and write its report.

    Only the jobs that a change affects are rerun; `-- --dry-run` lists them.
    """
    from calslope.workflow.launcher import run_snakemake, run_study

    if not options:
        sys.exit(not run_study(study_file, cores, adopt, verbose))
    if not options[0].startswith("-"):
        raise click.UsageError(f"Omit `{options[0]}`: a run takes one study file, and then only options.")
    run_snakemake(study_file, cores, adopt, options)


@main.command("verify")
@_study_argument
def verify_study(study_file: Path) -> None:
    """Recompute a study, and compare it with its stored results."""
    from calslope.common.terminal import print_blocks
    from calslope.storage.verification import verify_results

    is_reproduced, blocks = verify_results(study_file)
    print_blocks(*blocks)
    sys.exit(not is_reproduced)


@main.command("report")
@click.argument("directory", type=_PATH)
@click.option("--templates", type=_PATH, help="A directory of templates that replace the built-in ones.")
def write_report(directory: Path, templates: Path | None) -> None:
    """Rebuild the report from the tables in an output directory."""
    from calslope.common.progress import make_step_callback, show_task_progress
    from calslope.common.terminal import print_message
    from calslope.storage.publishing import rebuild_report

    with show_task_progress("Writing the report") as report_progress:
        backups = rebuild_report(directory, templates, make_step_callback(report_progress))
    print_message(*(f"Your edited file is kept as {directory / name}" for name in backups))
    print_message(f"Report: {directory / 'report.html'}")


@main.command("predict")
@click.argument("model_file", metavar="MODEL.yaml", type=_PATH)
@click.argument("extract", type=_PATH)
@click.option("--output", "-o", type=_PATH, required=True, help="The new CSV file to write.")
@click.option("--id", "id_column", metavar="COLUMN", help="A column to copy next to the predictions.")
@click.option("--sheet", help="The sheet of a workbook.")
@click.option("--encoding", help="The extract's text encoding, such as cp1250.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal separator, if it is ambiguous.")
@click.option("--date-format", help="Such as %d/%m/%Y, if dates are ambiguous.")
def write_predictions(
    model_file: Path, extract: Path, output: Path, id_column: str | None, **options: str | None
) -> None:
    """Apply an exported model to each row of EXTRACT."""
    from calslope.cli.scaffold import require_new_file
    from calslope.cohort.model_files import predict_extract
    from calslope.common.progress import show_task_progress
    from calslope.common.terminal import print_message
    from calslope.results import write_csv
    from calslope.storage.files import write_atomically
    from calslope.study.model_file import read_model_file

    require_new_file(output)
    if output.suffix.lower() not in ("", ".csv", ".txt"):
        raise InputError(f"--output: {output.name} would hold CSV; use the suffix .csv.")
    model = read_model_file(model_file)
    with show_task_progress("Predicting", has_total=False):
        table, warnings = predict_extract(model, extract, id_column, **options)
        with write_atomically(output) as temporary_path:
            write_csv(table, temporary_path)
    print_message(*model.notes, *warnings, f"Wrote {output}. It holds person-level data.")


@main.command("diff")
@click.argument("old", type=_PATH)
@click.argument("new", type=_PATH)
@click.option("--html", type=_PATH, help="Also write a page with every changed estimate to this new file.")
def diff_results(old: Path, new: Path, html: Path | None) -> None:
    """Show what changed between two output directories."""
    from calslope.cli.scaffold import write_new_file
    from calslope.common.terminal import print_blocks
    from calslope.results import read_results
    from calslope.storage.changes import Changes

    changes = Changes(read_results(old), read_results(new))
    print_blocks(*changes.build_blocks())
    if html:
        write_new_file(html, changes.render_html())


@main.command("profile")
@click.argument("directory", type=_PATH, default="slurm")
def write_slurm_profile(directory: Path) -> None:
    """Write Snakemake's profile for Slurm to DIRECTORY."""
    from calslope.cli.scaffold import write_profile
    from calslope.common.terminal import print_message, quote_argument

    print_message(
        f"Wrote {write_profile(directory)}. Add your account and partition there. Then:",
        f"  calslope run STUDY.yaml -- --profile {quote_argument(directory)}",
    )


@main.command("schema")
def print_schema() -> None:
    """Print the study file's JSON schema, for editors."""
    from calslope.study import Study

    click.echo(json.dumps(Study.model_json_schema(), indent=2))
